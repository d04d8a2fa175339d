import { h } from "../../../engine/render/workbench/dom.js";

/** @typedef {{role: string, line: number, label?: string}} Site A line to mark. A label is shown under it. */

// These would fetch parts of Ace that are not served.
const ABSENT = [
  "showSettingsMenu",
  "openCommandPalette",
  "modeSelect",
  "gotoline",
  "goToNextError",
  "goToPreviousError",
];
/** @type {Promise<any>} */
let loading;

/** @param {string} name */
function script(name) {
  return new Promise((onload, onerror) =>
    document.head.append(
      Object.assign(h("script"), {
        src: new URL(`../../../ace/${name}.js`, import.meta.url),
        async: false,
        onload,
        onerror,
      }),
    ),
  );
}

const loadAce = () =>
  (loading ??= Promise.all(["ace", "mode-python", "ext-searchbox"].map(script)).then(() => Reflect.get(window, "ace")));

/**
 * A Python editor, ready once Ace has loaded. `onRun` is for Ctrl-Enter, and `onGrow` is told the text's height.
 * @param {Element} element
 * @param {{label: string, text: string, placeholder?: string, onChange(): void, onRun(): void, onGrow(height: number): void}} options
 */
export async function createEditor(element, { label, text, placeholder = "", onChange, onRun, onGrow }) {
  const ace = await loadAce();
  const editor = ace.edit(element, {
    value: text,
    placeholder,
    mode: "ace/mode/python",
    theme: { cssClass: "gc-ace", padding: 8 },
    useWorker: false,
    newLineMode: "unix",
    tabSize: 4,
    useSoftTabs: true,
    navigateWithinSoftTabs: true,
    wrap: true,
    showPrintMargin: false,
    showFoldWidgets: false,
    highlightActiveLine: false,
    displayIndentGuides: false,
    enableKeyboardAccessibility: true,
    textInputAriaLabel: label,
    dragEnabled: false,
  });
  const { session, renderer } = editor;
  const { Range } = ace.require("ace/range");
  editor.commands.removeCommands(ABSENT);
  editor.commands.addCommand({ name: "run", bindKey: { win: "Ctrl-Enter", mac: "Cmd-Enter|Ctrl-Enter" }, exec: onRun });
  renderer.$gutter.tabIndex = -1; // It holds nothing but line numbers.
  renderer.setScrollMargin(6, 6);
  editor.on("change", onChange);
  renderer.on("afterRender", () => onGrow((session.getScreenLength() + 2) * renderer.lineHeight));

  /**
   * Colours a line, and follows it through edits.
   * @type {(line: number, classes: string) => {line(): number, remove(): void}}
   */
  function paint(line, classes) {
    const range = new Range();
    [range.start, range.end] = [0, Infinity].map((column) => session.doc.createAnchor(line - 1, column));
    const id = session.addMarker(range, classes, "fullLine");
    function remove() {
      session.removeMarker(id);
      range.start.detach();
      range.end.detach();
    }
    return { line: () => range.start.row + 1, remove };
  }

  /** @type {(site: Site, number: number) => {row: number, el: HTMLElement}} */
  function note({ role, line, label: words }, number) {
    const indent = session.getLine(line - 1).search(/\S|$/);
    const el = h(
      ".gc-ace-note",
      h(".gc-mark", { "data-tone": role, style: `--indent: ${indent}` }, h("b", String(number)), h("span", words)),
    );
    return Object.assign({ row: line - 1, el }, { fixedWidth: true, coverGutter: false });
  }

  /** @param {number} line */
  function reveal(line) {
    renderer.updateFull(true);
    if (line - 1 < renderer.getFirstFullyVisibleRow() || line > renderer.getLastFullyVisibleRow())
      editor.scrollToLine(line - 1, true, false);
  }

  let painted = /** @type {Map<Site, ReturnType<typeof paint>>} */ (new Map());
  let pointer = /** @type {ReturnType<typeof paint> | null} */ (null);
  let notes = /** @type {ReturnType<typeof note>[]} */ ([]);
  const resizing = new ResizeObserver(() => {
    editor.resize(true);
    for (const widget of notes) session.widgetManager.onWidgetChanged(widget);
  });
  resizing.observe(element);

  return {
    /** @type {() => string} */
    text: () => editor.getValue(),
    focus: () => editor.focus(),
    /**
     * One step, which can be undone.
     * @param {string} next
     */
    replace(next) {
      this.mark([]);
      editor.setValue(next, -1);
    },
    /**
     * Puts the cursor on the line of a site that was marked, wherever edits have taken it.
     * @param {Site} site
     */
    goTo(site) {
      editor.gotoLine(painted.get(site)?.line() ?? site.line, Infinity, false);
      editor.focus();
    },
    /** @param {Site[]} sites */
    mark(sites) {
      for (const { remove } of painted.values()) remove();
      for (const widget of notes) session.widgetManager.removeLineWidget(widget);
      const present = sites.filter(({ line }) => line >= 1 && line <= session.getLength());
      painted = new Map(present.map((site) => [site, paint(site.line, `gc-ace-line gc-ace-${site.role}`)]));
      notes = [];
      for (const site of present.filter(({ label }) => label)) {
        const widget = note(site, sites.indexOf(site) + 1);
        const shared = notes.find(({ row }) => row === widget.row);
        if (shared) shared.el.append(...widget.el.children);
        else notes.push(widget);
      }
      for (const widget of notes) session.widgetManager.addLineWidget(widget);
      const first =
        ["carrier", "cause"].map((wanted) => present.find(({ role }) => role === wanted)).find(Boolean) ?? present[0];
      if (first) reveal(first.line);
    },
    /** @param {number | null} [line] */
    point(line) {
      pointer?.remove();
      pointer = line ? paint(line, "gc-ace-line gc-ace-current") : null;
      if (line) reveal(line);
    },
    destroy() {
      resizing.disconnect();
      editor.destroy();
    },
  };
}
