"""Detach a tensor in one of the two losses that share it."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

import libcst as cst

from ....diagnosis.rules.errors.freed_graph import FreedGraph
from ....diagnosis.rules.silent.cross_loss_gradient import StrayGradient
from ....records import Scene
from ...candidate import Candidate
from ...edits import Edit
from ...fault import LocatedFault, Place
from ...syntax import atom, dotted, operands, targets, uses

_MOST_GUESSES = 3


def propose(fault: LocatedFault) -> Iterator[Candidate]:
    if not (scene := fault.trace.scene):
        return
    if isinstance(fault.evidence, StrayGradient):
        yield from _from_other_network(fault, scene, fault.evidence)
    elif isinstance(fault.evidence, FreedGraph) or (fault.by_update and fault.holders):
        passes = [event for event in scene.events if event.kind == "backward" and event.roots]
        last = next((event for event in reversed(passes) if event.site == fault.site), None)
        earlier = [event for event in passes if last and event.time < last.time and event.site != last.site]
        if last and fault.damage:
            first = next(
                (e for e in reversed(earlier) if e.site == fault.damage.site), earlier[-1] if earlier else None
            )
            for one, other, cost in ((first, last, 1), (last, first, 1.1)) if first else ():
                assert one and other
                shared = {node for node in _below(scene, other.roots) if scene.nodes[node].leaf is None}
                reason = f"{one.label} then treats it as a constant, and only {other.label} trains what computed it."
                yield from _cutting(fault, scene, one.roots, shared, one.label, reason, cost + 2 * fault.by_update)


def _from_other_network(fault: LocatedFault, scene: Scene, stray: StrayGradient) -> Iterator[Candidate]:
    trace, loss, victim = fault.trace, stray.loss, stray.update.optimizer
    theirs = {p.name for p in trace.parameters if p.optimizer == victim}
    mine = {p.name for p in trace.parameters if p.optimizer not in (victim, None)}
    reaches: dict[int, set[str | None]] = {}
    for number in _inputs_first(scene):
        node = scene.nodes[number]
        leaf = {scene.tensors[node.leaf].name} if node.leaf is not None else set()
        reaches[number] = leaf.union(*(reaches.get(one, ()) for one in node.inputs))
    foreign = {n for n, names in reaches.items() if names & theirs and not names & mine and scene.nodes[n].leaf is None}
    if len(loss.optimizers) > 1:
        roots = [number for number, node in enumerate(scene.nodes) if node.site == loss.origin]
        reason = f"If {loss.name} should only read it, this keeps that loss from training what computed it."
        yield from _cutting(fault, scene, roots, foreign, loss.name, reason, 1)


def _cutting(
    fault: LocatedFault, scene: Scene, roots: list[int], avoided: set[int], loss: str, reason: str, cost: float
) -> Iterator[Candidate]:
    """Cut every edge by which `roots` lead into `avoided`."""
    edges = {
        (scene.nodes[below].site, scene.nodes[above].site): scene.nodes[below].name
        for above in sorted(_below(scene, roots, avoided))
        for below in scene.nodes[above].inputs
        if below in avoided and scene.nodes[below].site != scene.nodes[above].site
    }
    choices = [found for (made, used), name in edges.items() if (found := _operands(fault, made, used, name))]
    for guess in list(zip_longest(*choices))[:_MOST_GUESSES]:
        places = [place for one, options in zip(guess, choices, strict=True) for place in one or options[0]]
        code = places[0].code
        edit = Edit(code)
        for place in places:
            if place.code is code and isinstance(place.node, cst.BaseExpression):
                edit.replace(place.node, f"{atom(code, place.node)}.detach()")
        names = " and ".join(dict.fromkeys(code.brief(node) for node in edit.replaced))
        why = "That is right if this loss is not meant to train that network."
        yield Candidate(f"detach in {loss}", f"Detach {names} in {loss}", reason, edit, cost, why_different=why)


def _operands(fault: LocatedFault, made: int | None, used: int | None, name: str | None) -> list[list[Place]]:
    """Where the operation at `used` is given the result of `made`: one answer, or several guesses."""
    if met := fault.meet(made, used):
        producer, consumer = met
        code = producer.code
        if producer.node is not consumer.node and code.contains(consumer.node, producer.node):
            return [[producer]]
        names = [one for one in map(dotted, targets(producer.statement)) if one]
        found = [uses(code, consumer.node, {one}) for one in ([name] if name and name in names else names)]
        if any(found):
            return [[Place(code, _item(consumer, use)) for use in each] for each in found if each]
    inner = fault.place(used)
    return [[Place(inner.code, one)] for one in operands(inner.node)] if inner else []


def _item(place: Place, node: cst.CSTNode) -> cst.CSTNode:
    """`out["pose"]`, since `out` may be a dict."""
    while isinstance(outer := place.code.parent(node), cst.Subscript) and outer is not place.node:
        node = outer
    return node


def _below(scene: Scene, roots: Iterable[int], avoided: Iterable[int] = ()) -> set[int]:
    seen, pending = set(avoided), list(roots)
    while pending:
        if (number := pending.pop()) not in seen:
            seen.add(number)
            pending += scene.nodes[number].inputs
    return seen.difference(avoided)


def _inputs_first(scene: Scene) -> list[int]:
    order, seen = [], set()
    pending = [(number, False) for number in range(len(scene.nodes))]
    while pending:
        number, ready = pending.pop()
        if ready:
            order.append(number)
        elif number not in seen:
            seen.add(number)
            pending += [(number, True), *((one, False) for one in scene.nodes[number].inputs)]
    return order
