// One set of fixes in the lecturer's view: its menu, its pictures and its verdict.

import { mountTimeline } from "../../../engine/render/pictures/assets/timeline.js";
import { createCurves } from "../../../engine/render/workbench/curves.js";
import { button, fill, h } from "../../../engine/render/workbench/dom.js";
import { createPictures } from "../../../engine/render/workbench/pictures.js";
import { createSource } from "../../../engine/render/workbench/source.js";
import { createToggles } from "../../../engine/render/workbench/toggles.js";
import { evidenceCard, verdictCard } from "../../../engine/render/workbench/verdict.js";
import { redraw } from "../common/controls.js";
import { timelineSoFar, veiled } from "./before_reveal.js";

/** @import { RunView, Stop, Toggle } from "../../../engine/render/payloads.js" */
/** @import { Host } from "../../../engine/render/workbench/host.js" */
/** @import { Side } from "../payloads.js" */

/**
 * `key` opens its menu.
 * @param {Host} host
 * @param {{label: string, key: string, choose(ids: string[]): void, stepped(index: number): void, reveal(): void}} options
 */
export function createSide(host, { label, key, choose, stepped, reveal }) {
  const source = createSource();
  const pictures = createPictures(host, source.point, (index) => {
    at = index;
    stepped(index);
    drawSoFar();
  });
  const curves = createCurves(host);
  const toggles = createToggles(choose, "Fixes");
  const [summary, banner, evidence] = [
    h("summary"),
    h(".gc-banner", { "aria-live": "polite" }),
    h(".gc-panel.gc-proof"),
  ];
  const menu = h("details.gc-menu", summary, toggles.element);
  const soFar = h(".gc-mount");
  pictures.element.append(h("section.gc-timeline.gc-so-far", { "aria-label": "Version counters so far" }, soFar));
  const element = h(
    "section.gc-side",
    { "aria-label": label },
    menu,
    source.element,
    evidence,
    curves.element,
    pictures.element,
    banner,
  );
  let [drawn, at] = ["", 0];
  let stops = /** @type {Stop[]} */ ([]);
  let hidden = /** @type {RunView | null} */ (null);
  let timeline = /** @type {ReturnType<typeof mountTimeline> | null} */ (null);

  async function drawSoFar() {
    const Plotly = hidden && (await host.plotly());
    timeline?.destroy();
    const shown = hidden && timelineSoFar(hidden, at);
    timeline = Plotly && shown && mountTimeline(soFar, shown, Plotly, { onStop: pictures.stepper.go });
  }

  /**
   * `step` counts from 0. If the run has no such event, it opens at its first, or once revealed at its outcome.
   * @type {(offered: Toggle[], side: Side, state: {picture: string, revealed: boolean, step: number}) => void}
   */
  function update(offered, { chosen, run, training }, { picture, revealed, step }) {
    const labels = offered.filter(({ id }) => chosen.includes(id)).map((toggle) => toggle.label);
    const open = revealed || ["waiting", "problem"].includes(run.verdict.kind);
    toggles.update(offered, chosen);
    summary.title = labels.join(" + ") || "none";
    redraw(summary, labels, () => [h("span.gc-muted", `Fixes (${key}): `), summary.title]);
    const trains = open && picture === "curves" && training;
    curves.update(trains || null);
    evidence.hidden = Boolean(trains) || !["curves", "evidence"].includes(picture);
    const nothing = picture === "curves" ? "A script that raises has no curves." : "There is nothing to compare.";
    fill(
      evidence,
      !open
        ? h("p.gc-empty", "Reveal the verdict to see this.")
        : (picture === "evidence" && evidenceCard(run, run.findings[0])) ||
            h("p.gc-empty", run.verdict.kind === "waiting" ? "Running…" : nothing),
    );

    stops = run.pictures?.stops ?? [];
    const wanted = stops[step] ? step : open ? (run.pictures?.opening ?? 0) : 0;
    if (drawn === `${run.id} ${open}`) return pictures.stepper.go(wanted);
    [drawn, at, hidden] = [`${run.id} ${open}`, wanted, open ? null : run];
    element.classList.toggle("gc-unrevealed", !open);
    const { kind, headline, reason } = run.verdict;
    fill(
      banner,
      open
        ? verdictCard({ kind, headline: headline || reason })
        : button(".gc-reveal", { onclick: reveal }, "What will happen?", h("span.gc-muted", "Reveal the verdict (R)")),
    );
    source.update(run.files, open ? (run.findings[0]?.sites ?? []) : [], stops[at]);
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

  return {
    element,
    menu,
    summary,
    stepper: pictures.stepper,
    at: () => at,
    last: () => stops.length - 1,
    update,
    destroy,
  };
}
