// What the graph and the timeline share: a frame with a legend and buttons, and the SVG download.

import { download, fill, h, svg } from "../../workbench/dom.js";

/** @import { Child } from "../../workbench/dom.js" */

/**
 * A picture in the page.
 * @typedef {object} Picture
 * @property {(stop: number) => void} show Draws it as it is at one stop of the stepper.
 * @property {() => void} resize
 * @property {() => void} [freeze] Stops it following its size, since it is about to be replaced.
 * @property {() => unknown} downloadSvg
 * @property {() => void} destroy
 */

/** @type {(text: string, label: string, onclick: () => unknown) => HTMLButtonElement} */
export const tool = (text, label, onclick) =>
  h("button.pic-button", { type: "button", title: label, "aria-label": label, onclick }, text);

/**
 * One entry of the legend.
 * @type {(label: string, ...shapes: Child[]) => HTMLElement}
 */
export const key = (label, ...shapes) =>
  h("span.pic-key", svg("svg", { viewBox: "0 0 20 12", "aria-hidden": "true" }, shapes), label);

/**
 * @param {Element} element
 * @param {string} kind
 */
export function mountFrame(element, kind) {
  const [stage, legend, tools] = [h(".pic-stage"), h(".pic-legend"), h(".pic-tools")];
  const root = h(`.pic.pic-${kind}`, stage, h(".pic-bar", legend, tools));
  fill(element, root);
  return { root, stage, legend, tools };
}

/**
 * Shows a sentence where there is nothing to draw.
 * @type {(element: Element, sentence: string) => Picture}
 */
export function mountSentence(element, sentence) {
  const root = h(".pic.pic-empty", h("p", sentence));
  fill(element, root);
  return { show() {}, resize() {}, downloadSvg() {}, destroy: () => root.remove() };
}

/** @type {(text: string, name: string) => void} */
export function saveSvg(text, name) {
  const address = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  download(name, address);
  setTimeout(() => URL.revokeObjectURL(address), 10000);
}
