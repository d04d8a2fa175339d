// A learner's attempt in the lecturer's view, less the controls that belong to a lesson's toggles.

import { mount as mountPresent } from "../presenting/presentation.js";

export function mount(element, rerun) {
  const view = mountPresent(element, rerun);
  element.querySelector(".gc-present").classList.add("gc-projected");
  return view;
}
