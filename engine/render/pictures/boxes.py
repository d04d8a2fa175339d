"""What each box of the graph says, and how much room that takes. shapes.js draws to the same measures."""

from collections import Counter
from os.path import commonprefix

from ...records import Node, Saved
from .parts import Part
from .records import Box, Condition, Reading, Tag
from .stops import Stops
from .story import Line, Story, count, listing, operation, shared_prefix, shorten

BODY, BADGE, TAG_LINE = 34, 15, 14
MAX_TITLE, MAX_TAGS, MAX_CONTENTS = 18, 3, 12
_CODE_WIDTH, _TEXT_WIDTH = 6.95, 5.7  # Of a character.


class Labeller:
    def __init__(self, story: Story, stops: Stops) -> None:
        self.story, self.stops = story, stops
        self._histories: dict[int, dict[int, int]] = {}

    def box(self, parts: list[Part], roomy: bool) -> Box:
        """`roomy` names every saved tensor, where otherwise they are counted."""
        box = self._parameters(parts) if parts[0].leaf else self._operations(parts, roomy)
        if any(part.carrier for part in parts):
            box.role, box.badge = "carrier", "carries the graph"
        if any(part.focus for part in parts):
            box.role, box.badge = "focus", self._fault()
        texts = [box.badge, *(r.text for r in box.subtitle), *(r.text for tag in box.tags for r in tag.readings)]
        code = max(map(len, [box.title, *(tag.name for tag in box.tags)]))
        padding = 14 if box.shape == "operation" else 20
        box.width = round(max(code * _CODE_WIDTH, max(map(len, texts)) * _TEXT_WIDTH, 40)) + padding
        box.height = BODY + BADGE * bool(box.badge) + sum(TAG_LINE * (1 + bool(tag.name)) + 3 for tag in box.tags)
        return box

    def _fault(self) -> str:
        if self.story.victim is None:
            return "fails here" if any(event.failed for event in self.story.scene.events) else "kept alive"
        return "wrong gradient" if self.story.victim.state == "overwritten" else "fails here"

    def history(self, tensor: int) -> dict[int, int]:
        """A tensor's version after each stop that writes to it."""
        if tensor not in self._histories:
            writes = self.story.writes.get(tensor, [])
            latest = {self.stops.of_event(event.time): write.after for event, write in writes}
            self._histories[tensor] = dict(sorted(latest.items()))
        return self._histories[tensor]

    def _parameters(self, parts: list[Part]) -> Box:
        tensors = [part.node.leaf for part in parts if part.node.leaf is not None]
        first = self.story.scene.tensors[tensors[0]]
        active = {stop for tensor in tensors for stop in self.history(tensor)}.union(*(part.passes for part in parts))
        if len(parts) == 1:
            writes = self.story.writes.get(tensors[0])
            versions = {0: writes[0][1].before if writes else first.version} | self.history(tensors[0])
            subtitle = [Reading(stop, f"version {version}", "intact") for stop, version in versions.items()]
            return Box("parameter", shorten(first.name or "leaf", MAX_TITLE), subtitle, 0, sorted(active), [])
        networks = dict.fromkeys((part.module or "leaf").partition(".")[0] for part in parts)
        title = ".".join(shared_prefix(part.module for part in parts)) or _few(list(networks))
        subtitle = [Reading(0, f"{len(parts):,} params", "intact")]
        return Box("parameter", shorten(title, MAX_TITLE), subtitle, 0, sorted(active), [], folded=True)

    def _operations(self, parts: list[Part], roomy: bool) -> Box:
        lead = next((part for part in parts if part.focus), None) or next((p for p in parts if p.pinned), parts[-1])
        node = lead.node
        repeats = lead.repeats if lead.pinned else min(part.repeats for part in parts)
        single = sum(part.node.op != "TBackward0" for part in parts) <= 1
        module = ".".join(shared_prefix(part.module for part in parts))
        networks = list(dict.fromkeys(part.module.partition(".")[0] for part in parts if part.module))
        name = lead.loss or node.name or next((p.node.name for p in reversed(parts) if p.node.name), None)
        if lead.focus and not lead.loss:
            title, detail = operation(node.op), module or name
        elif single:
            title, detail = name or module or operation(node.op), operation(node.op) if name or module else None
        elif networks and not lead.pinned:
            title, detail = f"{module or _few(networks)}()", None
        else:
            title, detail = name or _few(list(dict.fromkeys(operation(part.node.op) for part in reversed(parts)))), None
        lines = _lines(parts) if not (single or lead.focus) else list(lead.frames[-1:])
        numbers = sorted(number for file, number in lines if file == lines[-1][0])
        where = f"line {numbers[0]}" if numbers else ""
        if numbers and numbers[0] != numbers[-1]:
            where = f"lines {numbers[0]}–{numbers[-1]}"
        subtitle = " · ".join(filter(None, [detail and shorten(detail, 14), where]))
        title = shorten(title, MAX_TITLE) + (f" ×{repeats:,}" if repeats > 1 else "")
        built = set[int]().union(*(part.built for part in parts))
        file, line = lines[-1] if lines else (None, None)
        return Box(
            "operation" if lead.loss is None else "loss",
            title,
            [Reading(0, subtitle, "intact")],
            min(built),
            sorted(built.union(*(part.passes for part in parts))),
            [],
            file,
            line,
            folded=not single or repeats > 1,
            tags=self._tags(parts, lead, roomy and single),
        )

    def _tags(self, parts: list[Part], lead: Part, roomy: bool) -> list[Tag]:
        savers = [part for part in parts if part.saved]
        if not savers:
            return []
        if lead.focus and self.story.victim and not roomy:
            return [self._named(lead.node, self.story.victim)]
        if roomy and len(savers) == 1 and 0 < len(savers[0].node.saved) <= MAX_TAGS:
            node = savers[0].harmed[0][0] if savers[0].harmed and not lead.focus else savers[0].node
            return [self._named(node, saved) for saved in node.saved[:MAX_TAGS]]
        total = sum(part.saved for part in savers)
        start = min(min(part.built) for part in savers)
        readings = [Reading(start, f"{total:,} saved", "intact")]
        harmed = [pair for part in savers for pair in part.harmed]
        if harmed:
            node, saved = min(harmed, key=lambda pair: pair[1].state == "freed")
            number = sum(other.state == saved.state for _, other in harmed)
            onset = next(r for r in self._readings(node, saved) if r.condition == saved.state)
            text = f"{number:,} {saved.state}" + (f" v{saved.version}→v{saved.now}" if saved.state == "stale" else "")
            readings.append(Reading(max(onset.stop, start), text, saved.state))
        elif all(part.freed_at is not None for part in savers):
            freed = self.stops.of_event(max(part.freed_at or 0 for part in savers))
            readings.append(Reading(max(freed, start), f"{total:,} freed", "spent"))
        return [Tag(readings)]

    def _named(self, node: Node, saved: Saved) -> Tag:
        name = self.story.scene.tensors[saved.tensor].name or self.story.saved_name(node, saved).rpartition(" ")[2]
        return Tag(self._readings(node, saved), shorten(name, MAX_TITLE + 2))

    def _readings(self, node: Node, saved: Saved) -> list[Reading]:
        start, kept = self.stops.of_node(node.time), f"saved v{saved.version}"
        readings = {start: Reading(start, f"{kept}, now v{saved.version}", "intact")}

        def add(time: int, text: str, condition: Condition) -> None:
            stop = max(self.stops.of_event(time), *readings)
            readings[stop] = Reading(stop, f"{kept}, {text}", condition)

        for event, write in self.story.writes.get(saved.tensor, []):
            if event.time > node.time and (node.freed_at is None or event.time < node.freed_at):
                if write.before == write.after and saved.state == "overwritten":
                    add(event.time, "overwritten", "overwritten")
                elif write.after != saved.version:
                    add(event.time, f"now v{write.after}", "stale" if saved.state == "stale" else "intact")
        if saved.state == "freed":
            add(node.freed_at or node.needed_at or node.time, "freed", "freed")
        elif saved.state == "intact":
            if node.freed_at is not None:
                add(node.freed_at, "freed", "spent")
        else:
            # The write itself may be among the events that the scene left out.
            text = f"now v{saved.now}" if saved.state == "stale" else "overwritten"
            if all(
                reading.text != f"{kept}, {text}" or reading.condition != saved.state for reading in readings.values()
            ):
                add(node.needed_at or node.time, text, saved.state)
        return list(readings.values())

    def contents(self, parts: list[Part]) -> list[tuple[str, str | None, int | None]]:
        """The list that a selected box opens into."""
        rows: list[tuple[str, str | None, int | None]] = []
        for part in parts[:MAX_CONTENTS]:
            node = part.node
            if node.leaf is not None:
                text = f"{self.story.tensor_name(node.leaf)} {self.story.scene.tensors[node.leaf].shape}"
            else:
                text = f"{node.name} = " if node.name else ""
                text += node.op + (f" in {node.module}" if node.module else "")
                text += f" ×{part.repeats:,}" if part.repeats > 1 else ""
                saved = [f"{self.story.saved_name(node, s)} ({_versions(s)})" for s in node.saved[: MAX_TAGS + 1]]
                text += f"\nsaves {listing(saved, MAX_TAGS + 1)}" if saved else ""
            file, line = part.frames[-1] if part.frames and not part.leaf else (None, None)
            rows.append(("\n".join(shorten(row, 200) for row in text.split("\n", 1)), file, line))
        if rest := parts[MAX_CONTENTS:]:
            common = [f"{n} {op}" for op, n in Counter(operation(part.node.op) for part in rest).most_common(3)]
            text = (
                count(len(rest), "more parameter")
                if parts[0].leaf
                else f"{len(rest):,} more, such as {listing(common)}"
            )
            rows.append((shorten(text, 200), None, None))
        return rows


def _versions(saved: Saved) -> str:
    if saved.state == "stale":
        return f"v{saved.version}, but v{saved.now} when needed"
    return f"v{saved.version}" if saved.state == "intact" else f"v{saved.version}, {saved.state} when needed"


def _few(names: list[str]) -> str:
    both = ", ".join(names)
    return both if len(both) <= 14 or len(names) == 1 else f"{names[0]} +{len(names) - 1}"


def _lines(parts: list[Part]) -> list[Line]:
    """The lines of the innermost function that all the parts ran under; for a module, the line that called it."""
    stacks = [part.frames for part in parts if part.frames]
    depth = len(commonprefix(stacks))
    if depth and all(part.module for part in parts):
        depth -= 1
    return [stack[min(depth, len(stack) - 1)] for stack in stacks]
