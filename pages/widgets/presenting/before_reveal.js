// A run's pictures while its verdict is hidden: what has happened so far, and nothing about how it ends.

const TELLING = ["carrier", "cause", "failure"];
const PLAIN_READING = { stale: "intact", overwritten: "intact", freed: "spent" };
const ink = (name) => `var(--gc-${name})`;
const OUTCOMES = ["ok", "failure", "carrier"].map(ink);

/** A stop whose caption explains the fault quotes its line instead. */
function plainStop(stop, files) {
  if (!TELLING.includes(stop.role)) return { ...stop, role: "" };
  const code = files.find(({ name }) => name === stop.file)?.text.split("\n")[stop.line - 1]?.trim();
  return { ...stop, role: "", caption: code ? `Line ${stop.line}: ${code}` : "" };
}

/** A blank badge keeps its box where it will be once revealed. */
function plainLevel({ boxes, edges, ...level }) {
  const plainTag = (tag) => ({ ...tag, readings: tag.readings.map(([stop, text, state]) => [stop, text, PLAIN_READING[state] ?? state]) });
  return {
    ...level,
    boxes: boxes.map((box) => ({ ...box, role: "", badge: box.badge && " ", tags: box.tags?.map(plainTag) })),
    edges: edges.map((edge) => ({ ...edge, failing: false, cut: edge.cut?.role === "cause" ? { ...edge.cut, role: "" } : edge.cut })),
  };
}

/** The run with no marks in its graph or stops, and with no timeline: that comes from `timelineSoFar`. */
export function veiled(run) {
  if (!run.pictures) return run;
  const { stops, graphs, timeline } = run.pictures;
  return {
    ...run,
    pictures: {
      ...run.pictures,
      stops: stops.map((stop) => plainStop(stop, run.files)),
      graphs: { ...graphs, levels: graphs.levels.map(plainLevel), cause: null, failure: null },
      timeline: { ...timeline, figure: null, note: "" },
    },
  };
}

/** The saves and writes up to stop `at`, without whether each saved tensor is still good when it is needed. */
export function timelineSoFar(run, at) {
  const { timeline } = run.pictures;
  const pictures = { ...veiled(run).pictures, timeline, opening: at };
  if (!timeline.figure) return pictures;
  const { data: [marks], layout } = timeline.figure;
  const now = timeline.positions[at];
  const told = (x, colour) => x <= now && !OUTCOMES.includes(colour);
  const plain = (colour) => (colour === ink("cause") ? ink("muted") : OUTCOMES.includes(colour) ? ink("origin") : colour);
  const kept = (values) => values.filter((_, i) => told(marks.x[i], marks.marker.color[i]));
  const passed = (values) => values.filter((_, i) => layout.xaxis.tickvals[i] <= now);
  const figure = {
    data: [{
      type: marks.type, mode: marks.mode, cliponaxis: false, hoverinfo: "skip", x: kept(marks.x), y: kept(marks.y),
      marker: { ...marks.marker, symbol: kept(marks.marker.symbol), color: kept(marks.marker.color).map(plain), size: 11 },
    }],
    layout: {
      ...layout,
      xaxis: { ...layout.xaxis, tickvals: passed(layout.xaxis.tickvals), ticktext: passed(layout.xaxis.ticktext).map((text) => text.replace(/^error/, "write")) },
      annotations: layout.annotations.filter(({ x, font }) => told(x, font.color))
        .map((label) => ({ ...label, text: label.text.replace(/<\/?b>/g, ""), font: { color: plain(label.font.color) } })),
      shapes: layout.shapes.filter(({ x0 }) => x0 <= now).map((shape) => (shape.line.color === ink("border") ? shape
        : { ...shape, x1: Math.min(shape.x1, now), line: { ...shape.line, color: plain(shape.line.color) } })),
    },
  };
  return { ...pictures, timeline: { ...timeline, figure, legend: ["saved", "bump"], others: [] } };
}
