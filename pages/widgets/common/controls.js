import { button, download, fill, h } from "../../../engine/render/workbench/dom.js";
import { messageOf } from "../../../engine/render/workbench/host.js";

/** @import { Child } from "../../../engine/render/workbench/dom.js" */
/** @import { Link } from "../../../engine/render/payloads.js" */
/** @import { Upload } from "../payloads.js" */

const MAX_BYTES = 20 << 20; // As in actions.py. A browser that is refused in mid-upload reports only a broken connection.

/** @param {Link} link */
export const linkButton = ({ label, href }) => h("a.gc-button", { href }, label);

/** @type {(parent: Element, title: string, ...body: Child[]) => HTMLDialogElement} */
export function showDialog(parent, title, ...body) {
  const close = () => dialog.close();
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog.gc-dialog",
    { "aria-label": title, onclose: () => dialog.remove(), onclick: (event) => event.target === dialog && close() },
    h("article", h("header", h("h2", title), button("", { onclick: close }, "Close")), body),
  );
  parent.appendChild(dialog).showModal();
  return dialog;
}

/** @type {(parent: Element, title: string, warning: Child, label: string, action: () => Promise<unknown>) => void} */
export function confirmThen(parent, title, warning, label, action) {
  const said = h("p", { role: "alert" });
  async function onclick() {
    try {
      await action();
      dialog.close();
    } catch (error) {
      fill(said, messageOf(error));
    }
  }
  const proceed = h(".gc-onward", button(".gc-danger", { onclick }, label));
  const dialog = showDialog(parent, title, h("p", warning), said, proceed);
}

/**
 * A button, and the hidden input that it opens.
 * @type {(label: string, accept: string | null, take: (file: File) => unknown) => HTMLElement[]}
 */
export function chooseFile(label, accept, take) {
  function onchange() {
    const file = input.files?.[0];
    input.value = ""; // So that the same file can be chosen again, once it is corrected.
    if (file) take(file);
  }
  const input = h("input", { type: "file", accept, hidden: true, onchange });
  return [button("", { onclick: () => input.click() }, label), input];
}

/** @type {(file: File) => Promise<Upload>} */
export function readUpload(file) {
  const { name, size } = file;
  return new Promise((resolve, reject) => {
    const advice = name.endsWith(".ipynb") ? " Clear its outputs." : "";
    if (size > MAX_BYTES) throw new Error(`${name} is larger than the limit of ${MAX_BYTES >> 20} MB.${advice}`);
    const reader = new FileReader();
    reader.onload = () => resolve({ name, content: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () =>
      reject(new Error(`${name} could not be read. It may be a folder, or have been moved or changed.`));
    reader.readAsDataURL(file);
  });
}

/** @type {(name: string, content: BlobPart) => void} */
export function saveFile(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  download(name, href);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * Draws only when `value` has changed, and gives the focus back to the control with the same `data-key`.
 * @type {(element: Element, value: unknown, draw: () => Child) => boolean}
 */
export function redraw(element, value, draw) {
  const text = JSON.stringify([value]);
  if (drawn.get(element) === text) return false;
  drawn.set(element, text);
  const key = element.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
  fill(element, draw());
  const again = key && element.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (again instanceof HTMLElement) again.focus({ preventScroll: true });
  return true;
}
