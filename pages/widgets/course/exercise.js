import { button, fill, h, icon, rendered } from "../../../engine/render/workbench/dom.js";
import { mount as mountBench } from "../common/workbench.js";
import { createDraft, siteIn } from "../common/draft.js";
import { excerpt } from "../common/excerpt.js";
import { createHints } from "./hints.js";
import { post } from "../server/post.js";

const solution = ({ title, note, changes }) => h("li", h("h3", title), excerpt(changes), note && rendered(".gc-prose", note));

export function mount(element, rerun) {
  let data = null, awaited = 0, drawn = "";
  const hints = createHints();
  const draft = createDraft({
    label: "The lesson’s script",
    tools: button(".gc-quiet", { onclick: () => draft.act(startOver) }, "Start over"),
    run: (text) => ask("run", text),
    stop: () => ask("stop"),
  });
  const source = {
    element: draft.element,
    update(_, sites, place) {
      const { kind, reason } = data.bench.run.verdict;
      draft.mark(kind === "problem" ? siteIn(reason) : sites, kind !== "correct" && place?.line);
    },
    point: (place) => draft.point(place?.line),
  };
  const passed = h("span.gc-pill", { "data-tone": "ok" }, icon("check"), "Passed");
  const task = h(".gc-task", h("p", h("span.gc-caption", "Exercise"),
    h("span", "Edit the script until its gradients are right. Any correct fix passes; keep the seed, the model, the data and the learning rates."), passed), hints.element);
  const debrief = h(".gc-debrief");
  const bench = mountBench(element, rerun, { source, task, tools: hints.button });
  const root = element.querySelector(".gc-workbench");
  root.classList.add("gc-exercise");

  async function ask(verb, text) {
    awaited = Infinity; // No answer to an earlier run may pass for this one's.
    root.setAttribute("aria-busy", "true");
    try {
      awaited = await post(() => data.draft.inbox, verb, text);
    } catch (error) {
      awaited = 0;
      update(data);
      throw error;
    }
    if (data.serial >= awaited) update(data);
    rerun();
  }

  async function startOver() {
    await draft.replace(data.original);
    await ask("forget");
  }

  function drawDebrief({ debrief: parts, bench: { run } }) {
    const correct = run.verdict.kind === "correct";
    if (drawn === (drawn = JSON.stringify([parts, correct]))) return;
    debrief.hidden = !parts;
    fill(debrief, parts && [
      h("section", h("h2", "Why it works"), rendered(".gc-prose", parts.explanation)),
      h("section", h("h2", parts.solutions.length > 1 ? "Ways to fix it" : "The lesson’s own fix"), h("ul", parts.solutions.map(solution)),
        parts.others.length > 0 && [h("h3", "Also right"), h(".gc-prose", h("ul", parts.others.map((label) => h("li", label))))])]);
    root.querySelector(correct ? ".gc-banner" : ".gc-board").after(debrief);
  }

  function update(next) {
    if (data?.draft.inbox !== next.draft.inbox) awaited = 0; // The server was restarted.
    data = next;
    if (data.serial < awaited) return;
    hints.update(data.hints);
    passed.hidden = !data.passed;
    draft.update(data.draft, { name: "train.py", text: data.ran, waiting: data.bench.run.verdict.kind === "waiting" });
    drawDebrief(data);
    bench.update(data.bench);
  }

  return { update, destroy: () => (draft.destroy(), bench.destroy()) };
}
