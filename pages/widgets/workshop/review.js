import { h, icon } from "../../../engine/render/workbench/dom.js";
import { mount as mountBench } from "../common/workbench.js";
import { look, previewLink, redraw } from "./parts.js";

export function mount(element, rerun) {
  const [tools, task] = [h("span"), h("nav.gc-history", { "aria-label": "Attempts" })];
  const bench = mountBench(element, rerun, { tools, task });
  return {
    update({ bench: view, attempt, history }) {
      redraw(tools, attempt, () => previewLink(".gc-primary", attempt, "Project without the name…"));
      redraw(task, [attempt, history], () => [h("span.gc-caption", "Attempts"), history.map(([id, outcome], i) => {
        const [label, tone, symbol] = look(outcome);
        return h("a.gc-pill", { href: `./host?attempt=${id}`, "data-key": id, "data-tone": tone, title: label, "aria-label": `Attempt ${i + 1}: ${label}`, "aria-current": id === attempt && "page" },
          icon(symbol), String(i + 1));
      })]);
      bench.update(view);
    },
    destroy: bench.destroy,
  };
}
