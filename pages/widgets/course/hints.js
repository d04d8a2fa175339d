import { button, fill, h, icon, rendered } from "../../../engine/render/workbench/dom.js";
import { post } from "../server/post.js";

/** Hints, from a nudge to nearly the answer, one for each press of `button`. `update` takes learner.py's hints_data. */
export function createHints() {
  const list = h("ol");
  const close = button(".gc-quiet", { onclick: () => (show(false), ask.focus()) }, "Hide hints");
  const element = h(".gc-hints", { "data-tone": "origin", hidden: true }, h("div", { "aria-live": "polite" }, list), close);
  const ask = button("", { onclick: more });
  let data = null, seen = [], open = false;

  function show(wanted) {
    open = wanted;
    element.hidden = !open;
    fill(list, open && seen.map((html, i) => h("li", h("b", `Hint ${i + 1} of ${data.total}`), rendered(".gc-prose", html))));
    ask.hidden = !data.total;
    fill(ask, icon("question"), !seen.length ? "Hint" : !open ? "Show hints" : seen.length < data.total ? "Another hint" : "No more hints");
    ask.setAttribute("aria-disabled", String(open && seen.length >= data.total));
    dispatchEvent(new Event("resize")); // The workbench takes the height that is left.
  }

  async function more() {
    try {
      if (open || !seen.length) seen = await post(() => data.inbox, "hint", seen.length + 1);
      show(true);
    } catch (error) {
      show(true);
      list.append(h("li", error.message));
    }
  }

  return {
    element,
    button: ask,
    update(next) {
      const same = data?.inbox === next.inbox && data.total === next.total;
      data = next;
      if (same) return;
      seen = next.seen;
      show(false);
    },
  };
}
