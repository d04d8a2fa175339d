"""Look-ups over a scene that the stops, the graph and the timeline share."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from os.path import commonprefix

from ...records import Event, Node, Saved, Scene, Site, Write

Line = tuple[str, int]
_MODULE_METHODS = {"forward", "__call__", "<listcomp>", "<genexpr>", "<dictcomp>", "<lambda>"}


class Story:
    def __init__(self, scene: Scene, sites: list[Site]) -> None:
        self.scene, self.focus = scene, scene.focus
        self.frames: list[tuple[Line, ...]] = []  # Of each site, outermost first.
        self.statements: list[Line] = []  # Of each site, the line outside every module's `forward`.
        for index, site in enumerate(sites):
            here = (site.file, site.line)
            if site.caller is not None and 0 <= site.caller < index:
                self.frames.append((*self.frames[site.caller], here))
                self.statements.append(self.statements[site.caller] if site.function in _MODULE_METHODS else here)
            else:
                self.frames.append((here,))
                self.statements.append(here)
        self.writes: dict[int, list[tuple[Event, Write]]] = defaultdict(list)
        for event in scene.events:
            for write in event.writes:
                self.writes[write.tensor].append((event, write))
        self.passes = {event.time: event for event in scene.events if event.kind == "backward"}
        self.victim = self._victim()

    def _victim(self) -> Saved | None:
        """The saved tensor that the fault is about."""
        if not self.focus:
            return None
        tensor = self.focus.tensor
        harmed = (saved for saved in self.scene.nodes[self.focus.node].saved if saved.state != "intact")
        return max(harmed, key=lambda saved: saved.tensor == tensor, default=None)

    def line(self, site: int | None) -> Line | None:
        return None if site is None else self.frames[site][-1]

    def statement(self, site: int | None) -> Line | None:
        return None if site is None else self.statements[site]

    def after_cause(self, time: int) -> bool:
        """Repeats never roll up across the damage: what was built before it is what suffers."""
        return self.focus is not None and self.focus.cause_time is not None and time > self.focus.cause_time

    def tensor_name(self, tensor: int) -> str:
        found = self.scene.tensors[tensor]
        return found.name or f"an unnamed {found.shape} tensor"

    def saved_name(self, node: Node, saved: Saved) -> str:
        side = "output" if saved.slot.startswith(("result", "output")) else "input"
        return self.scene.tensors[saved.tensor].name or f"{operation(node.op)}’s {side}"

    def tensor_names(self, tensors: Sequence[int]) -> str:
        """'q.weight', or '6 parameters of q1'."""
        if len(tensors) == 1:
            return self.tensor_name(tensors[0])
        found = [self.scene.tensors[tensor] for tensor in tensors]
        counted = count(len(found), "parameter" if all(t.kind == "parameter" for t in found) else "tensor")
        owners = dict.fromkeys((t.name or "").partition(".")[0] for t in found)
        if len(owners) <= 2 and all("." in (t.name or "") for t in found):
            return f"{counted} of {listing(owners)}"
        return listing(t.name or "" for t in found) if len(found) <= 3 and all(t.name for t in found) else counted


@lru_cache(maxsize=1024)
def operation(op: str) -> str:
    return re.sub(r"(?<=.)Backward\d*$", "", op)


def shared_prefix(names: Iterable[str | None]) -> list[str]:
    """The dotted parts that all names start with."""
    return list(commonprefix([name.split(".") if name else [] for name in set(names)]))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(names: Iterable[str], most: int = 3) -> str:
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shorten(text: str, most: int) -> str:
    """Keeps both ends, since the end of a dotted name says the most."""
    text = "".join(char if char.isprintable() else " " for char in text)
    head = (most - 1) // 3
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"
