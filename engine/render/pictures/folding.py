"""Folds parts into groups: first by module and line, then along the graph until it fits a panel."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

from .parts import Part
from .story import shared_prefix

Group = tuple[int, ...]  # Indices of parts, in the order in which they ran.
Size = tuple[int, int]
COLUMN_GAP, ROW_GAP = 24, 10
_SAME_CALL = 1000
_APART = 0


@dataclass
class Shape:
    """How groups connect. Columns count back from the losses, which are in column 0."""

    edges: set[tuple[int, int]]
    loops: set[tuple[int, int]]
    columns: list[int]


def by_structure(parts: list[Part]) -> Iterator[list[Group]]:
    """Foldings, finest first. The nodes of a module or a line are consecutive, so only neighbours are compared."""
    order = in_order(parts)
    focus_time = next((part.time for part in parts if part.focus), None)
    bonds = [_bond(parts[a], parts[b], focus_time) for a, b in pairwise(order)]
    for weakest in [_SAME_CALL + 1, *sorted(set(bonds) - {_APART}, reverse=True)]:
        groups = [[order[0]]]
        pinned = parts[order[0]].pinned
        for index, bond in zip(order[1:], bonds, strict=True):
            if bond < weakest or (pinned and parts[index].pinned):
                groups.append([])
                pinned = False
            groups[-1].append(index)
            pinned |= parts[index].pinned
        yield [tuple(group) for group in groups]


def in_order(parts: list[Part]) -> list[int]:
    return sorted(range(len(parts)), key=lambda index: _position(parts[index]))


def _position(part: Part) -> tuple[bool, str, int, bool]:
    return part.leaf, (part.module or "") if part.leaf else "", part.time, part.node.op != "TBackward0"


def _bond(a: Part, b: Part, focus_time: int | None) -> int:
    """How closely two neighbours belong together. The strongest bonds fold first."""
    depth = len(shared_prefix([a.module, b.module]))
    if a.leaf or b.leaf:
        return 2 * depth + 2 if a.leaf and b.leaf and depth and not (a.focus or b.focus or a.cuts or b.cuts) else _APART
    if a.time == b.time and a.node.op == "TBackward0" and not a.focus:
        return _SAME_CALL
    if a.pinned or a.severed or b.focus or (a.late, a.node.cut_off) != (b.late, b.node.cut_off):
        return _APART
    if a.time == b.time:
        return _SAME_CALL
    if b.time == focus_time:  # The transpose that goes with the focus.
        return _APART
    if a.statement != b.statement:
        return _APART
    if depth:
        return 2 * depth + (a.frames == b.frames)
    return _APART if a.module or b.module else 3


def in_chunks(parts: list[Part], groups: list[Group], most: int) -> list[Group]:
    """For a graph with too little structure to fold by: joins even stretches of neighbours."""
    if len(groups) <= most:
        return groups
    stretch = -(-len(groups) // (most // 2))
    chunks: list[list[int]] = []
    room, previous = 0, None
    for group in groups:
        first = parts[group[0]]
        kind = None if any(parts[index].pinned for index in group) else (first.leaf, first.late and not first.leaf)
        if kind is None or kind != previous or not room:
            chunks.append([])
            room = stretch
        chunks[-1] += group
        room, previous = room - 1, kind
    return [tuple(chunk) for chunk in chunks]


def with_earlier_turn_joined(parts: list[Part], groups: list[Group]) -> list[Group]:
    """If the first iteration caused the fault, the loop's body is drawn twice. Fold what only the first one used."""
    again = {part.statement for part in parts if part.late and not part.leaf}
    later = set[int]().union(*(part.passes for part in parts if part.late and not part.leaf))

    def is_earlier(part: Part) -> bool:
        alone = part.passes and not part.passes & later
        return bool(alone) and part.statement in again and not (part.leaf or part.pinned or part.severed)

    earlier = [group for group in groups if all(is_earlier(parts[index]) for index in group)]
    joined = tuple(index for group in earlier for index in group)
    return [joined if group in earlier else group for group in groups if group not in earlier[:-1]]


class Folder:
    """Joins groups one pair at a time, where that helps most and hides least."""

    def __init__(self, parts: list[Part], size_of: Callable[[Group], Size]) -> None:
        self.parts, self.size_of = parts, size_of
        self._inputs: dict[Group, set[int]] = {}
        self._traits: dict[Group, _Traits] = {}

    def shape(self, groups: list[Group]) -> Shape:
        owner = {index: position for position, group in enumerate(groups) for index in group}
        inputs = []
        for position, group in enumerate(groups):
            if group not in self._inputs:
                sources = ((*self.parts[index].inputs, *self.parts[index].cuts) for index in group)
                self._inputs[group] = set().union(*sources).difference(group)
            inputs.append(sorted({owner[index] for index in self._inputs[group]} - {position}))
        shape = Shape(set(), set(), [0] * len(groups))
        finished: dict[int, None] = {}
        entered: set[int] = set()

        def visit(target: int) -> None:  # Only ever given a few dozen groups.
            entered.add(target)
            for source in inputs[target]:
                if source not in entered:
                    visit(source)
                (shape.edges if source in finished else shape.loops).add((source, target))
            finished[target] = None

        for position in sorted(range(len(groups)), key=lambda at: -self.parts[groups[at][-1]].time):
            if position not in entered:
                visit(position)
        for target in reversed(finished):
            for source in inputs[target]:
                if (source, target) in shape.edges:
                    shape.columns[source] = max(shape.columns[source], shape.columns[target] + 1)
        return shape

    def extent(self, groups: list[Group], shape: Shape) -> tuple[int, list[int]]:
        """The width, and each column's height, that a layout will need at least."""
        widths, heights = ([0] * (max(shape.columns) + 1) for _ in range(2))
        for group, column in zip(groups, shape.columns, strict=True):
            width, height = self.size_of(group)
            widths[column] = max(widths[column], width)
            heights[column] += height + ROW_GAP
        for source, target in shape.edges:
            for column in range(shape.columns[target] + 1, shape.columns[source]):
                heights[column] += ROW_GAP
        return sum(widths) + COLUMN_GAP * (len(widths) - 1), heights

    def fit(self, groups: list[Group], width: int, height: int, most: int) -> list[Group]:
        while True:
            shape = self.shape(groups)
            needed, heights = self.extent(groups, shape)
            pair = self._cheapest(groups, _along_longest_path(shape)) if needed > width else None
            if pair is None and (max(heights) > height or len(groups) > most):
                tall = {column for column, total in enumerate(heights) if total >= min(height + 1, max(heights))}
                pair = self._cheapest(groups, _in_columns(shape, tall))
                # A column of losses and passing edges gets shorter only when the boxes around it are joined.
                pair = pair or self._cheapest(groups, _in_columns(shape, set(shape.columns)))
            if pair is None:
                return groups
            joined = tuple(sorted(groups[pair[0]] + groups[pair[1]], key=lambda index: _position(self.parts[index])))
            groups = [joined if at == max(pair) else group for at, group in enumerate(groups) if at != min(pair)]

    def _cheapest(self, groups: list[Group], pairs: Iterator[tuple[int, int, float]]) -> tuple[int, int] | None:
        for group in groups:
            if group not in self._traits:
                self._traits[group] = _Traits([self.parts[index] for index in group])
        traits = [self._traits[group] for group in groups]
        costs = [(cost + extra, a, b) for a, b, extra in pairs if (cost := traits[a].cost(traits[b])) is not None]
        return min(costs)[1:] if costs else None


def _along_longest_path(shape: Shape) -> Iterator[tuple[int, int, float]]:
    """Groups in adjacent columns have no other path between them, so joining them cannot make a cycle."""
    longest = {at for at, column in enumerate(shape.columns) if column == max(shape.columns)}
    for source, target in sorted(shape.edges, key=lambda edge: -shape.columns[edge[0]]):
        if source in longest and shape.columns[source] == shape.columns[target] + 1:
            longest.add(target)
            yield source, target, sum(edge[0] == source for edge in shape.edges) - 1


def _in_columns(shape: Shape, columns: set[int]) -> Iterator[tuple[int, int, float]]:
    users = defaultdict(set)
    for source, target in shape.edges:
        users[source].add(target)
    crowd = [at for at, column in enumerate(shape.columns) if column in columns]
    for source in crowd:
        for target in users[source]:
            if shape.columns[source] == shape.columns[target] + 1:
                yield source, target, len(users[source]) - 1
    for a, b in combinations(crowd, 2):
        if shape.columns[a] == shape.columns[b]:
            yield a, b, 2.5 if users[a] == users[b] else 5 if users[a] & users[b] else 12


class _Traits:
    """What decides whether two groups may be joined, and how much a reader loses by it."""

    def __init__(self, parts: list[Part]) -> None:
        self.leaf = parts[0].leaf
        self.focus = any(part.focus for part in parts)
        self.cut_off = parts[-1].node.cut_off
        self.severed = any(part.severed for part in parts)
        self.behind_cut = any(part.cuts for part in parts)
        self.pinned = any(part.pinned for part in parts)
        self.networks = {part.module.partition(".")[0] for part in parts if part.module}
        self.lines = {part.statement for part in parts}
        self.passes = set().union(*(part.passes for part in parts))
        self.late = parts[-1].late
        self.harmed = any(part.harmed for part in parts)
        self.weight = min(len(self.lines), 6) * 0.3 + 0.4 * bool(parts[-1].node.name)

    def cost(self, later: "_Traits") -> float | None:
        """None if they must stay apart: a loss or a carrier shares its box with no other line."""
        if self.leaf != later.leaf or self.pinned or later.focus or (later.pinned and self.lines != later.lines):
            return None
        if (self.severed and later.behind_cut) or (later.severed and self.behind_cut):
            return None
        if not self.leaf and (self.late, self.cut_off) != (later.late, later.cut_off):
            return None
        cost = self.weight + later.weight + 0.5 * later.pinned + 6 * self.severed
        if self.networks != later.networks:
            twins = self.lines & later.lines
            cost += 1 if twins else 5 if self.networks and later.networks else 2.5 + 3 * later.pinned
        return (
            cost
            + 3 * (self.passes != later.passes)
            + (self.harmed != later.harmed)
            - 2 * bool(self.lines & later.lines)
        )
