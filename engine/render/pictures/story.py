"""Look-ups over a scene that the stops, the graph and the timeline share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...records import Event, Node, Saved, Scene, Site, Write
from ...words import counted, listed, operation, shared_length

Line = tuple[str, int]
HIDDEN = -1  # In place of a tensor, for a node such as CopySlices that does not show what it saved.
_DEEPEST = 50  # Frames. Beyond them, only the innermost is kept.
_MODULE_METHODS = {"forward", "__call__", "<listcomp>", "<genexpr>", "<dictcomp>", "<lambda>"}


class Story:
    def __init__(self, scene: Scene, sites: list[Site]) -> None:
        self.scene, self.focus = scene, scene.focus
        self.frames: list[tuple[Line, ...]] = []  # Of each site, outermost first.
        self.statements: list[tuple[Line, ...]] = []  # The same, up to where a module's `forward` is entered.
        for site in sites:
            here = (site.file, site.line)
            if site.caller is not None:
                self.frames.append((*self.frames[site.caller][:_DEEPEST], here))
                outer = self.statements[site.caller]
                inside = site.function in _MODULE_METHODS or outer != self.frames[site.caller]
                self.statements.append(outer if inside else self.frames[-1])
            else:
                self.frames.append((here,))
                self.statements.append((here,))
        self.writes: dict[int, list[tuple[Event, Write]]] = defaultdict(list)
        for event in scene.events:
            for write in event.writes:
                self.writes[write.tensor].append((event, write))
        self.passes = {event.time: event for event in scene.events if event.kind == "backward"}
        self.victim = self._victim()
        self.failed = any(event.failed for event in scene.events)
        # A leak harms no one node: all there is to point at is what keeps the graph alive.
        leaks = self.focus and not (self.victim or self.failed)
        self.holder = (
            (self.focus.node if self.focus.carrier is None else self.focus.carrier) if self.focus and leaks else None
        )
        self.cause = next((event for event in scene.events if self.focus and event.time == self.focus.cause_time), None)

    def _victim(self) -> Saved | None:
        """The saved tensor that the fault is about."""
        if not self.focus:
            return None
        tensor, node = self.focus.tensor, self.scene.nodes[self.focus.node]
        if not node.saved and node.freed_at in self.passes and node.freed_at == self.focus.cause_time:
            return Saved("", HIDDEN, 0, 0, "freed")
        harmed = (saved for saved in node.saved if saved.state != "intact")
        return max(harmed, key=lambda saved: saved.tensor == tensor, default=None)

    def line(self, site: int | None) -> Line | None:
        return None if site is None else self.frames[site][-1]

    def statement(self, site: int | None) -> tuple[Line, ...]:
        return () if site is None else self.statements[site]

    def after_cause(self, time: int) -> bool:
        """Repeats never roll up across the damage: what was built before it is what suffers."""
        return self.focus is not None and self.focus.cause_time is not None and time > self.focus.cause_time

    def tensor_name(self, tensor: int) -> str:
        found = self.scene.tensors[tensor]
        return found.name or f"an unnamed {found.shape} tensor"

    def saved_name(self, node: Node, saved: Saved) -> str:
        if saved.tensor == HIDDEN:
            return f"the {operation(node.op)} node"
        side = "output" if saved.slot.startswith(("result", "output")) else "input"
        return self.scene.tensors[saved.tensor].name or f"{operation(node.op)}’s {side}"

    def tensor_names(self, tensors: Sequence[int]) -> str:
        """'q.weight', or '6 parameters of q1'."""
        if len(tensors) == 1:
            return self.tensor_name(tensors[0])
        found = [self.scene.tensors[tensor] for tensor in tensors]
        how_many = counted(len(found), "parameter" if all(t.kind == "parameter" for t in found) else "tensor")
        owners = dict.fromkeys((t.name or "").partition(".")[0] for t in found)
        if len(owners) <= 2 and all("." in (t.name or "") for t in found):
            return f"{how_many} of {listed(owners)}"
        return listed(t.name or "" for t in found) if len(found) <= 3 and all(t.name for t in found) else how_many


def shared_prefix(names: Iterable[str | None]) -> list[str]:
    """The dotted parts that all names start with."""
    dotted = [f"{name}." if name else "" for name in names]
    first, last = min(dotted).split(".")[:-1], max(dotted).split(".")[:-1]
    return first[: shared_length(first, last)]


def shorten(text: str, most: int) -> str:
    """A dotted name loses its middle, since its ends say the most: "q1…fc3.weight"."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    if len(text) <= most:
        return text
    if len(text) < 200 and re.fullmatch(r"[\w.]+(\(\))?", text):
        first, *rest = text.split(".")
        for head in (first, ""):
            for start in range(len(rest)):
                if len(short := f"{head}…{'.'.join(rest[start:])}") <= most and (start < len(rest) - 1 or not head):
                    return short
    return f"{text[: most - 1]}…"
