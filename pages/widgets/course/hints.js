import { button, fill, h, icon, rendered } from "../../../engine/render/workbench/dom.js";
import { messageOf } from "../../../engine/render/workbench/host.js";

/** @import { Host } from "../../../engine/render/workbench/host.js" */
/** @import { Hints } from "../payloads.js" */

/**
 * Hints, from a nudge to nearly the answer, one for each press of `button`.
 * @param {Host} host
 */
export function createHints(host) {
  const list = h("ol");
  const close = button(".gc-quiet", { onclick: hide }, "Hide hints");
  const element = h(
    ".gc-hints",
    { "data-tone": "origin", hidden: true },
    h("div", { "aria-live": "polite" }, list),
    close,
  );
  const ask = button("", { onclick: more });
  /** @type {Hints} */
  let data;
  let seen = /** @type {string[]} */ ([]);
  let open = false;

  function hide() {
    show(false);
    ask.focus();
  }

  /** @param {boolean} wanted */
  function show(wanted) {
    open = wanted;
    element.hidden = !open;
    fill(
      list,
      open && seen.map((html, i) => h("li", h("b", `Hint ${i + 1} of ${data.total}`), rendered(".gc-prose", html))),
    );
    ask.hidden = !data.total;
    fill(
      ask,
      icon("question"),
      !seen.length ? "Hint" : !open ? "Show hints" : seen.length < data.total ? "Another hint" : "No more hints",
    );
    ask.setAttribute("aria-disabled", String(open && seen.length >= data.total));
    dispatchEvent(new Event("resize")); // The workbench takes the height that is left.
  }

  async function more() {
    try {
      if (open || !seen.length) seen = await host.call(data.reveal, seen.length + 1);
      show(true);
    } catch (error) {
      show(true);
      list.append(h("li", messageOf(error)));
    }
  }

  return {
    element,
    button: ask,
    /** @param {Hints} next */
    update(next) {
      const same = data?.reveal.id === next.reveal.id && data.total === next.total;
      data = next;
      if (same) return;
      seen = next.seen;
      show(false);
    },
  };
}
