"""The finest pieces worth drawing: a graph's nodes, with the repeats of each operation rolled into one."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from ...records import Node, Saved
from .stops import Stops
from .story import Line, Story

WHOLE = 12  # With no more operations than this, even repeats are drawn singly.
MAX_LOSSES = 4  # The latest ones are never folded away.


@dataclass(eq=False)
class Part:
    """Summarises its nodes, so that the cost of folding does not depend on how many there are."""

    node: Node  # Speaks for the rest: the focus or the carrier, otherwise the latest.
    frames: tuple[Line, ...]
    statement: tuple[Line, ...]
    module: str | None  # For a leaf, the tensor's name.
    late: bool  # Made after the damage was done.
    repeats: int = 0
    time: int = 0
    inputs: set[int] = field(default_factory=set)
    built: set[int] = field(default_factory=set)  # Stops.
    passes: set[int] = field(default_factory=set)  # The stops of the backward passes that run it.
    saved: int = 0
    harmed: list[tuple[Node, Saved]] = field(default_factory=list)
    freed_at: int | None = None  # When the last of its saved tensors was released, if they all were.
    focus: bool = False
    carrier: bool = False
    loss: str | None = None
    cause: bool = False  # The loss whose pass freed the graph, or the leaf that was changed.

    @property
    def leaf(self) -> bool:
        return self.node.leaf is not None

    @property
    def pinned(self) -> bool:
        return self.focus or self.carrier or self.loss is not None


def split(story: Story, stops: Stops) -> tuple[list[Part], list[int]]:
    """The parts, and the part that each node is in."""
    scene = story.scene
    whole = sum(node.leaf is None for node in scene.nodes) <= WHOLE
    focus = story.focus.node if story.focus and story.holder is None else None
    parts: list[Part] = []
    owners: list[int] = []
    known: dict[Hashable, int] = {}
    times: list[set[int]] = []
    for index, node in enumerate(scene.nodes):
        key: Hashable = node.leaf
        if key is None:
            # One call can make the same operation on both sides of the focus, which is not a loop.
            beyond = focus is not None and index > focus and node.time == scene.nodes[focus].time
            key = (index,) if whole else (node.site, node.module, node.op, story.after_cause(node.time), beyond)
        if key not in known:
            known[key] = len(parts)
            name = node.module if node.leaf is None else scene.tensors[node.leaf].name
            frames = () if node.site is None else story.frames[node.site]
            parts.append(Part(node, frames, story.statement(node.site), name, story.after_cause(node.time)))
            times.append(set())
        owners.append(known[key])
        part = parts[owners[-1]]
        times[owners[-1]].add(node.time)
        part.repeats += 1
        if node.time >= part.time:
            part.node, part.time = node, node.time
        if node.saved:
            if not part.saved:
                part.freed_at = node.freed_at
            elif part.freed_at is not None:
                part.freed_at = None if node.freed_at is None else max(part.freed_at, node.freed_at)
            part.saved += len(node.saved)
            part.harmed += [(node, saved) for saved in node.saved if saved.state != "intact"]
    for part, made in zip(parts, times, strict=True):
        part.built = set() if part.leaf else {stops.of_node(time) for time in made}
    for node, owner in zip(scene.nodes, owners, strict=True):
        parts[owner].inputs.update(owners[index] for index in node.inputs)
    _mark_passes(story, stops, parts, owners)
    if story.holder is not None:
        part = parts[owners[story.holder]]
        part.node, part.carrier = scene.nodes[story.holder], True
    elif story.focus:
        if story.focus.carrier is not None:
            part = parts[owners[story.focus.carrier]]
            part.node, part.carrier = scene.nodes[story.focus.carrier], True
        part = parts[owners[story.focus.node]]
        part.node, part.focus = scene.nodes[story.focus.node], True
        if story.cause and story.victim:
            for root in story.cause.roots[:1]:
                parts[owners[root]].cause = True
            for part in parts:
                part.cause |= story.cause.kind != "backward" and part.node.leaf == story.victim.tensor
    return parts, owners


def _mark_passes(story: Story, stops: Stops, parts: list[Part], owners: list[int]) -> None:
    losses = 0
    for stop, moment in reversed(list(enumerate(stops.moments))):
        if not moment.events or moment.events[-1].kind != "backward":
            continue
        event = moment.events[-1]
        pending = [owners[root] for root in event.roots]
        for root in pending[:MAX_LOSSES]:
            if parts[root].loss is None and (losses < MAX_LOSSES or moment.role):
                parts[root].loss = event.label
                losses += 1
        while pending:
            part = parts[pending.pop()]
            if stop not in part.passes:
                part.passes.add(stop)
                pending += part.inputs
