"""The remedy for a graph that is used twice: where a detach helps, and where it would stop a network from training."""

import math
from collections.abc import Collection, Iterable

from ..records import Failure, Holder, Parameter, Scene, Trace
from ..words import listed
from .carriers import short_name


def nodes_below(scene: Scene, roots: Iterable[int], avoided: Collection[int] = ()) -> set[int]:
    """The roots and all that they pass gradients to, without going through `avoided`."""
    seen, pending = set(avoided), list(roots)
    while pending:
        if (number := pending.pop()) not in seen:
            seen.add(number)
            pending += scene.nodes[number].inputs
    return seen.difference(avoided)


def recurrences(scene: Scene | None, holder: Holder) -> set[int]:
    """The times, since the damage, at which the holder was computed from an earlier value of its own."""
    if not scene or not (focus := scene.focus):
        return set()
    carriers = [scene.nodes[carrier.node] for carrier in focus.carriers if carrier.holder.site == holder.site]
    makers = {(node.site, node.op, node.module) for node in carriers}
    earliest: dict[int, float] = {}  # For each node, when the first of the holder's values at or under it was made.
    times = set()
    for number in sorted(nodes_below(scene, focus.path[:1])):  # Nodes are numbered in the order they were made.
        node = scene.nodes[number]
        earliest[number] = min((earliest.get(below, math.inf) for below in node.inputs), default=math.inf)
        if (node.site, node.op, node.module) in makers:
            if earliest[number] < node.time > (focus.cause_time or 0):
                times.add(node.time)
            earliest[number] = min(earliest[number], node.time)
    return times


def carried_remedy(trace: Trace, failure: Failure) -> str:
    """For a graph that `failure.holders` kept from an earlier step."""
    holder = failure.holders[0]
    name = short_name(holder)
    if not holder.written and recurrences(trace.scene, holder):
        return (
            f"If {name} is meant to carry on from one update to the next, detach it after each update, with any other "
            "state. If it is not, reset it for each update."
        )
    if not holder.collection and (remedy := remedy_between_networks(trace, failure, name)):
        return remedy
    if not (starved := _trained_only_through(trace, holder)):
        return (
            f"If it is meant as a constant, detach what goes into {name}. If its gradient is wanted, compute it afresh."
        )
    afresh = "Compute it afresh for each backward pass"
    if holder.collection:
        afresh = f"Empty {name} after each update, or store the inputs and compute from them afresh"
    return f"{afresh}. Do not detach it unless {_names(starved)} should stop training."


def remedy_between_networks(trace: Trace, failure: Failure, name: str) -> str | None:
    """For two networks' losses that share `name`, where the first has had its step. None for any other case."""
    scene = trace.scene
    if not scene or not scene.focus or not (passes := [event for event in scene.events if event.kind == "backward"]):
        return None
    first = next((event for event in reversed(passes) if event.roots and not event.failed), None)
    if not first or first.site is None:
        return None
    stepped = {
        n for n, optimizer in enumerate(trace.optimizers) if any(a.site == first.site for a in optimizer.applied)
    }
    graph = nodes_below(scene, scene.focus.path[:1])
    both = graph & nodes_below(scene, first.roots)
    shared = parameters_among(trace, scene, nodes_below(scene, (n for n in both if scene.nodes[n].leaf is None)))
    own, others = ([one for one in shared if (one.optimizer in stepped) is side] for side in (True, False))
    if not stepped or not shared:
        return None
    if not own:
        return f"Detach {name} where {first.label} uses it, unless that loss is meant to train {_networks(others)} too."
    if first.site == failure.site or all(one.optimizer in stepped for one in parameters_among(trace, scene, graph)):
        return None
    if others:
        return (
            f"Compute {name} again for {failure.loss}, after the step. "
            "Do not detach it: each loss reaches its own network through it."
        )
    return f"Detach {name} where {failure.loss} uses it, unless that loss is meant to train {_networks(own)} too."


def _trained_only_through(trace: Trace, holder: Holder) -> list[Parameter]:
    """The parameters that would get no gradient if what goes into the holder were detached."""
    if not (scene := trace.scene):
        return []
    passes = [event for event in scene.events if event.roots]
    roots, shown = [root for event in passes for root in event.roots], {event.site for event in passes}
    stored = {number for number, node in enumerate(scene.nodes) if node.site == holder.site and node.leaf is None}
    still = {parameter.name for parameter in parameters_among(trace, scene, nodes_below(scene, roots, stored))}
    has_other_loss = [any(applied.site not in shown for applied in optimizer.applied) for optimizer in trace.optimizers]
    return [
        parameter
        for parameter in parameters_among(trace, scene, nodes_below(scene, stored))
        if parameter.name not in still and parameter.optimizer is not None and not has_other_loss[parameter.optimizer]
    ]


def parameters_among(trace: Trace, scene: Scene, nodes: set[int]) -> list[Parameter]:
    """Those among the nodes that an optimizer holds."""
    names = {scene.tensors[leaf].name for number in nodes if (leaf := scene.nodes[number].leaf) is not None}
    return [parameter for parameter in trace.parameters if parameter.name in names and parameter.optimizer is not None]


def _networks(parameters: list[Parameter]) -> str:
    return listed(parameter.network for parameter in parameters)


def _names(parameters: list[Parameter]) -> str:
    return listed(parameter.name for parameter in parameters)
