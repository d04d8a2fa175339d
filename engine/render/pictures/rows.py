"""Chooses the tensors of the timeline, and finds what happened to each."""

from collections import defaultdict
from dataclasses import dataclass

from ...records import Event, Node, Saved, Write
from .stops import Stops
from .story import HIDDEN, Story

MAX_ROWS = 4


@dataclass
class Span:
    """From a save to the last backward pass that needed it. Positions are stops."""

    node: Node
    saved: Saved
    start: int
    end: int
    freed: int | None


@dataclass
class Row:
    """One tensor's saves and writes in the timeline."""

    name: str
    writes: dict[int, list[tuple[Event, Write]]]  # By stop.
    spans: list[Span]  # They never overlap.
    held: int | None = None  # For a graph that leaks, the stop at which it is stored.


def choose_rows(story: Story, stops: Stops) -> tuple[list[Row], list[int]]:
    """The rows, most relevant first, and the tensors that have none."""
    scene = story.scene
    saves: dict[int, list[tuple[Node, Saved]]] = defaultdict(list)
    for node in scene.nodes:
        if node.needed_at is not None:
            for saved in node.saved:
                saves[saved.tensor].append((node, saved))
    focus = story.victim.tensor if story.victim else story.focus.tensor if story.focus else None

    def harm(tensor: int) -> str:
        return next((saved.state for _, saved in saves.get(tensor, ()) if saved.state != "intact"), "")

    def interest(tensor: int) -> tuple[int, ...]:
        found = scene.tensors[tensor]
        written, named = tensor in story.writes, found.name is not None
        parameter = found.kind == "parameter"
        return (
            tensor == focus,
            parameter and bool(harm(tensor)),
            written and tensor in saves,
            written,
            parameter,
            named,
            len(saves.get(tensor, ())),
        )

    tensors = sorted({*saves, *story.writes, *([] if focus is None else [focus])})
    tensors = [tensor for tensor in tensors if tensor != HIDDEN]
    families: dict[object, list[int]] = defaultdict(list)
    for tensor in sorted(tensors, key=interest, reverse=True):
        found = scene.tensors[tensor]
        writers = frozenset(event.site for event, _ in story.writes.get(tensor, ()))
        owner = (found.name or "").partition(".")[0] if found.kind == "parameter" else None
        # Tensors that nothing writes to differ only in the passes that need them.
        users = None if writers or owner else frozenset(stops.of_event(n.needed_at or 0) for n, _ in saves[tensor])
        families[owner, writers, users].append(tensor)

    rows: list[Row] = []
    if story.focus and story.victim and focus == HIDDEN:
        rows.append(_row(story, stops, HIDDEN, [(scene.nodes[story.focus.node], story.victim)]))
    elif story.holder is not None:
        stores = [stop for stop, moment in enumerate(stops.moments) if moment.kept]
        rows += [Row(story.carriers[0].holder, {}, [], held=stop) for stop in stores[:1]]
    others = dict.fromkeys(sorted(tensors, key=interest, reverse=True))
    for first, *_ in families.values():
        telling = (
            first == focus or first in story.writes or (first in saves and scene.tensors[first].kind == "parameter")
        )
        if len(rows) < MAX_ROWS and (telling or len(rows) < (2 if harm(first) or scene.tensors[first].name else 1)):
            rows.append(_row(story, stops, first, saves[first]))
            del others[first]
    return rows, list(others)


def history(story: Story, tensor: int) -> str:
    """What a row would show, in words: "saved on line 11 at v0; v0→v1 on line 17"."""

    def on(site: int | None) -> str:
        return f" on line {line[1]}" if (line := story.line(site)) else ""

    saves = [(node, saved) for node in story.scene.nodes for saved in node.saved if saved.tensor == tensor]
    told = [
        (node.time, f"saved at v{saved.version}{on(node.site)}" + (saved.state != "intact") * f", then {saved.state}")
        for node, saved in saves[-1:]
    ]
    told += [(event.time, f"v{w.before}→v{w.after}{on(event.site)}") for event, w in story.writes.get(tensor, [])[-1:]]
    return "; ".join(text for _, text in sorted(told))


def _row(story: Story, stops: Stops, tensor: int, saves: list[tuple[Node, Saved]]) -> Row:
    writes = defaultdict(list)
    for event, write in story.writes.get(tensor, ()):
        writes[stops.of_event(event.time)].append((event, write))
    spans: list[Span] = []
    saves.sort(
        key=lambda pair: (
            pair[1] is not story.victim,
            pair[1].state == "intact",
            -(pair[0].needed_at or 0),
            pair[0].time,
        )
    )
    for node, saved in saves:
        start, end = stops.of_node(node.time), stops.of_event(node.needed_at or 0)
        if start >= end or any(start <= span.end and span.start <= end for span in spans):
            continue
        # Merged repeats can put a harmless write inside a span, where it would look like the bug.
        if saved.state == "intact" and any(start < stop < end for stop in writes):
            continue
        spans.append(Span(node, saved, start, end, None if node.freed_at is None else stops.of_event(node.freed_at)))
    name = saves[0][0].name or "the write" if tensor == HIDDEN else story.tensor_name(tensor)
    return Row(name, dict(sorted(writes.items())), spans)
