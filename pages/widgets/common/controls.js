import { button, download, h } from "../../../engine/render/workbench/dom.js";

export function showDialog(parent, title, ...body) {
  const dialog = h("dialog.gc-dialog", { "aria-label": title, onclose: () => dialog.remove(), onclick: (event) => event.target === dialog && dialog.close() },
    h("article", h("header", h("h2", title), button("", { onclick: () => dialog.close() }, "Close")), body));
  parent.appendChild(dialog).showModal();
  return dialog;
}

/** A button, and the hidden input that it opens. */
export function chooseFile(label, accept, take) {
  function onchange() {
    const [file] = input.files;
    input.value = ""; // So that the same file can be chosen again, once mended.
    if (file) take(file);
  }
  const input = h("input", { type: "file", accept, hidden: true, onchange });
  return [button("", { onclick: () => input.click() }, label), input];
}

export function saveFile(name, content) {
  const href = URL.createObjectURL(new Blob([content]));
  download(name, href);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
