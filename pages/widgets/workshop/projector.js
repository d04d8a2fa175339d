// The room's screen: how to join, or how the room voted.

import { button, h, rendered } from "../../../engine/render/workbench/dom.js";
import { messageOf } from "../../../engine/render/workbench/host.js";
import { onKeys } from "../../../engine/render/workbench/stepper.js";
import { redraw } from "../common/controls.js";
import { count, pollBars } from "./parts.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Projector } from "../payloads.js" */

const STAGES = ["Show the votes", "End the vote and show the answer", "Hide both"]; // Early votes would sway the later ones.
const ANSWER = 2;

/** @type {Mount<Projector>} */
export function mount(element, host) {
  const [stage, joining, refusal] = [h(".gc-screen"), h("span"), h("span", { role: "alert" })];
  const advance = button("", { onclick: () => move((shown + 1) % STAGES.length) });
  const footer = h("footer", joining, refusal, advance);
  element.append(h(".gc.gc-projector", stage, footer));
  /** @type {Projector} */
  let data;
  let shown = 0;

  /**
   * The answer appears only once the server has closed the vote.
   * @param {number} next
   */
  async function move(next) {
    try {
      if (next === ANSWER && data.close_poll) await host.call(data.close_poll, null, { refresh: true });
      refusal.textContent = "";
      show(next);
    } catch (error) {
      refusal.textContent = messageOf(error);
    }
  }

  /** @param {number} next */
  function show(next) {
    shown = Math.max(0, Math.min(next, STAGES.length - 1));
    const { address, code, joined, title, poll } = data;
    footer.hidden = !poll;
    advance.textContent = STAGES[shown];
    stage.dataset.shows = poll ? (shown ? "votes" : "question") : "join";
    redraw(
      joining,
      data,
      () =>
        poll && [
          h("b", `${poll.votes.reduce((sum, each) => sum + each)} of ${joined} voted`),
          poll.closed ? " · The vote is closed" : ` · Join at ${address} with ${code}`,
        ],
    );
    redraw(stage, [data, shown], () =>
      poll
        ? [
            h("h1.gc-muted", title),
            rendered(".gc-prose.gc-posed", poll.question),
            pollBars(shown ? poll : { ...poll, votes: poll.votes.map(() => 0) }, shown === ANSWER),
          ]
        : [
            h("h1.gc-muted", "Join the workshop at"),
            h("p.gc-address", address),
            h("p.gc-muted", "with the code"),
            h("code.gc-join-code", code),
            h("p.gc-muted", `${count(joined, "learner has", "learners have")} joined`),
          ],
    );
  }

  const listening = new AbortController();
  const [back, onward] = [() => move(shown - 1), () => move(shown + 1)];
  addEventListener("keydown", onKeys({ ArrowLeft: back, PageUp: back, ArrowRight: onward, PageDown: onward }), {
    signal: listening.signal,
  });

  /** @param {Projector} next */
  function update(next) {
    // Another question starts hidden, and a vote that the host opens again must not have its answer on the screen.
    const hide = data && (data.title !== next.title || (data.poll?.closed && !next.poll?.closed));
    data = next;
    show(hide ? 0 : shown);
  }

  return { update, destroy: () => listening.abort() };
}
