"""Places boxes with Graphviz, in this process. The DOT holds only sizes and numbers, never the user's text."""

import threading
from functools import lru_cache

import graphviz
import pygraphviz

from .edge_marks import place_cuts
from .folding import ROW_GAP
from .records import Box, Edge, Graph

_POINTS = 72  # To the inch. One point is drawn as one pixel.
_GRAPHVIZ = threading.Lock()  # It keeps global state.
_NODES = {"shape": "box", "fixedsize": "true", "label": ""}


def to_dot(boxes: list[Box], edges: list[Edge], columns: list[int], gap: int) -> str:
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "ranksep": _inches(gap), "nodesep": _inches(ROW_GAP), "nslimit": "20"},
        node_attr=_NODES,
        edge_attr={"dir": "none"},
    )
    for index, box in enumerate(boxes):
        dot.node(str(index), width=_inches(box.width), height=_inches(box.height))
    with dot.subgraph(graph_attr={"rank": "same"}) as losses:
        for index, column in enumerate(columns):
            if column == 0:
                losses.node(str(index))
    for index, edge in enumerate(edges):
        span = str(abs(columns[edge.source] - columns[edge.target]))
        _add_edge(dot, index, edge, minlen=span, weight="8" if edge.failing and not edge.loop else "1")
    return str(dot.source)


def _add_edge(dot: graphviz.Digraph, index: int, edge: Edge, **attributes: str) -> None:
    """A loop is laid out from left to right too. The plain format has no ids for edges, so the colour is one."""
    ends = (edge.target, edge.source) if edge.loop else (edge.source, edge.target)
    if edge.source == edge.target:
        attributes |= {"tailport": "nw", "headport": "ne"}
    dot.edge(*map(str, ends), color=f"#{index:06}", **attributes)


def lay_out(boxes: list[Box], edges: list[Edge], columns: list[int], gap: int) -> Graph:
    """Fills in the position of each box and the path of each edge."""
    return _read(_plain(to_dot(boxes, edges, columns, gap), "dot"), boxes, edges)


def route(boxes: list[Box], edges: list[Edge], width: int, height: int) -> Graph:
    """Fills in the path of each edge, between boxes that have their places in a picture of at least this size."""
    dot = graphviz.Digraph(graph_attr={"splines": "true", "esep": "+3"}, node_attr=_NODES, edge_attr={"dir": "none"})
    for index, box in enumerate(boxes):
        centre = f"{box.x + box.width // 2},{-box.y - box.height // 2}"
        dot.node(str(index), width=_inches(box.width), height=_inches(box.height), pos=centre)
    for index, edge in enumerate(edges):
        twin = any({other.source, other.target} == {edge.source, edge.target} for other in edges[:index])
        _add_edge(dot, index, edge, **({"tailport": "n", "headport": "n"} if twin else {}))  # Or they would overlap.
    graph = _read(_plain(str(dot.source), "nop"), boxes, edges, (boxes[0].x, boxes[0].y))
    graph.width, graph.height = max(graph.width, width), max(graph.height, height)
    return graph


def close_gaps(graph: Graph, height: int) -> Graph:
    """Moves boxes up towards this height, for a graph that cannot be folded further. Its edges bend more."""
    moved: list[Box] = []
    for box in sorted(graph.boxes, key=lambda box: box.y):
        above = (other for other in moved if -box.width < box.x - other.x < other.width)
        box.y = max([box.y * height // graph.height, *(other.y + other.height + ROW_GAP for other in above)])
        moved.append(box)
    return route(graph.boxes, graph.edges, graph.width, 0)


def _read(plain: str, boxes: list[Box], edges: list[Edge], first: tuple[int, int] = (0, 0)) -> Graph:
    """Graphviz moves its drawing to the corner. It is moved back until the first box is at `first`."""
    (_, _, width, height), *rows = (row.split() for row in plain.splitlines())
    centres = {int(fields[0]): fields[1:3] for kind, *fields in rows if kind == "node"}
    left = max(first[0] + boxes[0].width // 2 - _pixels(centres[0][0]), 0)
    top = max(first[1] + boxes[0].height // 2 + _pixels(centres[0][1]), _pixels(height))
    for index, (x, y) in centres.items():
        box = boxes[index]
        box.x, box.y = left + _pixels(x) - box.width // 2, top - _pixels(y) - box.height // 2
    curves = {}
    for kind, *fields in rows:
        if kind == "edge":
            index, numbers = int(fields[-1][1:]), fields[3:-2]
            curves[index] = [
                (left + _pixels(x), top - _pixels(y)) for x, y in zip(numbers[::2], numbers[1::2], strict=True)
            ]
            start, *rest = (f"{x},{y}" for x, y in curves[index])
            edges[index].path = f"M{start}C{' '.join(rest)}"
    place_cuts(boxes, [(cut, curve) for index, curve in curves.items() if (cut := edges[index].cut)], top)
    return Graph(boxes, edges, left + _pixels(width), top)


@lru_cache(maxsize=512)  # A room's answers to one exercise mostly have the same few graphs.
def _plain(source: str, program: str) -> str:
    with _GRAPHVIZ:
        graph = pygraphviz.AGraph(string=source)
        try:
            return str(graph.draw(format="plain", prog=program).decode())
        finally:
            graph.close()


def _inches(pixels: int) -> str:
    return f"{pixels / _POINTS:.3f}"


def _pixels(inches: str) -> int:
    return round(float(inches) * _POINTS)
