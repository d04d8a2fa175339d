"""Turns the shadows of the last few backward passes into a Scene."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from msgspec import Struct

from ..records import Event, Focus, Node, Saved, Scene, Tensor, Write
from .graph import Shadow, below
from .log import Happening
from .state import State
from .tensors import Tracked

MOST_NODES = 3_000
MOST_EVENTS = 500


class Pass(Struct):
    event: Happening
    roots: list[Shadow]


@dataclass(slots=True)
class Fault:
    node: Shadow
    path: list[Shadow]
    time: int
    tensor: Tracked | None = None
    cause: Happening | None = None
    carrier: Shadow | None = None


class Scenes:
    def __init__(self, state: State) -> None:
        self.passes: deque[Pass] = deque(maxlen=12)
        self.events: deque[Happening] = deque(maxlen=48)  # Those around `passes`, which a long run leaves far behind.
        self._state = state

    def at_fault(self, current: Pass, fault: Fault | None, cut_off: Sequence[Shadow] = ()) -> Scene:
        """`cut_off` is the graph that a loss without one was meant to have."""
        since = fault.node.call.time if fault else current.event.time
        earlier = [p for p in self.passes if p.event.time > since and p.event is not current.event]
        shown = [p for p in earlier if fault and p.event is fault.cause] or _last_round(earlier, {current.event.site})
        if not current.roots and not cut_off:  # There is no graph to show but the last one that worked.
            shown = _last_round(self.passes, set())
        return self._build(
            [*shown[-3:], current], [*self._state.log.events, current.event], current.event.time, fault, cut_off
        )

    def of_leak(self, held: list[Shadow]) -> Scene:
        time = self._state.log.time
        path = [held[-1]]
        while len(path) < 200 and (inputs := [child for child in path[-1].inputs if not child.leaf]):
            path.append(inputs[0])
        fault = Fault(path[-1], path, time, carrier=held[-1])
        return self._build(_last_round(self.passes, set()), self._state.log.events, time, fault, held)

    def last_round(self, *, cut_short: bool) -> Scene:
        """A run or a sample that we cut short ends halfway through a round, which would only confuse."""
        steps = [event.time for event in self.events if event.kind == "step"]
        whole = [p for p in self.passes if not (cut_short and steps) or p.event.time < steps[-1]]
        shown = _last_round(whole, set())
        later = [p.event.time for p in self.passes if shown and p.event.time > shown[-1].event.time]
        end = steps[-1] if cut_short and steps else self._state.log.time
        return self._build(shown, self.events, min([end, *later]), None)

    def _build(
        self,
        passes: list[Pass],
        happenings: Iterable[Happening],
        end: int,
        fault: Fault | None,
        held: Iterable[Shadow] = (),
    ) -> Scene:
        roots = [*held, *(root for shown in reversed(passes) for root in shown.roots)]
        everything = below(roots)
        path = _shortened(fault) if fault else []
        near = below([fault.node], MOST_NODES // 4) if fault else {}
        chosen = list(dict.fromkeys([*path, *near, *roots, *everything]))[:MOST_NODES]
        chosen.sort(key=lambda shadow: (shadow.call.time, shadow.order))
        numbers = {shadow: number for number, shadow in enumerate(chosen)}
        tensors: dict[Tracked, int] = {}
        names = self._names(chosen)
        nodes = [self._node(shadow, numbers, tensors, names.get(shadow), end) for shadow in chosen]
        for upper, lower in pairwise(path):
            if lower not in upper.inputs:  # Across the stretch that was left out.
                nodes[numbers[upper]].inputs.append(numbers[lower])
        start = min((shadow.call.time for shadow in chosen if not shadow.leaf), default=end)
        events = _events(happenings, tensors, start, end)
        for shown in passes:
            events.setdefault(shown.event, _event(shown.event)).roots = [
                numbers[r] for r in shown.roots if r in numbers
            ]
        ordered = sorted(events, key=lambda event: event.time)
        kept = ordered
        if len(ordered) > MOST_EVENTS:
            ends = {*ordered[: MOST_EVENTS // 2], *ordered[-MOST_EVENTS // 2 :], fault.cause if fault else None}
            kept = [event for event in ordered if event in ends]
        by_maker = {(shadow.order, shadow.shape): name for shadow, name in names.items()}
        return Scene(
            nodes,
            _tensors(tensors, by_maker, chosen, end),
            [events[event] for event in kept],
            _focus(fault, path, numbers, tensors) if fault else None,
            omitted_nodes=max(len(everything) - len(chosen), 0),
            omitted_events=len(ordered) - len(kept),
        )

    def _names(self, shadows: list[Shadow]) -> dict[Shadow, str]:
        """Of the nodes that one expression made, the variable holds only the last."""
        inner = {child for shadow in shadows for child in shadow.inputs if child.call.site == shadow.call.site}
        names = {}
        by_site: dict[int | None, str | None] = {}
        for shadow in shadows:
            if not shadow.leaf and (shadow not in inner or shadow.call.touched):
                site = shadow.call.site
                if site not in by_site:
                    by_site[site] = self._state.spelling.assigned_name(site)
                if name := by_site[site]:
                    names[shadow] = name
        return names

    def _node(
        self, shadow: Shadow, numbers: dict[Shadow, int], tensors: dict[Tracked, int], name: str | None, end: int
    ) -> Node:
        call = shadow.call
        return Node(
            shadow.op,
            call.time,
            call.site,
            [numbers[child] for child in shadow.inputs if child in numbers],
            [
                Saved(s.name, tensors.setdefault(s.tensor, len(tensors)), s.version, s.now, s.state)
                for s in shadow.slots
            ],
            self._state.names.get(call.module.id) if call.module else None,
            name,
            None if shadow.shape is None else list(shadow.shape),
            tensors.setdefault(shadow.leaf, len(tensors)) if shadow.leaf else None,
            shadow.needed_at and min(shadow.needed_at, end),
            shadow.freed_by.time if shadow.freed_by and shadow.freed_by.time <= end else None,
        )


def _last_round(passes: Iterable[Pass], seen: set[int | None]) -> list[Pass]:
    """The latest passes, back to where a line repeats."""
    found: list[Pass] = []
    for shown in reversed(list(passes)):
        if shown.event.site in seen:
            break
        seen.add(shown.event.site)
        found.append(shown)
    return found[::-1]


def _shortened(fault: Fault) -> list[Shadow]:
    ends = MOST_NODES // 8
    return [s for i, s in enumerate(fault.path) if i < ends or i >= len(fault.path) - ends or s is fault.carrier]


def _event(event: Happening) -> Event:
    return Event(
        event.time, event.kind, event.site, event.label, event.update, retains=event.retains, failed=event.failed
    )


def _events(
    happenings: Iterable[Happening], tensors: dict[Tracked, int], start: int, end: int
) -> dict[Happening, Event]:
    events = {event: _event(event) for event in happenings if start <= event.time <= end}
    for tracked, number in tensors.items():
        for event, before, after in tracked.changes or ():
            if start <= event.time <= end:
                if event not in events:
                    events[event] = _event(event)
                events[event].writes.append(Write(number, before, after))
    return events


def _tensors(
    tensors: dict[Tracked, int], names: dict[tuple[int, tuple[int, ...] | None], str], shadows: list[Shadow], end: int
) -> list[Tensor]:
    versions = {slot.tensor: slot.now for shadow in shadows for slot in shadow.slots}
    found = []
    for tracked in tensors:
        written = [change.after for change in tracked.changes or () if change.event.time <= end]
        name = tracked.name or names.get((tracked.maker or 0, tracked.shape))
        found.append(Tensor(name, list(tracked.shape), tracked.kind, max([versions.get(tracked, 0), *written[-1:]])))
    return found


def _focus(fault: Fault, path: list[Shadow], numbers: dict[Shadow, int], tensors: dict[Tracked, int]) -> Focus:
    return Focus(
        numbers[fault.node],
        [numbers[shadow] for shadow in path],
        fault.time,
        tensors.get(fault.tensor) if fault.tensor else None,
        fault.cause.time if fault.cause else None,
        numbers.get(fault.carrier) if fault.carrier else None,
    )
