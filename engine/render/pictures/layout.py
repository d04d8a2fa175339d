"""Places boxes with Graphviz, in this process. The DOT holds only sizes and numbers, never the user's text."""

import threading
from functools import lru_cache

import graphviz
import pygraphviz

from .folding import ROW_GAP
from .records import Box, Edge, Graph

_POINTS = 72  # To the inch. One point is drawn as one pixel.
_GRAPHVIZ = threading.Lock()  # It keeps global state.


def to_dot(boxes: list[Box], edges: list[Edge], columns: list[int], gap: int) -> str:
    dot = graphviz.Digraph(
        graph_attr={"rankdir": "LR", "ranksep": _inches(gap), "nodesep": _inches(ROW_GAP), "nslimit": "20"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"dir": "none"},
    )
    for index, box in enumerate(boxes):
        dot.node(str(index), width=_inches(box.width), height=_inches(box.height))
    with dot.subgraph(graph_attr={"rank": "same"}) as losses:
        for index, column in enumerate(columns):
            if column == 0:
                losses.node(str(index))
    for edge in edges:
        span = str(abs(columns[edge.source] - columns[edge.target]))
        if edge.loop:
            dot.edge(str(edge.target), str(edge.source), minlen=span, style="dashed")
        else:
            dot.edge(str(edge.source), str(edge.target), minlen=span, weight="8" if edge.failing else "1")
    return str(dot.source)


def lay_out(boxes: list[Box], edges: list[Edge], columns: list[int], gap: int) -> Graph:
    """Fills in the position of each box and the path of each edge."""
    plain = _plain(to_dot(boxes, edges, columns, gap))
    (_, _, width, height), *rows = (row.split() for row in plain.splitlines())
    top = _pixels(height)
    by_ends = {
        (edge.target, edge.source, True) if edge.loop else (edge.source, edge.target, False): edge for edge in edges
    }
    for kind, *fields in rows:
        if kind == "node":
            box = boxes[int(fields[0])]
            box.x, box.y = _pixels(fields[1]) - box.width // 2, top - _pixels(fields[2]) - box.height // 2
        elif kind == "edge":
            numbers = fields[3:-2]
            points = [f"{_pixels(x)},{top - _pixels(y)}" for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
            by_ends[
                int(fields[0]), int(fields[1]), fields[-2] == "dashed"
            ].path = f"M{points[0]}C{' '.join(points[1:])}"
    return Graph(boxes, edges, _pixels(width), top)


@lru_cache(maxsize=512)  # A room's answers to one exercise mostly have the same few graphs.
def _plain(source: str) -> str:
    with _GRAPHVIZ:
        graph = pygraphviz.AGraph(string=source)
        try:
            return str(graph.draw(format="plain", prog="dot").decode())
        finally:
            graph.close()


def _inches(pixels: int) -> str:
    return f"{pixels / _POINTS:.3f}"


def _pixels(inches: str) -> int:
    return round(float(inches) * _POINTS)
