// Elements are built from text nodes, so a user's text can never become markup.

/** `h("p.note", {title: "…", onclick}, "text", child)`. Null and false attributes and children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      // A handler that happened to return false would cancel its event, be that a Tab or a click on a link.
      if (name.startsWith("on")) element[name] = value && ((event) => void value(event));
      else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child));
  return element;
}

/** Only for HTML that engine.render made, and escaped: highlighted code and a lesson's prose. */
export function rendered(selector, html) {
  return Object.assign(h(selector), { innerHTML: html });
}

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

export function icon(name) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = create("svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.setAttribute("class", `gc-icon gc-icon-${name}`);
  svg.appendChild(create("path")).setAttribute("d", ICONS[name]);
  return svg;
}

export const button = (classes, attributes, ...children) =>
  h(`button.gc-button${classes}`, { type: "button", ...attributes }, ...children);

export const panel = (name, title, tools, ...body) =>
  h(`section.gc-panel.gc-${name}`, { "aria-label": title },
    h("header", h("h2.gc-caption", title), tools), ...body);

export function download(name, href) {
  h("a", { href, download: name }).click();
}

/** Resolves once the browser has shown what is already in the document. */
export const afterPaint = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--gc-${name}`).trim();
