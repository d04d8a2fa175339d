// The lecturer's view, made of the workbench's parts. All of its state is in the address.

import { createCurves } from "../workbench/curves.js";
import { button, fill, h } from "../workbench/dom.js";
import { createPictures } from "../workbench/pictures.js";
import { createSource } from "../workbench/source.js";
import { onKeys } from "../workbench/stepper.js";
import { createToggles } from "../workbench/toggles.js";
import { evidenceCard, verdictCard } from "../workbench/verdict.js";
import { noticeList } from "../workbench/workbench.js";
import { address, go, parameter, plotly, train } from "./host.js";

const PICTURES = { code: "Code", graph: "Graph", versions: "Versions", evidence: "Evidence", curves: "Curves" };
const ASK_AGAIN = 500;

const revealed = () => parameter("reveal").length > 0;
const picture = () => parameter("picture").find((name) => Object.hasOwn(PICTURES, name)) ?? (parameter("versus").length ? "code" : "graph");
const note = (changes) => history.replaceState(null, "", address(changes)); // The server need not hear of these.

/** One set of fixes, held in the parameter `name`. */
function createSide(name, change, reveal) {
  const source = createSource();
  const pictures = createPictures({ plotly }, source.point, (index) => name === "fix" && note({ step: [index + 1] }));
  const curves = createCurves({ plotly, train });
  const toggles = createToggles((ids) => change({ [name]: ids.length || name === "fix" ? ids : [""], reveal: [], step: [] }), "Fixes");
  const [summary, banner, evidence] = [h("summary"), h(".gc-banner", { "aria-live": "polite" }), h(".gc-panel.gc-proof")];
  const menu = h("details.gc-menu", { onkeydown: (event) => event.key === "Escape" && (menu.open = false) }, summary, toggles.element);
  const element = h("section.gc-side", { "aria-label": name === "fix" ? "First set of fixes" : "Second set of fixes" },
    menu, source.element, evidence, curves.element, pictures.element, banner);
  let drawn = "";

  function update(offered, { chosen, run, training }) {
    const labels = offered.filter(({ id }) => chosen.includes(id)).map(({ label }) => label);
    const open = revealed() || ["waiting", "problem"].includes(run.verdict.kind);
    toggles.update(offered, chosen);
    fill(summary, h("span.gc-muted", "Fixes: "), labels.join(" + ") || "none");
    curves.update(picture() === "curves" ? training : null);
    const nothing = picture() === "curves" ? "A script that raises has no curves." : "There is nothing to compare.";
    evidence.hidden = picture() === "curves" ? Boolean(training) : picture() !== "evidence";
    fill(evidence, !open ? h("p.gc-empty", "Reveal the verdict to see this.")
      : (picture() === "evidence" && evidenceCard(run, run.findings[0])) || h("p.gc-empty", nothing));
    if (drawn === (drawn = `${run.id} ${open}`)) return;

    const stops = run.pictures?.stops ?? [];
    const asked = name === "fix" ? Number(parameter("step")[0]) - 1 : NaN;
    const at = stops[asked] ? asked : open ? run.pictures?.opening : 0;
    const { kind, headline, reason } = run.verdict;
    fill(banner, open ? verdictCard({ kind, headline: headline || reason })
      : button(".gc-veil", { onclick: reveal }, "What will happen?", h("span.gc-muted", "Reveal the verdict (R)")));
    source.update(run.files, open ? run.findings[0]?.sites ?? [] : [], stops[at]);
    pictures.update(run, at);
  }

  return { element, update, stepper: pictures.stepper, menu, destroy: () => (curves.update(null), pictures.destroy(), element.remove()) };
}

export function mount(parent, rerun) {
  let view = null, timer = 0;
  const sides = [];
  const show = (changes) => (note(changes), update(view));
  const change = (changes) => (go(address(changes), { replace: true }), update(view));
  const reveal = () => show({ reveal: revealed() ? [] : [1], step: [] });
  const comparing = () => parameter("versus").length > 0;

  const choices = Object.entries(PICTURES).map(([id, label], i) =>
    button("", { value: id, title: `Key ${i + 1}`, onclick: () => show({ picture: [id] }) }, label));
  const compare = button("", { onclick: () => change({ versus: comparing() ? [] : [""], reveal: [] }) }, "Compare");
  const warm = button("", { title: "Run every set of fixes now, so that no click waits", onclick: () => change({ warm: [1] }) });
  const [title, exit, notices, stage] = [h("h1"), h("a.gc-button", "Exit"), h(".gc-notices"), h(".gc-sides")];
  const element = parent.appendChild(h(".gc.gc-present",
    h("header", title, h(".gc-tabs", { role: "group", "aria-label": "Picture" }, choices), compare, warm, exit), notices, stage));

  function update(next) {
    view = next;
    clearTimeout(timer);
    const names = comparing() ? ["fix", "versus"] : ["fix"];
    if (names.map(parameter).join(";") !== view.sides.map(({ asked }) => asked).join(";")) return; // An earlier answer.
    const { warmth } = view;
    title.textContent = view.title;
    exit.setAttribute("href", view.exit);
    warm.textContent = !warmth ? "Warm up" : warmth.done < warmth.total ? `Warming ${warmth.done}/${warmth.total}`
      : `${warmth.total - warmth.failed} of ${warmth.total} warm`;
    compare.setAttribute("aria-pressed", String(comparing()));
    for (const choice of choices) choice.setAttribute("aria-pressed", String(choice.value === picture()));
    Object.assign(element.dataset, { picture: picture(), sides: names.length });
    fill(notices, noticeList(view.notices));
    for (const side of sides.splice(names.length)) side.destroy();
    names.forEach((name, i) => {
      if (!sides[i]) stage.append((sides[i] = createSide(name, change, reveal)).element);
      sides[i].update(view.toggles, view.sides[i]);
    });
    if (view.waiting) timer = setTimeout(rerun, ASK_AGAIN);
  }

  const back = () => sides.forEach(({ stepper }) => stepper.by(-1));
  /** A clicker has two buttons, so one more press after the last event reveals the verdict. */
  const onward = () => (sides.every(({ stepper }) => stepper.atEnd()) ? revealed() || reveal() : sides.forEach(({ stepper }) => stepper.by(1)));
  const numbers = Object.fromEntries(choices.map((choice, i) => [i + 1, () => choice.click()]));
  document.body.classList.add("gc-presenting");
  const listening = new AbortController();
  const { signal } = listening;
  addEventListener("keydown", onKeys({ ArrowLeft: back, PageUp: back, ArrowRight: onward, PageDown: onward, r: reveal, R: reveal, ...numbers }), { signal, capture: true });
  addEventListener("click", ({ target }) => sides.forEach(({ menu }) => menu.contains(target) || (menu.open = false)), { signal });

  return {
    update,
    destroy() {
      document.body.classList.remove("gc-presenting");
      listening.abort();
      clearTimeout(timer);
      for (const side of sides) side.destroy();
    },
  };
}
