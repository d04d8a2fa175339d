// An attempt as the room would see it, for the host to read first.

import { h } from "../../../engine/render/workbench/dom.js";
import { mountWorkbench } from "../../../engine/render/workbench/workbench.js";
import { redraw } from "../common/controls.js";
import { projectorLink } from "./parts.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Review } from "../payloads.js" */

/** @type {Mount<Review>} */
export function mount(element, host) {
  const tools = h("span");
  const task = h(
    ".gc-task",
    h(
      "p",
      h("span.gc-caption", "Not projected yet"),
      h(
        "span",
        "The learner’s comments and output are left out, and their name is starred. Look for a nickname, or anything else that the room should not read.",
      ),
    ),
  );
  const workbench = mountWorkbench(element, host, { tools, task });
  return {
    update({ workbench: view, attempt }) {
      redraw(tools, attempt, () => projectorLink(".gc-primary", `?attempt=${attempt}`, "Send to the projector"));
      workbench.update(view);
    },
    destroy: workbench.destroy,
  };
}
