import { fill, h } from "../../../engine/render/workbench/dom.js";
import { linkButton } from "./controls.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Refusal } from "../payloads.js" */

/** @type {Mount<Refusal>} */
export function mount(element) {
  const card = element.appendChild(h(".gc.gc-refusal", { role: "alert" }));
  return {
    update: ({ title, reason, links }) => fill(card, h("h1", title), h("p", reason), h("div", links.map(linkButton))),
  };
}
