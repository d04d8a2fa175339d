import { fill, h } from "../../../engine/render/workbench/dom.js";

export function mount(element) {
  const card = element.appendChild(h(".gc.gc-refusal", { role: "alert" }));
  return {
    update: ({ title, reason, links }) =>
      fill(card, h("h1", title), h("p", reason), h("div", links.map(({ label, href }) => h("a.gc-button", { href }, label)))),
    destroy() {},
  };
}
