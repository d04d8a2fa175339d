"""What the script calls the outputs of nodes."""

from collections.abc import Hashable

from ..model.graph import NodeInfo, Slot
from .source_names import SourceNames

_SLICES = ("Select", "Slice", "AsStrided", "Unbind", "Split", "Narrow")


def node_names(infos: list[NodeInfo], source_names: SourceNames) -> dict[NodeInfo, str]:
    """Of the nodes that one expression made, the variable holds only the last, at each turn of a loop."""
    inner = {child for info in infos for child in info.inputs if child.call.site == info.call.site}
    last = {operation_of(info) for info in infos if info not in inner}
    assigned = {site: source_names.assigned_name(site) for site in {info.call.site for info in infos}}
    names = {}
    for info in infos:
        returned = not info.leaf and (info.shape is not None or info not in inner)
        name = assigned[info.call.site] if returned and operation_of(info) in last else None
        # A write through a view or a slice is recorded on the whole tensor: `memory.actions`, not `self.actions`.
        if info.op == "CopySlices" and info.call.touched:
            name = info.call.touched[0].name or source_names.written(info.call.site) or name
        if name:
            names[info] = name
    return names


def output_names(names: dict[NodeInfo, str]) -> dict[object, str]:
    """The same names, to be looked up by a Tracked's `maker` and `shape`."""
    return {(info.order, info.shape): name for info, name in names.items()}


def operation_of(info: NodeInfo) -> Hashable:
    """The same at each turn of a loop."""
    return info.call.site, info.call.module, info.op


def view_name(info: NodeInfo, slot: Slot, source_names: SourceNames) -> str | None:
    """The `speed` of `speed = out[:, 0]`, if that view is what the node saved of `out`."""
    if not slot.part:
        return None
    views = [
        view
        for view in info.inputs
        if view.op.startswith(_SLICES)
        and any(base.leaf is slot.tensor or base.order == slot.tensor.maker for base in view.inputs)
    ]
    return source_names.assigned_name(views[0].call.site) if len(views) == 1 else None
