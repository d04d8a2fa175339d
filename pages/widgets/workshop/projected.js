// A learner's attempt in the lecturer's view, less the controls that belong to a lesson's toggles.

import { mount as mountPresent } from "../presenting/presentation.js";

/** @type {typeof mountPresent} */
export function mount(element, host) {
  const view = mountPresent(element, host);
  element.querySelector(".gc-present")?.classList.add("gc-projected");
  return view;
}
