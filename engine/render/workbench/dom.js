// The one DOM builder. Strings become text nodes, so a user's text can never become markup.

/** @typedef {Node | string | false | 0 | null | undefined | readonly Child[]} Child */
/** @typedef {{[Type in keyof HTMLElementEventMap as `on${Type}`]?: ((event: HTMLElementEventMap[Type]) => unknown) | null | false}} Handlers */
/** @typedef {Handlers & Record<string, unknown>} Attributes */
/** @typedef {[first?: Attributes | Child, ...children: Child[]]} Content */
/** @typedef {keyof typeof ICONS} IconName */
/**
 * The element that a selector such as "input.wide" makes.
 * @template {string} Selector
 * @template Tags
 * @typedef {(Selector extends `${infer Tag}.${string}` ? Tag : Selector) extends infer Name extends keyof Tags ? Tags[Name] : HTMLElement} Made
 */

/**
 * `h("p.note", {title: "…", onclick}, "text", child)`. Null and false attributes and children are left out.
 * @type {<Selector extends string>(selector: Selector, ...content: Content) => Made<Selector, HTMLElementTagNameMap>}
 */
export const h = (selector, ...content) => build("http://www.w3.org/1999/xhtml", selector, content);

/**
 * As `h`, for an SVG element.
 * @type {<Selector extends string>(selector: Selector, ...content: Content) => Made<Selector, SVGElementTagNameMap>}
 */
export const svg = (selector, ...content) => build("http://www.w3.org/2000/svg", selector, content);

/** @type {(namespace: string, selector: string, content: Content) => any} */
function build(namespace, selector, [first, ...children]) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag || "div");
  element.classList.add(...classes.filter(Boolean));
  if (!isAttributes(first)) return fill(element, first, children);
  for (const [name, value] of Object.entries(first)) {
    if (value == null || value === false) continue;
    // A handler that happened to return false would cancel its event, be that a Tab or a click on a link.
    if (value instanceof Function)
      Object.assign(element, { [name]: (/** @type {Event} */ event) => void value(event) });
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, children);
}

/**
 * @param {Attributes | Child} value
 * @returns {value is Attributes}
 */
const isAttributes = (value) => value?.constructor === Object;

/** @type {(child: Child) => (Node | string)[]} */
const flatten = (child) =>
  !child ? [] : Array.isArray(child) ? child.flatMap(flatten) : [/** @type {Node} */ (child)];

/**
 * Replaces an element's children.
 * @type {<Parent extends Element>(element: Parent, ...children: Child[]) => Parent}
 */
export function fill(element, ...children) {
  element.replaceChildren(...flatten(children));
  return element;
}

/**
 * Only for HTML that engine.render made, and escaped: highlighted code and a lesson's prose.
 * @type {(selector: string, html: string) => HTMLElement}
 */
export const rendered = (selector, html) => Object.assign(h(selector), { innerHTML: html });

const ICONS = {
  check: "M4 12.5l5 5L20 6.5",
  cross: "M6 6l12 12M18 6L6 18",
  unequal: "M4 9h16M4 15h16M16 4L8 20",
  drop: "M12 3s6.5 7 6.5 11.5a6.5 6.5 0 0 1-13 0C5.5 10 12 3 12 3z",
  alert: "M12 5v9M12 19v.01",
  question: "M8 8.5a4 4 0 1 1 6 3.5c-1.3.8-2 1.5-2 3M12 19.5v.01",
  wait: "M12 3a9 9 0 1 0 9 9",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  down: "M12 4v11M7 11l5 5 5-5M5 20h14",
  book: "M12 6c-2-1.5-5-2-9-2v14c4 0 7 .5 9 2 2-1.5 5-2 9-2V4c-4 0-7 .5-9 2v14",
  play: "M7 4l13 8-13 8z",
  stop: "M6 6h12v12H6z",
  pulse: "M2 13h5l3-8 4 14 3-6h5",
};

/** @param {IconName} name */
export const icon = (name) =>
  svg(`svg.gc-icon.gc-icon-${name}`, { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** @type {(classes: string, attributes: Attributes, ...children: Child[]) => HTMLButtonElement} */
export const button = (classes, attributes, ...children) =>
  h(`button.gc-button${classes}`, { type: "button", ...attributes }, children);

/** @type {(name: string, title: string, tools: Child, ...body: Child[]) => HTMLElement} */
export const panel = (name, title, tools, ...body) =>
  h(`section.gc-panel.gc-${name}`, { "aria-label": title }, h("header", h("h2.gc-caption", title), tools), body);

/** @type {(name: string, href: string) => void} */
export const download = (name, href) => h("a", { href, download: name }).click();

/**
 * Resolves once the browser has shown what is already in the document.
 * @type {() => Promise<void>}
 */
export const afterPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

/** @param {string} name */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--gc-${name}`).trim();

/**
 * The smallest text that the page allows inside an element, in pixels. The presentation view raises it.
 * @param {Element} element
 */
export const smallestText = (element) => parseFloat(getComputedStyle(element).getPropertyValue("--gc-smallest")) || 0;

/**
 * Gives the focus back to a row of tabs that was redrawn.
 * @param {Element} tabs
 */
export const focusPressed = (tabs) =>
  /** @type {HTMLElement | null} */ (tabs.querySelector("[aria-pressed=true]"))?.focus();
