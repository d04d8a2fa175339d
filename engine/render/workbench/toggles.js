import { fill, h, icon } from "./dom.js";

/** @import { Toggle } from "../payloads.js" */

let serial = 0;

/**
 * A row of switches. Turning one on turns off those that it excludes, and calls `choose` with the ids now on.
 * @param {(ids: string[]) => void} choose
 */
export function createToggles(choose, legend = "Try a fix") {
  const element = h(".gc-toggles", { role: "group", "aria-label": legend });
  let toggles = /** @type {Toggle[]} */ ([]);
  let inputs = /** @type {HTMLInputElement[]} */ ([]);
  let drawn = "";

  /** @type {(a: Toggle, b: Toggle) => boolean} */
  const clash = (a, b) => a.excludes.includes(b.id) || b.excludes.includes(a.id);

  /** @param {Toggle} toggle */
  function flip(toggle) {
    choose(toggles.filter((other, i) => inputs[i].checked && !clash(toggle, other)).map(({ id }) => id));
  }

  /** @param {Toggle} toggle */
  function chip(toggle) {
    const id = `gc-tip-${++serial}`;
    const rivals = toggles.filter((other) => clash(toggle, other)).map(({ label }) => `“${label}”`);
    const input = h("input", {
      type: "checkbox",
      value: toggle.id,
      "aria-describedby": id,
      onchange: () => flip(toggle),
    });
    inputs.push(input);
    const tip = h(
      "span.gc-tip",
      { id, role: "tooltip" },
      toggle.description && h("span", toggle.description),
      rivals.length > 0 && h("span.gc-muted", `Cannot be combined with ${rivals.join(" or ")}.`),
    );
    const place = () => {
      holder.classList.remove("gc-hushed");
      tip.classList.toggle("gc-leftward", holder.getBoundingClientRect().left > innerWidth - 360);
    };
    const hideTip = () => holder.classList.add("gc-hushed"); // Once clicked, the tip would cover the verdict.
    /** @type {HTMLElement} */
    const holder = h(
      "span.gc-toggle",
      { onpointerenter: place, onchange: hideTip, onkeydown: (e) => e.key === "Escape" && hideTip() },
      h("label", input, h("span.gc-box", icon("check")), toggle.label),
      tip,
    );
    input.onfocus = () => input.matches(":focus-visible") && place();
    return holder;
  }

  /** @type {(offered: Toggle[], chosen: string[]) => void} */
  function update(offered, chosen) {
    const wanted = JSON.stringify(offered);
    if (wanted !== drawn) {
      // Only then, since redrawing takes the keyboard's focus away.
      [drawn, toggles, inputs] = [wanted, offered, []];
      fill(element, h("span.gc-caption", legend), toggles.map(chip));
      element.hidden = !toggles.length;
    }
    const on = toggles.filter(({ id }) => chosen.includes(id));
    toggles.forEach((toggle, i) => {
      inputs[i].checked = on.includes(toggle);
      inputs[i].closest(".gc-toggle")?.classList.toggle(
        "gc-excluded",
        on.some((other) => clash(toggle, other)),
      );
    });
  }

  return { element, update };
}
