// What the two pictures share: the frame with its legend and buttons, the theme's colours, and the download.

const SVG = "http://www.w3.org/2000/svg";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children); // Strings become text nodes, so the user's names are never read as markup.
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS(SVG, tag), attributes, children);

export function button(text, label, action) {
  const node = html("button", { type: "button", class: "pic-button", title: label, "aria-label": label }, text);
  node.addEventListener("click", action);
  return node;
}

export function key(label, ...shapes) {
  return html("span", { class: "pic-key" }, svg("svg", { viewBox: "0 0 20 12", "aria-hidden": "true" }, ...shapes), label);
}

export function mountFrame(element, kind) {
  const stage = html("div", { class: "pic-stage" });
  const legend = html("div", { class: "pic-legend" });
  const tools = html("div", { class: "pic-tools" });
  const root = html("div", { class: `pic pic-${kind}` }, stage, html("div", { class: "pic-bar" }, legend, tools));
  element.replaceChildren(root);
  return { root, stage, legend, tools };
}

export function mountSentence(element, sentence) {
  const root = html("div", { class: "pic pic-empty" }, html("p", {}, sentence));
  element.replaceChildren(root);
  return { show() {}, resize() {}, downloadSvg() {}, destroy: () => root.remove() };
}

export function saveSvg(text, name) {
  const address = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  html("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 10000);
}
