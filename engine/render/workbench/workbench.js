// The workbench draws a view that engine.render.view built. Its host supplies what differs between the app and a file:
// choose(ids) to change the toggles, plotly() to load that library, and train(offer, signal) to stream curves.
// It may add elements of its own: tools in the heading, a task above the verdict, actions in it, and a source panel.

import { createCurves } from "./curves.js";
import { afterPaint, button, fill, h, icon, rendered } from "./dom.js";
import { createPictures } from "./pictures.js";
import { createSource } from "./source.js";
import { onKeys } from "./stepper.js";
import { createToggles } from "./toggles.js";
import { evidenceCard, findingPanel, verdictCard } from "./verdict.js";

const SHORTEST_BOARD = 450;

export function noticeList(notices) {
  return notices.map((text) => h("p.gc-notice", { "data-tone": "cause" }, icon("alert"), h("span", text)));
}

export function mountWorkbench(root, host) {
  const source = host.source ?? createSource();
  const pictures = createPictures(host, source.point);
  const curves = createCurves(host);
  const toggles = createToggles((ids) => {
    toggles.update(view.toggles, ids);
    element.setAttribute("aria-busy", "true");
    curves.update(null);
    host.choose(ids);
  });
  const [head, notices, finding, rest] = [h(".gc-head"), h(".gc-notices"), h(".gc-slot"), h(".gc-rest")];
  const banner = h("section.gc-banner", { "aria-label": "Verdict", "aria-live": "polite" });
  const dialog = h("dialog.gc-dialog", { onclick: (event) => event.target === dialog && dialog.close() });
  const board = h(".gc-board", h(".gc-left", source.element, curves.element, finding), pictures.element);
  const element = h(".gc.gc-workbench", head, notices, toggles.element, host.task, banner, board, rest, dialog);
  let view = null, chosen = 0;
  const drawn = new Map();
  const changed = (part, value) => drawn.get(part) !== JSON.stringify(value) && drawn.set(part, JSON.stringify(value));

  function reader(classes, title, html) {
    const open = () => {
      dialog.setAttribute("aria-label", title);
      fill(dialog, h("article", h("header", h("h2", title), button("", { onclick: () => dialog.close() }, "Close")), rendered(".gc-prose", html)));
      dialog.showModal();
    };
    return html && button(classes, { onclick: open }, icon("book"), title);
  }

  const link = (classes, { label, href }) => h(`a.gc-button${classes}`, { href }, label);

  function drawHead({ chapter, title, summary, story, links }) {
    head.hidden = !title;
    fill(head, title && [chapter && h("span.gc-chapter", chapter), h("h1", title), h("p", { title: summary }, summary),
      reader("", "The story", story), links.map((each) => link("", each)), host.tools]);
  }

  function drawFinding(index, place) {
    const { run } = view;
    const focused = finding.contains(document.activeElement);
    const one = run.findings[(chosen = index)];
    const solved = run.verdict.kind === "correct";
    fill(banner,
      verdictCard({ ...run.verdict, tensor: run.findings[0]?.tensor }, h(".gc-actions",
        solved && reader(".gc-primary", "Why it works", view.heading.explanation), host.actions,
        solved && view.heading.onward && link("", view.heading.onward))),
      evidenceCard(run, one));
    fill(finding, one && findingPanel(run, chosen, (i) => drawFinding(i)));
    if (focused) finding.querySelector("[aria-pressed=true]")?.focus();
    sizeBoard();
    source.update(run.files, one?.sites ?? [], place);
  }

  function drawRest({ unchecked, output }) {
    fill(rest,
      unchecked.length > 0 && h("section.gc-unchecked", h("h2.gc-caption", "Not checked"), h("ul", unchecked.map((text) => h("li", text)))),
      output && h("details.gc-output", { open: view.run.verdict.kind === "problem" }, h("summary", "What the script printed"), h("pre", { tabindex: 0 }, output)));
  }

  /** The board takes what is left of the first screen, or a screen of its own if it starts far down the page. */
  function sizeBoard() {
    let top = board.getBoundingClientRect().top;
    for (let above = board.parentElement; above; above = above.parentElement) top += above.scrollTop;
    const left = innerHeight - (top > innerHeight * 0.55 ? board.offsetTop + 50 : top) - 10;
    board.style.setProperty("--height", `${Math.max(SHORTEST_BOARD, Math.floor(left))}px`);
  }

  function update(next) {
    view = next;
    const { run } = view;
    const retitled = changed("head", view.heading);
    if (retitled) drawHead(view.heading);
    if (changed("notices", view.notices)) fill(notices, noticeList(view.notices));
    toggles.update(view.toggles, view.chosen);
    element.dataset.fixes = view.chosen.join(" ");
    element.setAttribute("aria-busy", String(run.verdict.kind === "waiting"));
    curves.element.hidden = !view.training;
    if (!view.training) curves.update(null);
    // The verdict is on screen before any slower drawing starts: first the curves, then the pictures.
    afterPaint().then(() => view === next && element.isConnected && curves.update(view.training, run.opening));
    if (changed("run", run.id)) {
      drawFinding(0, run.pictures?.stops[run.pictures.opening]);
      drawRest(run);
      pictures.update(run);
    } else if (retitled) drawFinding(chosen); // The explanation is offered in the verdict.
    sizeBoard();
  }

  const listening = new AbortController();
  const { signal } = listening;
  addEventListener("resize", sizeBoard, { signal });
  addEventListener("keydown", onKeys({ ArrowLeft: () => pictures.stepper.by(-1), ArrowRight: () => pictures.stepper.by(1) }), { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => (pictures.redraw(), curves.redraw()), { signal });
  root.append(element);

  return {
    update,
    destroy() {
      listening.abort();
      curves.update(null);
      pictures.destroy();
      element.remove();
    },
  };
}
