// A workshop's top bar: who you are, and the stream on which the host's changes arrive.

import { button, h } from "../../../engine/render/workbench/dom.js";
import { confirmThen, redraw } from "../common/controls.js";
import { mount as mountBar } from "../common/nav_bar.js";
import { resumeCode } from "./parts.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { SignedIn, WorkshopBar } from "../payloads.js" */

const RECONNECT = 2000;
const SPREAD = 1000; // Milliseconds over which a room's tabs refresh, so that they do not all ask at once.
const WARNING =
  "This is for a shared computer: all of its tabs are signed out. Your work is kept, and your resume code opens it again.";

/** @type {Mount<WorkshopBar>} */
export function mount(element, host) {
  const bar = mountBar(element, host);
  const who = h(".gc-who");
  /** @type {WorkshopBar} */
  let data;
  let listening = /** @type {AbortController | null} */ (null);

  /** @type {(visitor: SignedIn, signal: AbortSignal) => Promise<void>} */
  async function listen({ id, news }, signal) {
    while (!signal.aborted) {
      for await (const { edition, visitor } of host.listen(news, signal)) {
        // Another visitor means signed out, in this browser's other tab or by the host.
        if (visitor !== id) host.refresh();
        else setTimeout(() => edition !== data.edition && host.refresh(), Math.random() * SPREAD);
      }
      await new Promise((done) => setTimeout(done, RECONNECT));
    }
  }

  function hangUp() {
    listening?.abort();
    listening = null;
  }

  function leave() {
    const { visitor } = data;
    if (!visitor) return;
    const signOut = () => host.call(visitor.leave, null).then(() => location.reload());
    if (visitor.host) signOut().catch(() => location.reload());
    else confirmThen(who, "Leave the workshop?", [WARNING, resumeCode(visitor.resume_code)], "Leave", signOut);
  }

  return {
    update(next) {
      const { visitor } = next;
      // A tab that was offline while its browser changed hands must carry nothing over.
      if (visitor && data?.visitor && data.visitor.id !== visitor.id) return location.reload();
      data = next;
      redraw(
        who,
        visitor?.id,
        () =>
          visitor && [
            h("bdi", visitor.name),
            button(".gc-quiet", { onclick: leave }, visitor.host ? "Sign out" : "Leave"),
          ],
      );
      bar.update(data.bar);
      if (!who.isConnected) element.querySelector(".gc-bar")?.append(who);
      if (!visitor) hangUp();
      else if (!listening) {
        listening = new AbortController();
        listen(visitor, listening.signal);
      }
    },
    destroy() {
      hangUp();
      bar.destroy?.();
    },
  };
}
