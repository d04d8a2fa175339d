import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { noticeList } from "../../../engine/render/workbench/workbench.js";
import { mount as mountBench } from "../common/workbench.js";
import { chooseFile } from "../common/controls.js";
import { createDraft, siteIn } from "../common/draft.js";
import { address, go, parameter, plotly } from "../server/host.js";
import { contents, post } from "../server/post.js";
import { createRepairs } from "./repairs.js";

const ASK_AGAIN = 150;

const card = (tone, title, ...body) => h(".gc-card-note", { "data-tone": tone }, h("h2", title), body);
const spans = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

function guide({ limits, example }, tryExample) {
  return card("plain", "What can go in",
    h("ul",
      h("li", h("b", "A training script"), " that runs by itself, or a notebook. You get the line that did the damage, and repairs that were tried."),
      h("li", h("b", "Only PyTorch’s error message."), " You get what it means, and its lesson.")),
    h("p", `It runs in a sandbox: on the CPU, with no network and none of your files, within ${limits}.`),
    h("p", "If it needs its data, modules or a GPU, use a terminal: ", h("code", "gradclinic check train.py")),
    example && button("", { onclick: tryExample }, "Try an example"));
}

function decoded({ kind, explanation, translations, will_not_help: willNotHelp, where }, lesson) {
  return card("origin", `This is PyTorch’s ${kind} error`, h("p", spans(explanation)),
    translations.length > 0 && h("dl.gc-translations", translations.map(([phrase, meaning]) => h("div", h("dt", h("mark", phrase)), h("dd", meaning)))),
    h("p", spans(willNotHelp)),
    h("p", where && `It surfaced at ${where}, and the cause may be earlier. `, h("b", "To find the line that caused it, paste the script itself.")),
    lesson && h("a.gc-button.gc-primary", { href: lesson.href }, lesson.label, icon("right")));
}

export function mount(element, rerun) {
  let data = null, awaited = 0, timer = 0, bench = null, sided = "", marked = "", unseen = false;
  const draft = createDraft({
    label: "Your script",
    placeholder: "Paste a training script or an error message, or drop a file here.",
    tools: chooseFile("Upload", null, upload),
    run: (text) => ask("run", text),
    stop: () => ask("stop"),
  });
  const [notices, side, results] = [h(".gc-notices"), h(".gc-side", { "aria-live": "polite" }), h(".gc-results", { tabindex: -1 })];
  const edit = () => (page.scrollIntoView(), draft.focus());
  const halt = button("", { onclick: () => draft.act(() => ask("stop")) }, icon("stop"), "Stop checking");
  const tools = h(".gc-start", halt, button("", { onclick: edit }, "Edit the script"));
  const repairs = createRepairs((source) => draft.replace(source).then(edit));
  const page = h(".gc.gc-script-page", h(".gc-head", h("h1", "Your script"), h("p", "Find the line that damages your gradients, even when nothing raises an error.")),
    notices, h(".gc-submit", draft.element, side), results);
  element.append(page);

  page.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(), true);
  page.addEventListener("drop", (event) => {
    const [file] = event.dataTransfer.files;
    if (file) (event.preventDefault(), event.stopPropagation(), upload(file));
  }, true);

  function upload(file) {
    return draft.act(async () => ask("upload", new Blob([JSON.stringify(file.name), "\n", await contents(file)])));
  }

  async function ask(verb, value) {
    awaited = Infinity; // No answer to an earlier run may pass for this one's.
    results.firstChild?.setAttribute("aria-busy", "true");
    try {
      const { serial, text } = await post(() => data.draft.inbox, verb, value);
      if (verb === "upload" && text !== null) await draft.replace(text);
      unseen = verb !== "stop";
      awaited = serial;
      if (unseen && parameter("fix").length) go(address({ fix: [] }), { replace: true });
    } catch (error) {
      awaited = 0;
      throw error;
    } finally {
      update(data);
    }
    rerun();
  }

  async function tryExample() {
    await draft.replace(data.example);
    await draft.act(() => ask("run", data.example));
  }

  function drawSide(problem) {
    const running = data.bench?.run.verdict.kind === "waiting" && data.bench.run.verdict.headline;
    if (sided === (sided = JSON.stringify([problem, data.decoded, running]))) return;
    const [sentence, ...quoted] = (problem ?? "").split("\n\n");
    fill(side, data.decoded ? decoded(data.decoded, data.lesson) : [
      running && card("plain", [icon("wait"), "Running"], h("p", running)),
      problem && card("failure", "This could not be checked", h("p", sentence), quoted.length > 0 && h("pre", quoted.join("\n\n"))),
      guide(data, tryExample)]);
  }

  function drawResults(settled) {
    if (!data.bench) {
      bench?.destroy();
      repairs.list.remove();
      bench = null;
      return;
    }
    bench ??= mountBench(results, rerun, { tools, task: repairs.status, actions: repairs.actions });
    if (!repairs.list.isConnected) results.querySelector(".gc-board").after(repairs.list);
    halt.hidden = !data.working;
    repairs.update(data.repairs, data.bench.chosen.at(-1));
    bench.update({ ...data.bench, waiting: null });
    if (!unseen || !settled) return;
    unseen = false;
    results.scrollIntoView();
    results.focus({ preventScroll: true });
  }

  function update(next) {
    if (data?.draft.inbox !== next.draft.inbox) awaited = 0; // The server was restarted.
    data = next;
    clearTimeout(timer);
    if (data.serial < awaited) return;
    fill(notices, noticeList(data.notices));
    draft.update(data.draft, { name: data.name, text: data.ran, waiting: Boolean(data.working) });
    const run = data.bench?.run;
    const problem = data.refusal ?? (run?.verdict.kind === "problem" && !data.bench.chosen.length ? run.verdict.reason : null);
    drawSide(problem);
    if (!data.bench?.chosen.length && marked !== (marked = JSON.stringify([data.serial, run?.id]))) {
      const sites = problem ? siteIn(problem) : (run?.findings[0]?.sites ?? []).filter(({ file }) => file === data.name);
      draft.mark(data.name.endsWith(".ipynb") ? [] : sites); // A notebook's lines are counted by cell.
    }
    drawResults(!problem && run?.verdict.kind !== "waiting");
    if (data.working) timer = setTimeout(rerun, ASK_AGAIN);
  }

  plotly();
  return { update, destroy: () => (clearTimeout(timer), draft.destroy(), bench?.destroy()) };
}
