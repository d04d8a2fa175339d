import { h } from "../../../engine/render/workbench/dom.js";
import { mountWorkbench } from "../../../engine/render/workbench/workbench.js";
import { createHints } from "./hints.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { LessonPage } from "../payloads.js" */

/** @type {Mount<LessonPage>} */
export function mount(element, host) {
  const hints = createHints(host);
  const exercise = h("a.gc-button", "Write it yourself");
  const workbench = mountWorkbench(element, host, { tools: hints.button, task: hints.element, actions: exercise });
  return {
    update(data) {
      hints.update(data.hints);
      Object.assign(exercise, { href: data.exercise ?? "", hidden: !data.exercise });
      workbench.update(data.workbench);
    },
    destroy: workbench.destroy,
  };
}
