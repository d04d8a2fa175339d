"""What the script calls the outputs of nodes."""

from collections.abc import Hashable

from .graph import Shadow, Slot
from .spelling import Spelling

_SLICES = ("Select", "Slice", "AsStrided", "Unbind", "Split", "Narrow")


def node_names(shadows: list[Shadow], spelling: Spelling) -> dict[Shadow, str]:
    """Of the nodes that one expression made, the variable holds only the last, at each turn of a loop."""
    inner = {child for shadow in shadows for child in shadow.inputs if child.call.site == shadow.call.site}
    last = {operation_of(shadow) for shadow in shadows if shadow not in inner}
    assigned = {site: spelling.assigned_name(site) for site in {shadow.call.site for shadow in shadows}}
    names = {}
    for shadow in shadows:
        returned = not shadow.leaf and (shadow.shape is not None or shadow not in inner)
        name = assigned[shadow.call.site] if returned and operation_of(shadow) in last else None
        # A write through a view or a slice is recorded on the whole tensor: `memory.actions`, not `self.actions`.
        if shadow.op == "CopySlices" and shadow.call.touched:
            name = shadow.call.touched[0].name or spelling.written(shadow.call.site) or name
        if name:
            names[shadow] = name
    return names


def output_names(names: dict[Shadow, str]) -> dict[object, str]:
    """The same names, to be looked up by a Tracked's `maker` and `shape`."""
    return {(shadow.order, shadow.shape): name for shadow, name in names.items()}


def operation_of(shadow: Shadow) -> Hashable:
    """The same at each turn of a loop."""
    return shadow.call.site, shadow.call.module, shadow.op


def view_name(shadow: Shadow, slot: Slot, spelling: Spelling) -> str | None:
    """The `speed` of `speed = out[:, 0]`, if that view is what the node saved of `out`."""
    if not slot.part:
        return None
    views = [
        view
        for view in shadow.inputs
        if view.op.startswith(_SLICES)
        and any(base.leaf is slot.tensor or base.order == slot.tensor.maker for base in view.inputs)
    ]
    return spelling.assigned_name(views[0].call.site) if len(views) == 1 else None
