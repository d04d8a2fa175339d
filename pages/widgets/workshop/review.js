import { h, icon } from "../../../engine/render/workbench/dom.js";
import { mountWorkbench } from "../../../engine/render/workbench/workbench.js";
import { redraw } from "../common/controls.js";
import { look, previewLink } from "./parts.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Review } from "../payloads.js" */

/** @type {Mount<Review>} */
export function mount(element, host) {
  const [tools, task] = [h("span"), h("nav.gc-history", { "aria-label": "Attempts" })];
  const workbench = mountWorkbench(element, host, { tools, task });
  return {
    update({ workbench: view, attempt, history }) {
      redraw(tools, attempt, () => previewLink(".gc-primary", attempt, "Project without the name…"));
      redraw(task, [attempt, history], () => [
        h("span.gc-caption", "Attempts"),
        history.map(([id, outcome], i) => {
          const [label, tone, symbol] = look(outcome);
          return h(
            "a.gc-pill",
            {
              href: `./host?attempt=${id}`,
              "data-key": id,
              "data-tone": tone,
              title: label,
              "aria-label": `Attempt ${i + 1}: ${label}`,
              "aria-current": id === attempt && "page",
            },
            icon(symbol),
            String(i + 1),
          );
        }),
      ]);
      workbench.update(view);
    },
    destroy: workbench.destroy,
  };
}
