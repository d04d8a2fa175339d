"""backward(inputs=...): send a loss's gradient only to the parameters that its own optimizer steps."""

from collections.abc import Iterator

import libcst as cst

from ..candidate import Candidate
from ..edits import Edit
from ..fault import Fault, Place
from ..syntax import dotted, keyword, last_part, receiver, targets, with_keyword
from ..updates import stepped


def propose(fault: Fault) -> Iterator[Candidate]:
    trace = fault.trace
    if len(trace.optimizers) < 2:
        return
    if fault.kind == "cross-loss-gradient":
        for loss in [one for one in trace.losses if fault.mentions(one.site, "cause")][:1]:
            victims = {one.optimizer for one in trace.update_kinds if fault.mentions(one.site, "failure")}
            owners = [trace.optimizers[number].step_site for number in loss.optimizers if number not in victims]
            steps = [place for place in map(fault.place, owners) if place]
            if sum(other.site == loss.site for other in trace.losses if other.optimizers == list(victims)) == 0:
                names = [name for step in steps for name in stepped(step.code, step.statement)]
                yield from _restricted(fault, fault.place(loss.site), names, loss.name)
    elif (fault.by_update or fault.kind == "freed-graph") and (place := fault.place(fault.site)):
        later = (stepped(place.code, one) for one in place.code.following(place.statement))
        yield from _restricted(fault, place, next(filter(None, later), []), fault.loss)


def _restricted(fault: Fault, place: Place | None, owners: list[str], loss: str) -> Iterator[Candidate]:
    if not place or len(owners) != 1 or not isinstance(call := place.node, cst.Call):
        return
    if receiver(call, "backward") and not keyword(call, "inputs"):
        edit = Edit(place.code).replace(call, with_keyword(call, "inputs", _parameters(fault, place, owners[0])))
        reason = f"If {loss} is meant for {owners[0]} alone, backward need not enter the other networks at all."
        yield Candidate("inputs", f"Limit {loss} to the parameters of {owners[0]}", reason, edit, 1.3)


def _parameters(fault: Fault, place: Place, owner: str) -> str:
    """In the words that built the optimizer, where those still hold."""
    trace = fault.trace
    for number, optimizer in enumerate(trace.optimizers):
        built = fault.place(optimizer.site)
        if not built or not isinstance(built.node, cst.Call) or not built.node.args:
            continue
        given = built.node.args[0].value
        network = dotted(receiver(given, "parameters"))
        is_it = last_part(owner) in (last_part(dotted(one)) for one in targets(built.statement))
        is_global = built.code is place.code and built.code.scope(built.node) is built.code.module
        visible = built.beside(place) or is_global or (owner.startswith("self.") and f"{network}".startswith("self."))
        if is_it and network and visible and all(p.trainable for p in trace.parameters if p.optimizer == number):
            return f"list({built.code.text(given)})"
    return f'[p for group in {owner}.param_groups for p in group["params"] if p.requires_grad]'
