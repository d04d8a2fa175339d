// Gradients on the graph, at the stops of a backward pass. A loss has a colour, and also a letter.

import { svg } from "../../workbench/dom.js";
import { arrowhead, pointsOf, shortened } from "./arrows.js";
import { key } from "./frame.js";

/** @import { Box, BoxFlow, Edge, EdgeFlow, Graph, Pictures } from "../../payloads.js" */
/** @import { Piece } from "./shapes.js" */

const COLOURS = 4;
const STRIPE = 5;
const MOST_MARKS = 4;
const SECONDS = 0.7; // For the gradient to cross the graph.

/**
 * What has arrived by this stop, in the pass that it belongs to.
 * @template {BoxFlow | EdgeFlow} T
 * @param {T[] | undefined} flows
 * @param {Pictures} pictures
 * @param {number} stop
 */
export function flowAt(flows, pictures, stop) {
  const first = pictures.stops[stop]?.flow_from ?? Number.POSITIVE_INFINITY;
  return flows?.findLast(([from]) => first <= from && from <= stop);
}

/**
 * Whether this stop shows a whole pass, and not one of its nodes.
 * @type {(pictures: Pictures, stop: number) => boolean}
 */
export const endsPass = ({ stops }, stop) =>
  typeof stops[stop]?.flow_from === "number" && stops[stop + 1]?.flow_from !== stops[stop].flow_from;

const colour = (/** @type {number} */ loss) => `pic-loss-${loss % COLOURS}`;
const letter = (/** @type {number} */ loss) => String.fromCharCode(65 + (loss % 26));

/** @type {(loss: number, x: number, y: number) => SVGElement} */
const mark = (loss, x, y) =>
  svg(
    "g",
    { class: `pic-mark ${colour(loss)}`, transform: `translate(${x},${y})` },
    svg("circle", { r: 7 }),
    svg("text", { y: 4 }, letter(loss)),
  );

/**
 * Fades in when the gradient gets there. A pass that is followed node by node needs no delay.
 * @type {(node: SVGElement, x: number, flow: BoxFlow | EdgeFlow, level: Graph, pictures: Pictures, stop: number) => void}
 */
function arrive(node, x, [from], level, pictures, stop) {
  const whole = pictures.stops[stop].flow_from === stop && endsPass(pictures, stop);
  node.classList.toggle("pic-arriving", from === stop);
  node.style.setProperty("--delay", `${whole ? (SECONDS * (1 - x / level.width)).toFixed(2) : 0}s`);
}

/**
 * A box's gradient, written at `x` and `y`, and the letters of the losses that it came from.
 * @type {(box: Box, level: Graph, pictures: Pictures, at: {x: number, y: number, top: number}) => Piece}
 */
export function drawBoxFlow(box, level, pictures, { x, y, top }) {
  const node = svg("g");
  /** @param {number} stop */
  function show(stop) {
    const flow = flowAt(box.flows, pictures, stop);
    node.replaceChildren();
    if (!flow) return;
    const [, text, state, losses] = flow;
    const marked = (pictures.graphs.losses?.length ?? 0) > 1 ? losses.slice(0, MOST_MARKS) : [];
    const right = (box.width ?? 0) - (box.shape === "operation" ? 4 : 12);
    const drawn = svg(
      "g",
      svg("text", { class: `pic-gradient pic-flow-${state}`, x, y }, text),
      marked.map((loss, at) => mark(loss, right - 14 * (marked.length - 1 - at), box.badge ? -4 : top - 2)),
    );
    arrive(drawn, (box.x ?? 0) + (box.width ?? 0), flow, level, pictures, stop);
    node.append(drawn);
  }
  return { node, show };
}

/**
 * Where several losses share a line, each has its stripes.
 * @type {(d: string, losses: (number | null)[], width: number) => SVGElement[]}
 */
const strands = (d, losses, width) =>
  losses.map((loss, at) => {
    const line = { d, "stroke-width": width, class: `pic-strand ${loss === null ? "" : colour(loss)}` };
    if (losses.length < 2) return svg("path", line);
    const dashes = `${STRIPE} ${(STRIPE + 1) * losses.length - STRIPE}`;
    return svg("path", { ...line, "stroke-dasharray": dashes, "stroke-dashoffset": -(STRIPE + 1) * at });
  });

/**
 * An edge's gradient: its line, which goes under the boxes, and its number, which goes over them.
 * @type {(edge: Edge, level: Graph, pictures: Pictures) => [Piece, Piece]}
 */
export function drawEdgeFlow(edge, level, pictures) {
  const points = pointsOf(edge);
  /** @type {(draw: (flow: EdgeFlow, stop: number) => SVGElement | null | undefined) => Piece} */
  function piece(draw) {
    const node = svg("g");
    /** @param {number} stop */
    function show(stop) {
      const flow = flowAt(edge.flows, pictures, stop);
      const drawn = flow && draw(flow, stop);
      if (drawn) arrive(drawn, points[points.length - 1][0], flow, level, pictures, stop);
      node.replaceChildren(...(drawn ? [drawn] : []));
    }
    return { node, show };
  }
  const line = piece(([, text, state, losses, width], stop) => {
    const failing = edge.failing && stop >= (pictures.graphs.failure ?? 0);
    const own = state === "finite" && !failing;
    const names = losses.map((loss) => pictures.graphs.losses?.[loss]).join(" and ");
    const size = 0.9 + width / 8;
    const d = shortened(points, 6 * size);
    return svg(
      "g",
      { class: `pic-flow ${own && losses.length ? colour(losses[0]) : `pic-flow-${failing ? "failing" : state}`}` },
      svg("title", `Gradient${names && ` from ${names}`}: ${text}`),
      strands(d, own && losses.length ? losses : [null], width),
      arrowhead(points[0], points[2], "pic-flow-head", size),
    );
  });
  return [line, piece(([, text, , , , at]) => at && svg("text.pic-amount", { x: at[0], y: at[1] + 3.5 }, text))];
}

/**
 * The keys for the gradients that are drawn at this stop.
 * @type {(level: Graph, pictures: Pictures, stop: number) => HTMLElement[]}
 */
export function flowLegend(level, pictures, stop) {
  const [boxes, edges] = [
    level.boxes.flatMap((box) => [flowAt(box.flows, pictures, stop)]).filter((flow) => flow !== undefined),
    level.edges.flatMap((edge) => [flowAt(edge.flows, pictures, stop)]).filter((flow) => flow !== undefined),
  ];
  if (!boxes.length) return [];
  const names = pictures.graphs.losses ?? [];
  const shown = [...new Set(boxes.flatMap((flow) => flow[3]))].sort((a, b) => a - b);
  /** @type {(className: string, losses: (number | null)[], width?: number) => SVGElement} */
  const wire = (className, losses, width = 3) => svg("g", { class: className }, strands("M0,6H20", losses, width));
  const both = edges.find((flow) => flow[3].length > 1 && flow[2] === "finite");
  const measure = boxes.some((flow) => flow[1].includes("‖")) ? "gradient, ‖norm‖" : "gradient";
  return [
    key(measure, wire("", [shown[0] ?? 0])),
    ...(names.length > 1 ? shown.slice(0, MOST_MARKS).map((loss) => key(names[loss], mark(loss, 11, 6))) : []),
    both && key("their sum", wire("", both[3], 4)),
    edges.some((flow) => flow[2] === "zero") && key("all 0", wire("pic-flow-zero", [null], 1.5)),
    edges.some((flow) => flow[2] === "not-finite") && key("NaN or inf", wire("pic-flow-not-finite", [null])),
  ].filter((one) => one instanceof HTMLElement);
}
