// A workshop's top bar: who you are, and the socket on which the host's changes arrive.

import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { mount as mountBar } from "../common/nav_bar.js";
import { showDialog } from "../common/controls.js";
import { knock } from "./sign_in.js";
import { parameter } from "../server/host.js";
import { post } from "../server/post.js";
import { resumeCode } from "./parts.js";

const RECONNECT = 2000;
const SPREAD = 1000; // Milliseconds over which a room's tabs rerun, so that they do not all ask at once.
const WATCH = 200;

export function confirmThen(parent, title, warning, label, action) {
  const said = h("p", { role: "alert" });
  const proceed = () => action().then(() => dialog.close(), (error) => fill(said, error.message));
  const dialog = showDialog(parent, title, h("p", warning), said, h(".gc-onward", button(".gc-danger", { onclick: proceed }, label)));
}

export function mount(element, rerun) {
  const bar = mountBar(element);
  const who = h(".gc-who");
  let data = null, socket = null, timer = 0, told = null;

  function listen() {
    socket = new WebSocket(new URL("../../../../room/news", import.meta.url).href.replace(/^http/, "ws"));
    socket.onmessage = (event) => {
      const { edition, visitor } = JSON.parse(event.data);
      if (visitor !== data.visitor.id) rerun(); // Signed out, in this browser's other tab or by the host.
      else setTimeout(() => edition !== data.edition && rerun(), Math.random() * SPREAD);
    };
    socket.onclose = () => (timer = setTimeout(listen, RECONNECT));
  }

  function hangUp() {
    clearTimeout(timer);
    if (socket) Object.assign(socket, { onclose: null, onmessage: null }).close();
    socket = null;
  }

  function leave() {
    if (data.visitor.host) return knock("leave?as=host").catch(() => location.reload());
    confirmThen(who, "Leave the workshop?", ["This is for a shared computer: all of its tabs are signed out. Your work is kept, and your resume code opens it again.",
      resumeCode(data.visitor.resumeCode)], "Leave", () => knock("leave?as=learner"));
  }

  /** The presentation view notes a reveal in the address, which fires no event. */
  function watchPresentation() {
    const showing = data?.presenting && ["reveal", "fix", "versus"].flatMap(parameter).some(Boolean) && data.presenting;
    if (showing && showing !== told) post(() => data.presenting, "give-away").catch(() => (told = null));
    told = showing;
  }

  const watching = setInterval(watchPresentation, WATCH);
  return {
    update(next) {
      const { visitor } = next;
      // A tab that was offline while its browser changed hands must carry nothing over.
      if (visitor && data?.visitor && data.visitor.id !== visitor.id) return location.reload();
      if (data?.visitor?.id !== visitor?.id) fill(who, visitor && [h("bdi", visitor.name), button(".gc-quiet", { onclick: leave }, visitor.host ? "Sign out" : "Leave")]);
      data = next;
      bar.update(data.bar);
      if (!who.isConnected) element.querySelector(".gc-bar").append(who);
      if (!visitor) hangUp();
      else if (!socket) listen();
    },
    destroy: () => (hangUp(), clearInterval(watching), bar.destroy()),
  };
}
