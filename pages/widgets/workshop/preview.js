// An attempt as the room would see it, for the host to read first.

import { h } from "../../../engine/render/workbench/dom.js";
import { mount as mountBench } from "../common/workbench.js";
import { projectorLink, redraw } from "./parts.js";

export function mount(element, rerun) {
  const tools = h("span");
  const task = h(".gc-task", h("p", h("span.gc-caption", "Not projected yet"),
    h("span", "The learner’s comments and output are left out, and their name is starred. Look for a nickname, or anything else that the room should not read.")));
  const bench = mountBench(element, rerun, { tools, task });
  return {
    update({ bench: view, attempt }) {
      redraw(tools, attempt, () => projectorLink(".gc-primary", `?attempt=${attempt}`, "Send to the projector"));
      bench.update(view);
    },
    destroy: bench.destroy,
  };
}
