"""The autograd graph at up to three levels of detail. The first fits a panel without zooming."""

from functools import cache
from itertools import pairwise

import msgspec

from ...words import counted
from .boxes import contents, describe
from .folding import COLUMN_GAP, Folder, Group, by_structure, in_chunks
from .layout import lay_out
from .parts import split
from .records import Box, Edge, Graph, Graphs
from .stops import Stops
from .story import Story

WIDTH, HEIGHT = 780, 290  # Of the overview, in pixels.
MAX_BOXES = 25
MAX_UNFOLDED = 60
_MAX_EDGES = 100  # More are slow to lay out, and a thicket to read.
_LAYOUT_TRIES = 4
_WIDEST_GAP = 44


def draw_graphs(story: Story, stops: Stops) -> Graphs:
    scene = story.scene
    if not scene.nodes:
        return Graphs([], "There is no graph to draw: " + _why_empty(story))
    drawing = _Drawing(story, stops)
    foldings = list(by_structure(drawing.parts))
    levels = [drawing.overview(foldings)]
    for most in (MAX_BOXES, MAX_UNFOLDED):
        groups = next((f for f in foldings if len(f) <= most), None) or in_chunks(drawing.parts, foldings[-1], most)
        adds_enough = len(groups) > len(levels[-1].boxes) * (1 if most == MAX_UNFOLDED else 1.4)
        if adds_enough and len(drawing.folder.shape(groups).edges) <= _MAX_EDGES:
            levels.append(drawing.graph(groups, roomy=True))
    note = counted(len(scene.nodes), "node")
    if scene.omitted_nodes:
        note += f", {scene.omitted_nodes:,} more left out"
    cause = stops.of_event(story.cause.time) if story.cause else None
    path = "failing path" if story.failed else "path to the fault" if story.holder is None else "kept alive"
    return Graphs(levels, note, cause, stops.failure if story.holder is None else stops.opening, path)


def _why_empty(story: Story) -> str:
    if story.passes:
        label = next(reversed(story.passes.values())).label
        return f"nothing connects {label} to a tensor that requires a gradient."
    if story.failed:
        return "the tensor that raised the error has no operations recorded behind it."
    return "no backward pass was recorded."


class _Drawing:
    def __init__(self, story: Story, stops: Stops) -> None:
        self.parts, owners = split(story, stops)
        self.path = {(owners[b], owners[a]) for a, b in pairwise(story.focus.path)} if story.focus else set()
        self.story, self.stops = story, stops
        self.box = cache(self._box)
        self.folder = Folder(self.parts, self._size)

    def _box(self, group: Group, roomy: bool) -> Box:
        return describe(self.story, self.stops, [self.parts[index] for index in group], roomy)

    def _size(self, group: Group) -> tuple[int, int]:
        box = self.box(group, False)
        return box.width, box.height

    def overview(self, foldings: list[list[Group]]) -> Graph:
        """The finest folding by structure that fits, or else the coarsest, folded further."""
        for groups in foldings:
            if len(groups) <= MAX_BOXES:
                width, heights = self.folder.extent(groups, self.folder.shape(groups))
                if width <= WIDTH and max(heights) <= HEIGHT:
                    for roomy in (True, False) if len(self.parts) <= MAX_BOXES else (False,):
                        graph = self.graph(groups, roomy)
                        if graph.width <= WIDTH and graph.height <= HEIGHT:
                            return graph
        groups, height = in_chunks(self.parts, foldings[-1], 2 * MAX_BOXES), HEIGHT
        for _ in range(_LAYOUT_TRIES):
            groups = self.folder.fit(groups, WIDTH, height, MAX_BOXES)
            graph = self.graph(groups, roomy=False)
            if graph.height <= HEIGHT:
                break
            # Graphviz leaves gaps in a column to keep edges straight, so ask for a shorter one.
            height = max(self.folder.extent(groups, self.folder.shape(groups))[1]) * HEIGHT // graph.height - 1
        return graph

    def graph(self, groups: list[Group], roomy: bool) -> Graph:
        shape = self.folder.shape(groups)
        owner = {index: position for position, group in enumerate(groups) for index in group}
        failing = {(owner[source], owner[target]) for source, target in self.path}
        edges = [Edge(*ends, failing=ends in failing) for ends in sorted(shape.edges)]
        edges += [
            Edge(*ends, loop=True, failing=ends in failing and ends[::-1] not in failing)
            for ends in sorted(shape.loops)
        ]
        boxes = [
            msgspec.structs.replace(
                self.box(group, roomy), contents=contents(self.story, [self.parts[index] for index in group])
            )
            for group in groups
        ]
        widths = dict.fromkeys(shape.columns, 0)
        for box, column in zip(boxes, shape.columns, strict=True):
            widths[column] = max(widths[column], box.width)
        spare = (WIDTH - 4 - sum(widths.values())) // max(len(widths) - 1, 1)
        return lay_out(boxes, edges, shape.columns, min(max(spare, COLUMN_GAP), _WIDEST_GAP))
