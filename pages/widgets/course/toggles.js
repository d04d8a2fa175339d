import { h } from "../../../engine/render/workbench/dom.js";
import { mount as mountBench } from "../common/workbench.js";
import { createHints } from "./hints.js";

export function mount(element, rerun) {
  const hints = createHints();
  const exercise = h("a.gc-button", "Write it yourself");
  const bench = mountBench(element, rerun, { tools: hints.button, task: hints.element, actions: exercise });
  return {
    update(data) {
      hints.update(data.hints);
      Object.assign(exercise, { href: data.exercise ?? "", hidden: !data.exercise });
      bench.update(data.bench);
    },
    destroy: bench.destroy,
  };
}
