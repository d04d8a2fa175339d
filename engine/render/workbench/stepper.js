import { button, fill, h, icon } from "./dom.js";

const FIELDS = "textarea, select, [contenteditable], [role=tab], [role=slider], input:not([type=checkbox], .gc-track input)";

/** A listener for the whole page that runs `actions[key]`, unless a field or a dialog needs that key. */
export const onKeys = (actions) => (event) => {
  const taken = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey || document.querySelector("dialog[open]");
  if (!Object.hasOwn(actions, event.key) || taken || event.composedPath()[0].matches?.(FIELDS)) return;
  event.preventDefault();
  actions[event.key]();
};

/** Walks a run's stops, and tells `move(index, stop)`. Nothing here asks the server. */
export function createStepper(move) {
  let stops = [], at = 0;
  const back = button("", { "aria-label": "Previous event", title: "Previous event (←)", onclick: () => go(at - 1) }, icon("left"));
  const next = button("", { "aria-label": "Next event", title: "Next event (→)", onclick: () => go(at + 1) }, icon("right"));
  const slider = h("input", { type: "range", min: 0, "aria-label": "Event", oninput: () => go(Number(slider.value)) });
  const ticks = h(".gc-ticks", { "aria-hidden": "true" });
  const caption = h("p.gc-event");
  const spoken = h("span.gc-unseen", { "aria-live": "polite" });
  const element = h(".gc-stepper", { role: "group", "aria-label": "Step through the run" },
    back, next, h(".gc-track", ticks, slider), caption, spoken);

  function draw() {
    const stop = stops[at];
    slider.value = at;
    slider.setAttribute("aria-valuetext", `${at + 1} of ${stops.length}: ${stop.caption}`);
    back.setAttribute("aria-disabled", String(at === 0));
    next.setAttribute("aria-disabled", String(at === stops.length - 1));
    caption.title = stop.caption;
    caption.dataset.tone = stop.role || "plain";
    fill(caption, h("b", `${at + 1}/${stops.length} ${stop.kind === "write" && stop.role === "failure" ? "error" : stop.kind}`), " ", stop.caption);
  }

  function go(index) {
    if (!stops[index] || index === at) return;
    at = index;
    draw();
    if (document.activeElement !== slider) spoken.textContent = stops[at].caption;
    move(at, stops[at]);
  }

  return {
    element,
    go,
    by: (steps) => go(at + steps),
    atEnd: () => at >= stops.length - 1,
    update(given, opening) {
      [stops, at] = [given, opening];
      element.hidden = !stops.length;
      if (!stops.length) return;
      slider.max = stops.length - 1;
      fill(ticks, stops.map(({ kind, role, edited }) => h("i", { "data-tone": role || "plain", "data-kind": kind, "data-edited": edited && !role })));
      draw();
    },
  };
}
