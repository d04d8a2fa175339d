import { h, icon } from "../../../engine/render/workbench/dom.js";
import { redraw } from "./controls.js";

/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { NavBar } from "../payloads.js" */

/** @type {Mount<NavBar>} */
export function mount(element, host) {
  /**
   * Follows our own links without loading the app again.
   * @param {MouseEvent} event
   */
  function follow(event) {
    const href = event.target instanceof Element && event.target.closest('.gc a[href^="./"]')?.getAttribute("href");
    if (!href || event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    host.go(href);
  }

  const bar = element.appendChild(h("nav.gc.gc-bar", { "aria-label": "gradclinic" }));
  document.addEventListener("click", follow);
  return {
    update: ({ links, current }) =>
      redraw(bar, [links, current], () => [
        h("a.gc-brand", { href: links[0]?.href ?? "./" }, icon("pulse"), "gradclinic"),
        links.map(({ label, href }) => h("a", { href, "aria-current": href === current && "page" }, label)),
      ]),
    destroy: () => document.removeEventListener("click", follow),
  };
}
