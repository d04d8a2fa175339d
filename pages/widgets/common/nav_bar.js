import { fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { go } from "../server/host.js";

/** Follows our own links without loading the app again. */
function follow(event) {
  const link = event.target.closest?.('.gc a[href^="./"]');
  if (!link || event.defaultPrevented || event.button || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.href);
  document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
}

export function mount(element) {
  const bar = element.appendChild(h("nav.gc.gc-bar", { "aria-label": "gradclinic" }));
  let drawn = "";
  document.addEventListener("click", follow);
  return {
    update({ links, current }) {
      if (drawn === (drawn = JSON.stringify([links, current]))) return;
      fill(bar, h("a.gc-brand", { href: "./" }, icon("pulse"), "gradclinic"),
        links.map(({ label, href }) => h("a", { href, "aria-current": href === current && "page" }, label)));
    },
    destroy: () => document.removeEventListener("click", follow),
  };
}
