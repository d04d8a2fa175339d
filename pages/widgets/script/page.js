import { button, fill, h, icon } from "../../../engine/render/workbench/dom.js";
import { mountWorkbench, noticeList } from "../../../engine/render/workbench/workbench.js";
import { chooseFile, readUpload, redraw } from "../common/controls.js";
import { createDraft, siteIn } from "../common/draft.js";
import { createRepairs } from "./repairs.js";

/** @import { Link } from "../../../engine/render/payloads.js" */
/** @import { Child } from "../../../engine/render/workbench/dom.js" */
/** @import { Mount } from "../../../engine/render/workbench/host.js" */
/** @import { Action, DecodedError, ScriptPage } from "../payloads.js" */

/** @type {(tone: string, title: Child, ...body: Child[]) => HTMLElement} */
const card = (tone, title, ...body) => h(".gc-card-note", { "data-tone": tone }, h("h2", title), body);
/** @param {string} text */
const spans = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", part) : part));

/** @type {(page: ScriptPage, tryExample: () => unknown) => HTMLElement} */
function guide({ limits, example }, tryExample) {
  return card(
    "plain",
    "What can go in",
    h(
      "ul",
      h(
        "li",
        h("b", "A training script"),
        " that runs by itself, or a notebook. You get the line that did the damage, and repairs that were tried.",
      ),
      h("li", h("b", "Only PyTorch’s error message."), " You get what it means, and its lesson."),
    ),
    h("p", `It runs in a sandbox: on the CPU, with no network and none of your files, within ${limits}.`),
    h("p", "If it needs its data, modules or a GPU, use a terminal: ", h("code", "gradclinic check train.py")),
    example && button("", { onclick: tryExample }, "Try an example"),
  );
}

/** @type {(error: DecodedError, lesson: Link | null) => HTMLElement} */
function decoded({ kind, explanation, translations, will_not_help: willNotHelp, where }, lesson) {
  return card(
    "origin",
    `This is PyTorch’s ${kind} error`,
    h("p", spans(explanation)),
    translations.length > 0 &&
      h(
        "dl.gc-translations",
        translations.map(([phrase, meaning]) => h("div", h("dt", h("mark", phrase)), h("dd", meaning))),
      ),
    h("p", spans(willNotHelp)),
    h(
      "p",
      where && `It surfaced at ${where}, and the cause may be earlier. `,
      h("b", "To find the line that caused it, paste the script itself."),
    ),
    lesson && h("a.gc-button.gc-primary", { href: lesson.href }, lesson.label, icon("right")),
  );
}

/** @type {Mount<ScriptPage>} */
export function mount(element, host) {
  /** @type {ScriptPage} */
  let data;
  let workbench = /** @type {ReturnType<typeof mountWorkbench> | null} */ (null);
  let marked = "";
  let unseen = false; // Whether the page has yet to scroll to the latest results.
  const draft = createDraft(host, {
    label: "Your script",
    placeholder: "Paste a training script or an error message, or drop a file here.",
    tools: chooseFile("Upload", null, upload),
    run: (text) => submit(data.run, text),
    stop,
  });
  const [notices, side, results] = [
    h(".gc-notices"),
    h(".gc-side", { "aria-live": "polite" }),
    h(".gc-results", { tabindex: -1 }),
  ];
  const halt = button("", { onclick: () => draft.act(stop) }, icon("stop"), "Stop checking");
  const tools = h(".gc-start", halt, button("", { onclick: edit }, "Edit the script"));
  const repairs = createRepairs(host, (source) => draft.replace(source).then(edit));
  const page = h(
    ".gc.gc-script-page",
    h(
      ".gc-head",
      h("h1", "Your script"),
      h("p", "Find the line that damages your gradients, even when nothing raises an error."),
    ),
    notices,
    h(".gc-submit", draft.element, side),
    results,
  );
  element.append(page);

  page.addEventListener(
    "dragover",
    (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
    true,
  );
  page.addEventListener(
    "drop",
    (event) => {
      const file = event.dataTransfer?.files[0];
      if (!file) return;
      event.preventDefault();
      event.stopPropagation();
      upload(file);
    },
    true,
  );

  function edit() {
    page.scrollIntoView();
    draft.focus();
  }

  function stop() {
    return host.call(data.stop, null, { refresh: true });
  }

  /** @type {<In>(action: Action<In, string | null>, value: In) => Promise<string | null>} */
  async function submit(action, value) {
    workbench?.element.setAttribute("aria-busy", "true");
    const text = await host.call(action, value, { refresh: true });
    unseen = true;
    if (host.query().has("fix")) host.setQuery({ fix: [] });
    return text;
  }

  /** @param {File} file */
  function upload(file) {
    draft.act(async () => {
      const text = await submit(data.upload, await readUpload(file));
      if (text !== null) await draft.replace(text);
    });
  }

  async function tryExample() {
    await draft.replace(data.example ?? "");
    await draft.act(() => submit(data.run, draft.text()));
  }

  /** @param {string | null} problem */
  function drawSide(problem) {
    const verdict = data.results?.workbench.run.verdict;
    const running = verdict?.kind === "waiting" && verdict.headline;
    const [sentence, ...quoted] = (problem ?? "").split("\n\n");
    redraw(side, [problem, data.decoded, running], () =>
      data.decoded
        ? decoded(data.decoded, data.lesson)
        : [
            running && card("plain", [icon("wait"), "Running"], h("p", running)),
            problem &&
              card(
                "failure",
                "This could not be checked",
                h("p", sentence),
                quoted.length > 0 && h("pre", quoted.join("\n\n")),
              ),
            guide(data, tryExample),
          ],
    );
  }

  /** @param {boolean} settled */
  function drawResults(settled) {
    if (!data.results) {
      workbench?.destroy();
      repairs.list.remove();
      workbench = null;
      return;
    }
    workbench ??= mountWorkbench(results, host, { tools, task: repairs.status, actions: repairs.actions });
    if (!repairs.list.isConnected) results.querySelector(".gc-board")?.after(repairs.list);
    halt.hidden = !data.results.working;
    repairs.update(data.results);
    workbench.update(data.results.workbench);
    if (!unseen || !settled) return;
    unseen = false;
    results.scrollIntoView();
    results.focus({ preventScroll: true });
  }

  /** @param {ScriptPage} next */
  function update(next) {
    data = next;
    fill(notices, noticeList(data.notices));
    draft.update(data.draft, { name: data.name, text: data.ran, waiting: Boolean(data.results?.working) });
    const run = data.results?.workbench.run;
    const edited = Boolean(data.results?.workbench.chosen.length);
    const problem = data.refusal ?? (run?.verdict.kind === "problem" && !edited ? run.verdict.reason : null);
    drawSide(problem);
    if (!edited && marked !== `${data.serial} ${run?.id}`) {
      marked = `${data.serial} ${run?.id}`;
      const sites = problem
        ? siteIn(problem)
        : (run?.findings[0]?.sites ?? []).filter(({ file }) => file === data.name);
      draft.mark(data.name.endsWith(".ipynb") ? [] : sites); // A notebook's lines are counted by cell.
    }
    drawResults(!problem && run?.verdict.kind !== "waiting");
  }

  host.plotly();
  return {
    update,
    destroy() {
      draft.destroy();
      workbench?.destroy();
    },
  };
}
