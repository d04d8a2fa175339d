"""The stepper's stops: one per source line that ran, with repeats rolled up into their last occurrence."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from statistics import multimode
from typing import Literal

from ...records import Event, Node, Role
from ...words import counted, listed, operation
from .records import Stop
from .story import HIDDEN, Line, Story, shorten

MAX_STOPS = 40
MAX_CAPTION = 300
_WRITERS = {"": "This line", "__setitem__": "An indexed assignment"}


@dataclass
class Moment:
    """The forward nodes or the events, in time order, that one stop stands for."""

    line: Line | None
    role: Role | Literal[""]
    time: int = 0
    repeats: int = 0
    nodes: list[Node] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    absorbed: int = 0  # Other lines that had to share this stop.


class Stops:
    def __init__(self, story: Story) -> None:
        self.moments = _thin(_roll_up(story))
        self.stops = [_stop(story, moment) for moment in self.moments]
        self._times = [moment.time for moment in self.moments]
        self._of_node = {node.time: index for index, moment in enumerate(self.moments) for node in moment.nodes}
        self._of_event = {event.time: index for index, moment in enumerate(self.moments) for event in moment.events}
        self.failure = next((index for index, stop in enumerate(self.stops) if stop.role == "failure"), None)
        self.opening = max(len(self.stops) - 1, 0) if self.failure is None else self.failure

    def of_node(self, time: int) -> int:
        return self._of_node[time] if time in self._of_node else self._next(time)

    def of_event(self, time: int) -> int:
        return self._of_event[time] if time in self._of_event else self._next(time)

    def _next(self, time: int) -> int:
        return max(min(bisect_left(self._times, time), len(self._times) - 1), 0)


def _roll_up(story: Story) -> list[Moment]:
    moments: dict[Hashable, Moment] = {}
    for moment in _in_order(story):
        event = moment.events[0] if moment.events else None
        what = event and (event.kind, event.label, event.failed)
        key = story.statement((event or moment.nodes[-1]).site), moment.role, what, story.after_cause(moment.time)
        # The line that the fault runs through also stands for its earlier repeats.
        if earlier := moments.pop(key if event else (key[0], "", *key[2:]), None):
            earlier.line, earlier.role = moment.line, moment.role
            earlier.nodes += moment.nodes
            earlier.events += moment.events
            earlier.time = moment.time
        moments[key] = earlier or moment
    for moment in moments.values():
        calls: dict[Hashable, set[int]] = {}
        for node in moment.nodes:
            calls.setdefault((node.site, node.module, node.op), set()).add(node.time)
        moment.repeats = len(moment.events) or max(multimode(map(len, calls.values())))
    return list(moments.values())


def _in_order(story: Story) -> Iterator[Moment]:
    """A moment for each event, and for each run of a line."""
    scene, focus = story.scene, story.focus
    marked: list[tuple[Role, Node]] = []
    roles: dict[int | None, Role] = {event.time: "failure" for event in scene.events if event.failed}
    if story.holder is not None:
        marked = [("carrier", scene.nodes[story.holder])]
    elif focus:
        marked = [("origin", scene.nodes[focus.node])]
        marked += [] if focus.carrier is None else [("carrier", scene.nodes[focus.carrier])]
        roles = {focus.cause_time: "cause", focus.time: "failure"}

    # An operation in place writes first, and saves what it wrote.
    items: list[Node | Event] = [*scene.events, *(node for node in scene.nodes if node.leaf is None)]
    items.sort(key=lambda item: item.time)
    for _, run in groupby(items, lambda item: isinstance(item, Node) and (story.statement(item.site),)):
        nodes = []
        for item in run:
            if isinstance(item, Event):
                yield Moment(story.line(item.site), roles.get(item.time, ""), item.time, events=[item])
            else:
                nodes.append(item)
        here = [(role, node) for role, node in marked if any(node is other for other in nodes)]
        for role, node in here:
            cut = bisect_right(nodes, node.time, key=lambda other: other.time) if role != here[-1][0] else len(nodes)
            own, nodes = nodes[:cut], nodes[cut:]
            if own:
                yield Moment(story.line(node.site), role, own[-1].time, nodes=own)
        if nodes:
            statement = story.statement(nodes[-1].site)
            yield Moment(statement[-1] if statement else None, "", nodes[-1].time, nodes=nodes)


def _thin(moments: list[Moment]) -> list[Moment]:
    """Forward lines join their neighbours first; then the oldest stops go, except those of the fault."""
    excess = len(moments) - MAX_STOPS
    kept: list[Moment] = []
    for moment in moments:
        if excess > 0 and kept and all(m.nodes and not m.role for m in (kept[-1], moment)):
            earlier = kept.pop()
            earlier.nodes += moment.nodes
            moment.nodes, moment.absorbed = earlier.nodes, earlier.absorbed + 1
            excess -= 1
        kept.append(moment)
    dropped = set([index for index, moment in enumerate(kept) if not moment.role][: max(excess, 0)])
    return [moment for index, moment in enumerate(kept) if index not in dropped][-MAX_STOPS:]


def _stop(story: Story, moment: Moment) -> Stop:
    file, line = moment.line or (None, None)
    text = _happening(story, moment) if moment.events else _forward(story, moment)
    if moment.repeats > 1 and not (moment.absorbed or moment.role):
        text += f" (the last of {moment.repeats:,} repeats)"
    kind = moment.events[-1].kind if moment.events else "forward"
    return Stop(moment.time, kind, file, line, shorten(f"{text}.", MAX_CAPTION), moment.role)


def _forward(story: Story, moment: Moment) -> str:
    if story.focus and story.victim and moment.role == "origin":
        node = story.scene.nodes[story.focus.node]
        who = f"{operation(node.op)} in {node.module}" if node.module else operation(node.op)
        if story.victim.tensor == HIDDEN:
            return f"{who} records {f'the write into {node.name}' if node.name else 'its work'} for the backward pass"
        name = story.saved_name(node, story.victim).replace(f"{operation(node.op)}’s", "its")
        return f"{who} saves {name} at version {story.victim.version}, for the backward pass"
    if story.holder is not None and moment.role == "carrier":
        return (
            f"{story.scene.nodes[story.holder].name or 'The result'} outlives its step, and keeps its whole graph alive"
        )
    if story.focus and story.focus.carrier is not None and moment.role == "carrier":
        return f"{story.scene.nodes[story.focus.carrier].name or 'The result'} is kept with its graph attached"

    last = moment.nodes[-1]
    output = next((n.name for n in reversed(moment.nodes) if n.name and story.line(n.site) == moment.line), None)
    modules = listed(node.module.partition(".")[0] for node in moment.nodes if node.module)
    if last.op == "CopySlices":
        text = f"Writing into {last.name or 'part of a tensor'} joins it to the graph"
    elif output:
        text = f"The forward pass computes {output}" + (f" through {modules}" if modules else "")
    else:
        text = f"The forward pass runs {modules or listed(operation(n.op) for n in moment.nodes)}"
    if moment.absorbed:
        return f"{text}, after {counted(moment.absorbed, 'earlier line')}"
    saved = round(sum(len(node.saved) for node in moment.nodes) / moment.repeats)
    return f"{text}, saving {counted(saved, 'tensor')}" if saved else text


def _happening(story: Story, moment: Moment) -> str:
    event = moment.events[-1]
    if event.kind == "backward":
        return _backward(story, event, moment.role)
    if event.kind == "zero-grad":
        return f"The gradients of {event.label} are cleared"
    who = f"{event.label}.step()" if event.kind == "step" else _WRITERS.get(event.label, event.label)
    victim = story.victim if moment.role == "cause" else None
    writes = [write for write in event.writes if victim and write.tensor == victim.tensor] or event.writes
    if event.failed:
        return f"{who} raises an error"
    if not writes:
        return f"{who} changes no tensor of this graph"
    text = f"{who} changes {story.tensor_names(list(dict.fromkeys(write.tensor for write in writes)))} in place"
    if all(write.before == write.after for write in writes):
        text += " without bumping the version counter"
    elif len({(write.before, write.after) for write in writes}) == 1:
        text += f", from version {writes[0].before} to {writes[0].after}"
    return f"{text}, while the graph needs the old values" if victim else text


def _backward(story: Story, event: Event, role: str) -> str:
    who = f"Backward from {event.label}" if event.label else "The backward pass"
    if story.focus and story.victim and role in ("cause", "failure"):
        saved = story.victim
        name = story.saved_name(story.scene.nodes[story.focus.node], saved)
        if role == "cause":
            return f"{who} frees its graph’s saved tensors, though a later pass needs {name}"
        if saved.state == "stale":
            return f"{who} fails: it needs {name} at version {saved.version}, and finds version {saved.now}"
        if saved.state == "freed":
            return f"{who} fails: it needs {name}, which an earlier backward pass freed"
        return f"{who} uses the new values of {name}: the version is still {saved.now}, so PyTorch does not notice"
    if event.failed:
        return f"{who} fails"
    return f"{who} computes gradients and {'keeps' if event.retains else 'frees'} its graph’s saved tensors"
