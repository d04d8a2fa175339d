import { mountGraph } from "../pictures/assets/graph.js";
import { mountTimeline } from "../pictures/assets/timeline.js";
import { afterPaint, fill, h } from "./dom.js";
import { createStepper } from "./stepper.js";

/** The graph, the stepper and the timeline, kept on the same event. `point({file, line})` moves the source. */
export function createPictures(host, point, onStep = () => {}) {
  const graph = h("section.gc-graph", { "aria-label": "Autograd graph" });
  const timeline = h("section.gc-timeline", { "aria-label": "Version counters" });
  let mounted = [], at = 0, shown = null;
  const stepper = createStepper((index, stop) => {
    at = index;
    point(stop.line ? stop : null);
    for (const picture of mounted) picture.show(index);
    onStep(index);
  });
  const element = h(".gc-panel.gc-pictures", graph, stepper.element, timeline);

  function destroy() {
    for (const picture of mounted.splice(0)) picture.destroy();
    shown = null;
  }

  function add(picture) {
    mounted.push(picture);
    if (at !== shown.pictures.opening) picture.show(at);
  }

  async function update(run, opening = run.pictures?.opening ?? 0) {
    const { pictures } = (shown = run);
    stepper.update(pictures?.stops ?? [], (at = opening));
    await afterPaint();
    if (shown !== run) return;
    destroy();
    shown = run;
    timeline.hidden = !pictures;
    fill(timeline, !window.Plotly && h("p.gc-empty", "Drawing the version counters…"));
    fill(graph, !pictures && h("p.gc-empty", run.verdict.kind === "waiting"
      ? "The autograd graph and the version counters will be drawn here." : "There is no graph to draw yet."));
    if (!pictures) return;
    add(mountGraph(graph.appendChild(h(".gc-mount")), pictures, { onLine: (file, line) => point({ file, line }) }));
    await afterPaint();
    const Plotly = await host.plotly();
    if (shown === run) add(mountTimeline(fill(timeline).appendChild(h(".gc-mount")), pictures, Plotly, { onStop: stepper.go }));
  }

  return { element, stepper, update, destroy, redraw: () => mounted.forEach((picture) => picture.resize()) };
}
