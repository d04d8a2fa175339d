import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { showDialog } from "./controls.js";
import { createEditor } from "./editor.js";
import { canPart, post } from "../server/post.js";

const PAUSE = 400; // Milliseconds without typing before a save.
const RETRY = 3000;
const SET_ASIDE = "none"; // Matches no revision, so the server keeps the draft that is replaced.
const RUN_KEYS = /Mac|iPad/.test(navigator.platform) ? "⌘ Enter" : "Ctrl+Enter";

/** An editor whose text is kept on the server, with its Run button. `update` takes learner.py's draft_data. */
export function createDraft({ label, placeholder, tools, run, stop }) {
  const [name, status, kept] = [h("h2.gc-file"), h("span.gc-status"), h("span.gc-kept", { role: "status" })];
  const others = button(".gc-quiet", { hidden: true, onclick: showOthers });
  const halt = button("", { hidden: true, onclick: () => act(stop) }, icon("stop"), "Stop");
  const start = button(".gc-primary", { title: RUN_KEYS, onclick: submit }, icon("play"), "Run");
  const jumps = h(".gc-jumps");
  const area = h(".gc-editor");
  const element = h("section.gc-panel.gc-source.gc-draft", { "aria-label": "Editor" },
    h("header", name, jumps, status, h(".gc-spacer"), others, tools, halt, start), h(".gc-stage", area),
    h("footer", h("span.gc-keys", h("kbd", RUN_KEYS), " runs. ", h("kbd", "Esc"), " then ", h("kbd", "Tab"), " leaves the editor."), kept));
  let editor = null, opening = null, data = null, ran = null, marks = [], pointed = null;
  let saved = "", revision = "", setAside = [], timer = 0, saving = Promise.resolve();

  const text = () => editor?.text() ?? saved;

  function say(words, failed = false) {
    kept.textContent = words;
    kept.classList.toggle("gc-failed", failed);
  }

  function learn(news) {
    ({ revision, others: setAside } = news);
    others.hidden = !setAside.length;
    others.textContent = `Other drafts (${setAside.length})`;
  }

  async function send(current, seen, options) {
    if (current === saved && !seen) return;
    try {
      const news = await post(() => data.inbox, "save", { text: current, seen: seen ?? revision }, options);
      saved = current;
      learn(news);
      if (text() === current) say(news.problem ? "Draft kept until gradclinic stops" : "Draft saved", Boolean(news.problem));
    } catch (error) {
      say(`Draft not saved. ${error.message}`, true);
      clearTimeout(timer);
      if (element.isConnected && current.length <= data.longest) timer = setTimeout(save, RETRY, seen);
    }
  }

  function save(seen) {
    clearTimeout(timer);
    const current = text();
    return (saving = saving.then(() => send(current, seen)));
  }

  function compare() {
    const edited = ran !== null && text() !== ran;
    element.classList.toggle("gc-edited", edited);
    status.textContent = edited ? "edited since the last run" : "";
  }

  function changed() {
    compare();
    say("");
    clearTimeout(timer);
    timer = setTimeout(save, PAUSE);
  }

  async function act(action) {
    try {
      await action();
    } catch (error) {
      say(error.message, true);
    }
  }

  async function submit() {
    await opening;
    save();
    await act(() => run(text()));
  }

  async function replace(next) {
    await opening;
    if (next === text()) return;
    save();
    editor.replace(next);
    fill(jumps);
    await save(SET_ASIDE);
  }

  function showOthers() {
    const dialog = showDialog(element, "Other drafts",
      h("p", "Set aside by another tab, an import, or a fresh start. Opening one sets the present draft aside in its place."),
      setAside.map((draft, i) => h(".gc-other", h("pre", { tabindex: 0 }, draft),
        button("", { onclick: () => (dialog.close(), replace(draft)) }, `Open draft ${i + 1}`))));
  }

  /** Marks belong to the text that ran. */
  function decorate() {
    if (!editor) return;
    const current = text() === ran;
    editor.point(current && pointed);
    editor.mark(current ? marks : []);
    fill(jumps, current && marks.map((site, i) => site.label && h("button", {
      type: "button", "data-tone": site.role, title: site.label, "aria-label": `Go to mark ${i + 1}: ${site.label}`, onclick: () => editor.goTo(site),
    }, String(i + 1))));
  }

  async function open() {
    const onGrow = (height) => element.style.setProperty("--needed", `${height + 70}px`);
    try {
      editor = await createEditor(area, { label, placeholder, text: saved, onChange: changed, onRun: submit, onGrow });
    } catch {
      return say("The editor could not be loaded. Reload the page.", true);
    }
    saved = text(); // With the editor's own line ends.
    compare();
    decorate();
  }

  const listening = new AbortController();
  const leave = () => data && send(text(), null, { parting: true }); // Not queued: the tab may not last that long.
  addEventListener("pagehide", leave, { signal: listening.signal });
  const atRisk = () => text() !== saved && (kept.matches(".gc-failed") || !canPart(text()));
  addEventListener("beforeunload", (event) => atRisk() && event.preventDefault(), { signal: listening.signal });

  return {
    element, text, replace, say, act,
    focus: () => editor?.focus(),
    /** `run` is {name, text, waiting}: what last ran, or is running. */
    update(next, run) {
      data = next;
      if (!opening) {
        saved = next.text;
        learn(next);
        opening = open();
      }
      fill(name, run.name);
      if (halt === document.activeElement && !run.waiting) start.focus();
      halt.hidden = !run.waiting;
      ran = run.text;
      compare();
    },
    mark(sites, line = null) {
      [marks, pointed] = [sites, line];
      decorate();
    },
    point: (line) => text() === ran && editor?.point(line),
    destroy() {
      listening.abort();
      if (data) save();
      opening?.then(() => editor?.destroy());
    },
  };
}

/** The line that a message about a script names, as a site to mark. */
export function siteIn(message) {
  const line = /\bline (\d+)/i.exec(message)?.[1];
  return line ? [{ role: "failure", line: Number(line) }] : [];
}
