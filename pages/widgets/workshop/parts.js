// Parts that the learner's list, the board and the projector share.

import { fill, h, icon, rendered } from "../../../engine/render/workbench/dom.js";

const LOOKS = {
  correct: ["Passed", "ok", "check"],
  raises: ["Raises", "failure", "cross"],
  "wrong-gradients": ["Wrong gradients", "cause", "unequal"],
  leaks: ["Leaks", "carrier", "drop"],
  "no-verdict": ["No verdict", "plain", "alert"],
  stopped: ["Stopped", "plain", "stop"],
};

/** Label, tone and icon. An attempt has no outcome while it waits. */
export const look = (outcome) => LOOKS[outcome] ?? ["Running", "plain", "wait"];

export function outcomePill(outcome, label) {
  const [usual, tone, symbol] = look(outcome);
  return h("span.gc-pill", { "data-tone": tone }, icon(symbol), label ?? usual);
}

export const count = (number, noun, plural = `${noun}s`) => `${number} ${number === 1 ? noun : plural}`;

/** Opens in one window of its own, which the host drags to the projector once. */
export const projectorLink = (classes, query, ...label) =>
  h(`a.gc-button${classes}`, { href: `projector${query}`, target: "gradclinic-projector" }, ...label);

/** An attempt reaches the projector only through its preview. */
export const previewLink = (classes, attempt, label) => h(`a.gc-button${classes}`, { href: `./host?attempt=${attempt}&preview=1` }, label);

export const resumeCode = (code) => h("code.gc-resume-code", code);

export function pollBars({ choices, votes, answer }, revealed) {
  const total = votes.reduce((sum, each) => sum + each, 0);
  return h("ol.gc-poll", choices.map((html, i) => {
    const right = revealed && answer === i + 1;
    return h("li", { "data-tone": right ? "ok" : "origin", style: `--share: ${total ? (100 * votes[i]) / total : 0}%` },
      h("span.gc-count", right ? [icon("check"), h("span.gc-unseen", "The answer:")] : String.fromCharCode(65 + i)),
      rendered("span.gc-prose", html), h("b", String(votes[i])));
  }));
}

const drawn = new WeakMap();

/** Draws only when `value` has changed, and gives the focus back to the control with the same `data-key`. */
export function redraw(element, value, draw) {
  if (drawn.get(element) === JSON.stringify(value)) return;
  drawn.set(element, JSON.stringify(value));
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, draw());
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

const GIVEN_UP = 15_000;

/**
 * Reruns the page some time after each answer, while it can be seen. A rerun cancels the one before, so a fixed
 * interval would starve the page of a busy server.
 */
export function refresher(rerun, milliseconds) {
  let timer = 0;
  const stop = () => clearTimeout(timer);
  const after = (delay) => (stop(), (timer = setTimeout(() => (document.hidden ? after(milliseconds) : (after(GIVEN_UP), rerun())), delay)));
  return { again: () => after(milliseconds), stop };
}
