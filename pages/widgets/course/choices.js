// The choices of a prediction, and the reply to an answer.

import { h, icon, rendered } from "../../../engine/render/workbench/dom.js";

/**
 * Choices count from 1. `answer` is null until it may be shown, and without `pick` they cannot be pressed.
 * @param {{choices: string[], order: number[], chosen: number, answer: number | null}} asked
 * @param {((number: number) => unknown) | null} pick
 */
export const choiceList = ({ choices, order, chosen, answer }, pick) =>
  order.map((number, i) => {
    const [own, right] = [chosen === number, answer === number];
    const tone = right ? "ok" : own ? (answer ? "failure" : "origin") : "plain";
    const parts = [
      h("span.gc-count", right ? icon("check") : own && answer ? icon("cross") : String.fromCharCode(65 + i)),
      rendered("span.gc-prose", choices[number - 1]),
      (own || right) && h("b", own ? "Your answer" : "The answer"),
    ];
    return pick
      ? h("button.gc-choice", { type: "button", "data-tone": tone, onclick: () => pick(number) }, parts)
      : h(".gc-choice", { "data-tone": tone }, parts);
  });

/** @type {(right: boolean, why: string) => HTMLElement[]} */
export const reply = (right, why) => [h("b", right ? "Right." : "Not quite."), rendered(".gc-prose", why)];
