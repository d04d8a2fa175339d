// One set of fixes in the lecturer's view: its menu, its pictures and its verdict.

import { mountTimeline } from "../../../engine/render/pictures/assets/timeline.js";
import { createCurves } from "../../../engine/render/workbench/curves.js";
import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { createPictures } from "../../../engine/render/workbench/pictures.js";
import { createSource } from "../../../engine/render/workbench/source.js";
import { createToggles } from "../../../engine/render/workbench/toggles.js";
import { evidenceCard, verdictCard } from "../../../engine/render/workbench/verdict.js";
import { plotly, train } from "../server/host.js";
import { timelineSoFar, veiled } from "./before_reveal.js";

/** `key` opens its menu. It reports to `choose(ids)`, `stepped(index)` and `reveal()`. */
export function createSide({ label, key, choose, stepped, reveal }) {
  const source = createSource();
  const pictures = createPictures({ plotly }, source.point, (index) => {
    at = index;
    stepped(index);
    drawSoFar();
  });
  const curves = createCurves({ plotly, train });
  const toggles = createToggles(choose, "Fixes");
  const [summary, banner, evidence] = [h("summary"), h(".gc-banner", { "aria-live": "polite" }), h(".gc-panel.gc-proof")];
  const menu = h("details.gc-menu", summary, toggles.element);
  const soFar = h(".gc-mount");
  pictures.element.append(h("section.gc-timeline.gc-so-far", { "aria-label": "Version counters so far" }, soFar));
  const element = h("section.gc-side", { "aria-label": label }, menu, source.element, evidence, curves.element, pictures.element, banner);
  let drawn = "", stops = [], at = 0, hidden = null, timeline = null;

  async function drawSoFar() {
    const Plotly = hidden && await plotly();
    timeline?.destroy();
    timeline = Plotly && hidden?.pictures && mountTimeline(soFar, timelineSoFar(hidden, at), Plotly, { onStop: pictures.stepper.go });
  }

  /** `step` counts from 0. If the run has no such event, it opens at its first, or once revealed at its outcome. */
  function update(offered, { chosen, run, training }, { picture, revealed, step }) {
    const labels = offered.filter(({ id }) => chosen.includes(id)).map((toggle) => toggle.label);
    const open = revealed || ["waiting", "problem"].includes(run.verdict.kind);
    toggles.update(offered, chosen);
    fill(summary, h("span.gc-muted", `Fixes (${key}): `), (summary.title = labels.join(" + ") || "none"));
    const trains = open && picture === "curves" && training;
    curves.update(trains || null);
    evidence.hidden = Boolean(trains) || !["curves", "evidence"].includes(picture);
    const nothing = picture === "curves" ? "A script that raises has no curves." : "There is nothing to compare.";
    fill(evidence, !open ? h("p.gc-empty", "Reveal the verdict to see this.")
      : (picture === "evidence" && evidenceCard(run, run.findings[0])) || h("p.gc-empty", run.verdict.kind === "waiting" ? "Running…" : nothing));

    stops = run.pictures?.stops ?? [];
    const wanted = stops[step] ? step : open ? run.pictures?.opening ?? 0 : 0;
    if (drawn === (drawn = `${run.id} ${open}`)) return pictures.stepper.go(wanted);
    [at, hidden] = [wanted, open ? null : run];
    element.classList.toggle("gc-unrevealed", !open);
    const { kind, headline, reason } = run.verdict;
    fill(banner, open ? verdictCard({ kind, headline: headline || reason })
      : button(".gc-reveal", { onclick: reveal }, "What will happen?", h("span.gc-muted", "Reveal the verdict (R)")));
    source.update(run.files, open ? run.findings[0]?.sites ?? [] : [], stops[at]);
    source.point(stops[at]?.line ? stops[at] : null);
    pictures.update(open ? run : veiled(run), at);
    drawSoFar();
  }

  function destroy() {
    hidden = null;
    drawSoFar();
    curves.update(null);
    pictures.destroy();
    element.remove();
  }

  return { element, menu, stepper: pictures.stepper, at: () => at, last: () => stops.length - 1, update, destroy };
}
