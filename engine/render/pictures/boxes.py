"""What each box of the graph says, and how much room that takes. assets/shapes.js draws to the same measures."""

from collections import Counter
from statistics import multimode

from ...records import Saved
from ...words import counted, listed, operation, shared_length
from .parts import Part
from .records import Box, Reading
from .stops import Stops
from .story import Line, Story, shared_prefix, shorten
from .tags import MAX_TAGS, tags_of

BODY, BADGE, TAG_LINE = 34, 15, 14
MAX_TITLE, MAX_CONTENTS = 18, 12
_CODE_WIDTH, _TEXT_WIDTH, _BOLD_WIDTH = 6.95, 5.4, 5.9  # Of a character.


def describe(story: Story, stops: Stops, parts: list[Part], roomy: bool) -> Box:
    box = _parameters(story, stops, parts) if parts[0].leaf else _operations(story, stops, parts, roomy)
    if story.cause and any(part.cause for part in parts):
        line = story.line(story.cause.site)
        box.role, box.badge = "cause", "freed it" if story.cause.kind == "backward" else "changed"
        if line:
            box.badge += f" · line {line[1]}"
            box.file, box.line = line
    if any(part.carrier for part in parts):
        box.role, box.badge = "carrier", "carries the graph" if story.holder is None else "keeps it alive"
    if any(part.focus for part in parts):
        box.role, box.badge = (
            "focus",
            "wrong gradient" if story.victim and story.victim.state == "overwritten" else "fails here",
        )
    padding = 12 if box.shape == "operation" else 20
    widths = [len(box.title) * _CODE_WIDTH + padding, len(box.badge) * _BOLD_WIDTH + 6, 52]
    widths += [len(reading.text) * _TEXT_WIDTH + padding for reading in box.subtitle]
    for tag in box.tags:
        widths += [len(tag.name) * _CODE_WIDTH + padding]
        widths += [len(reading.text) * _BOLD_WIDTH + padding + 6 for reading in tag.readings]
    box.width = round(max(widths))
    box.height = BODY + BADGE * bool(box.badge) + sum(TAG_LINE * (1 + bool(tag.name)) + 3 for tag in box.tags)
    return box


def _parameters(story: Story, stops: Stops, parts: list[Part]) -> Box:
    tensors = [part.node.leaf for part in parts if part.node.leaf is not None]
    writes = [pair for tensor in tensors for pair in story.writes.get(tensor, ())]
    versions = {stops.of_event(event.time): write.after for event, write in writes}
    active = sorted(set(versions).union(*(part.passes for part in parts)))
    if len(parts) == 1:
        leaf = story.scene.tensors[tensors[0]]
        versions = {0: writes[0][1].before if writes else leaf.version} | versions
        subtitle = [Reading(stop, f"version {version}", "intact") for stop, version in sorted(versions.items())]
        return Box("parameter", shorten(leaf.name or "leaf", MAX_TITLE), subtitle, 0, active, [])
    networks = dict.fromkeys((part.module or "leaf").partition(".")[0] for part in parts)
    title = ".".join(shared_prefix(part.module for part in parts)) or _few(list(networks))
    subtitle = [Reading(0, f"{len(parts):,} params", "intact")]
    return Box("parameter", shorten(title, MAX_TITLE), subtitle, 0, active, [], folded=True)


def _operations(story: Story, stops: Stops, parts: list[Part], roomy: bool) -> Box:
    lead = next((part for part in parts if part.focus), None) or next((p for p in parts if p.pinned), parts[-1])
    repeats = lead.repeats if lead.pinned else max(multimode(part.repeats for part in parts))
    single = sum(part.node.op != "TBackward0" for part in parts) <= 1
    name, op = lead.loss or lead.node.name, operation(lead.node.op)
    lines, detail = list(lead.frames[-1:]), None
    if lead.focus and not lead.loss:
        title, detail = op, lead.module or name
    elif lead.focus and not story.victim and lead.node.shape:
        title, detail = name or op, f"shape {lead.node.shape}"
    elif single or lead.carrier:
        title = name or (lead.module if lead.module and "." in lead.module else op)
        detail = op if title != op and not lead.loss else None
    else:
        title, lines = _summary(parts)
        title = name or op if lead.pinned else title
    numbers = sorted(number for file, number in lines if file == lines[-1][0])
    where = (
        "" if not numbers else f"line {numbers[0]}" if len(set(numbers)) == 1 else f"lines {numbers[0]}–{numbers[-1]}"
    )
    built = set[int]().union(*(part.built for part in parts))
    file, line = lines[-1] if lines else (None, None)
    return Box(
        "operation" if lead.loss is None else "loss",
        shorten(title, MAX_TITLE + 8 * bool(lead.loss)) + (f" ×{repeats:,}" if repeats > 1 else ""),
        [Reading(0, " · ".join(filter(None, [detail and shorten(detail, 16), where])), "intact")],
        min(built),
        sorted(built.union(*(part.passes for part in parts))),
        [],
        file,
        line,
        folded=not single or repeats > 1,
        tags=tags_of(story, stops, parts, roomy and single),
    )


def _summary(parts: list[Part]) -> tuple[str, list[Line]]:
    """A title for several parts, and their lines in the innermost function that they all ran under."""
    modules = {part.module for part in parts if part.module}
    # An activation function between two layers runs in their parent, and should not cost them their name.
    innermost = modules - {module.rpartition(".")[0] for module in modules}
    module = ".".join(shared_prefix(innermost)) if innermost else ""
    stacks = [part.frames if "." in module else part.statement for part in parts if part.frames]
    depth = shared_length(min(stacks), max(stacks)) if stacks else 0
    lines = [stack[min(depth, len(stack) - 1)] for stack in stacks]

    if all(part.module for part in parts):
        return f"{module or _few(sorted({name.partition('.')[0] for name in modules}))}()", lines
    labels = {
        part.statement: f"{part.module.partition('.')[0]}()" if part.module else part.node.name
        for part in parts
        if part.module or part.node.name
    }
    names = [name for name in labels.values() if name] or [operation(part.node.op) for part in parts]
    return _few(list(dict.fromkeys(reversed(names)))), lines


def _few(names: list[str]) -> str:
    both = ", ".join(names)
    return both if len(both) <= 10 or len(names) == 1 else f"{names[0]} etc."


def contents(story: Story, parts: list[Part]) -> list[tuple[str, str | None, int | None]]:
    """The list that a selected box opens into."""
    rows: list[tuple[str, str | None, int | None]] = []
    for part in parts[:MAX_CONTENTS]:
        node = part.node
        if node.leaf is not None:
            rows.append(
                (shorten(f"{story.tensor_name(node.leaf)} {story.scene.tensors[node.leaf].shape}", 200), None, None)
            )
            continue
        text = (f"{node.name} = " if node.name else "") + node.op + (f" in {node.module}" if node.module else "")
        text = shorten(text, 200) + (f" ×{part.repeats:,}" if part.repeats > 1 else "")
        saved = [f"{shorten(story.saved_name(node, one), 80)} ({_versions(one)})" for one in node.saved]
        file, line = part.frames[-1] if part.frames else (None, None)
        rows.append((f"{text}\nsaves {listed(saved, MAX_TAGS + 1)}" if saved else text, file, line))
    if rest := parts[MAX_CONTENTS:]:
        common = [f"{n} {op}" for op, n in Counter(operation(part.node.op) for part in rest).most_common(3)]
        text = counted(len(rest), "more parameter") if parts[0].leaf else f"{len(rest):,} more, with {listed(common)}"
        rows.append((shorten(text, 200), None, None))
    return rows


def _versions(saved: Saved) -> str:
    if saved.state == "stale":
        return f"v{saved.version}, but v{saved.now} when needed"
    return (
        f"v{saved.version}" if saved.state == "intact" else f"v{saved.version}, but {saved.state} before it is needed"
    )
