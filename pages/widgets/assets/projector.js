// The room's screen: how to join, or how the room voted.

import { button, h, rendered } from "../workbench/dom.js";
import { onKeys } from "../workbench/stepper.js";
import { count, pollBars, redraw, refresher } from "./standing.js";

const STAGES = ["Show the votes", "Show the answer", "Hide both"]; // Early votes would sway the later ones.

export function mount(element, rerun) {
  const [stage, joining] = [h(".gc-screen"), h("span")];
  const advance = button("", { onclick: () => show((shown + 1) % STAGES.length) });
  const footer = h("footer", joining, advance);
  element.append(h(".gc.gc-projector", stage, footer));
  let data = null, shown = 0;

  function show(next) {
    shown = Math.max(0, Math.min(next, STAGES.length - 1));
    const { address, code, joined, title, poll } = data;
    footer.hidden = !poll;
    advance.textContent = STAGES[shown];
    stage.dataset.shows = poll ? (shown ? "votes" : "question") : "join";
    redraw(joining, data, () => poll && [h("b", `${poll.votes.reduce((sum, each) => sum + each)} of ${joined} voted`), ` · Join at ${address} with ${code}`]);
    redraw(stage, [data, shown], () => poll
      ? [h("h1.gc-muted", title), rendered(".gc-prose.gc-posed", poll.question), pollBars(shown ? poll : { ...poll, votes: poll.votes.map(() => 0) }, shown > 1)]
      : [h("h1.gc-muted", "Join the workshop at"), h("p.gc-address", address), h("p.gc-muted", "with the code"), h("code.gc-join-code", code),
        h("p.gc-muted", `${count(joined, "learner has", "learners have")} joined`)]);
  }

  const listening = new AbortController();
  const [back, onward] = [() => show(shown - 1), () => show(shown + 1)];
  addEventListener("keydown", onKeys({ ArrowLeft: back, PageUp: back, ArrowRight: onward, PageDown: onward }), { signal: listening.signal });
  const fresh = refresher(rerun, 1500);
  return { update: ({ now: _, ...next }) => ((data = next), fresh.again(), show(shown)), destroy: () => (fresh.stop(), listening.abort()) };
}
