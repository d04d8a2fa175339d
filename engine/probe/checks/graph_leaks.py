"""Counts the backward passes whose graphs are still alive, and finds what keeps them."""

import weakref
from collections import defaultdict

from ...records import Holder, Leak
from ..model.graph import Generation, NodeInfo, below
from ..model.state import State
from ..names.holders import held_nodes, holder_of
from ..names.variables import Reference

# Graphs from this many passes are alive, the oldest of them this many passes old.
LEAST_GRAPHS = 10
LEAST_AGE = 20
_MOST_LEAKS = 4


class GraphLeaks:
    def __init__(self, state: State) -> None:
        self.focus: tuple[Holder, list[NodeInfo]] | None = None  # The first leak, and the last that it held then.
        self._state = state
        self._alive: weakref.WeakValueDictionary[int, Generation] = weakref.WeakValueDictionary()
        self._threshold = LEAST_GRAPHS
        self._found: dict[str, Leak] = {}
        self._needed_late: set[int | None] = set()
        self._retained_late: set[int | None] = set()  # These count as needed only once the graphs are let go.

    def about_to_run(self, info: NodeInfo, *, retains: bool) -> None:
        """A rollout keeps its graphs on purpose, while another network trains, and uses them in the end."""
        if info.needed_at is None and self._state.graph.generation.number - info.generation > 2:
            (self._retained_late if retains else self._needed_late).add(info.call.site)

    def next_generation(self) -> None:
        graph = self._state.graph
        number = graph.generation.number
        self._alive[number] = graph.generation
        graph.generation = Generation(number + 1)
        count = len(self._alive)
        if count < LEAST_GRAPHS // 2:
            self._needed_late |= self._retained_late if self._found else set()
        if count >= self._threshold and number - min(self._alive, default=number) >= LEAST_AGE:
            self._threshold = 2 * count
            self._find_holders()

    def _find_holders(self) -> None:
        groups: dict[str, list[tuple[Reference, NodeInfo]]] = defaultdict(list)
        for reference, info in held_nodes(self._state, self._state.search_variables()):
            groups[reference.pattern].append((reference, info))
        kept = {
            pattern: {info.generation for info in below((s for _, s in held), 20_000) if not info.leaf}
            for pattern, held in groups.items()
        }
        # A batch read from a leaking buffer reaches all its graphs too. The buffer is older, or written to.
        for pattern in sorted(groups, key=lambda pattern: _blame_order(*groups[pattern][-1])):
            reference, newest = groups[pattern][-1]
            mine = {info for _, info in groups[pattern]}
            if len(kept[pattern]) < LEAST_GRAPHS - 2 or len(self._found) >= _MOST_LEAKS:
                continue
            if pattern not in self._found and self._explained(mine, groups):
                continue
            self._found[pattern] = Leak(holder_of(reference, newest), len(kept[pattern]), self._state.log.updates)
            self.focus = self.focus or (self._found[pattern].holder, [info for _, info in groups[pattern]][-3:])

    def _explained(self, infos: set[NodeInfo], groups: dict[str, list[tuple[Reference, NodeInfo]]]) -> bool:
        """Whether these tensors are only computed from a leak that is already known."""
        known = {info.call.site for pattern in self._found for _, info in groups.get(pattern, ())}
        return any(info.call.site in known for info in below(infos, 2_000) if not info.leaf)

    def facts(self) -> list[Leak]:
        if not self._found and len(self._alive) >= LEAST_AGE and not self._needed_late:
            self._state.log.note_unchecked(
                f"The graphs of at least {len(self._alive):,} backward passes were still alive at the end. "
                "That may be a leak, but what holds them was not found."
            )
        for leak in self._found.values():
            leak.needed_later = leak.holder.site in self._needed_late
        return list(self._found.values())


def _blame_order(reference: Reference, info: NodeInfo) -> tuple[bool, bool, int]:
    return not holder_of(reference, info).written, not reference.collection, info.order
