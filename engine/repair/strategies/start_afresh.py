"""Empty a list, or reset a running value, that was meant to last for one update."""

from collections.abc import Iterator

import libcst as cst

from ..candidate import Candidate
from ..code import Code, Statement
from ..edits import Edit
from ..fault import Fault, Place
from ..syntax import GROWS, callee, dotted, elements, last_part, reads, receiver, targets

_WHY = "As written, each loss would include what earlier updates have already used."


def propose(fault: Fault) -> Iterator[Candidate]:
    for holder in fault.holders[:2] if fault.kind != "graph-leak" else ():
        spelled, carrier = fault.spelled(holder), fault.carrier(holder)
        if not spelled or not carrier or not fault.renewed(holder):
            continue
        place, name = spelled
        code = place.code
        if holder.collection:
            for cost, names in ((0.9, [name, *_companions(place, carrier, name)]), (1.5, [name])):
                if fault.grows(holder) or cost > 1:
                    edit = Edit(code).after(_last_use(place, names), *(f"{one}.clear()" for one in names))
                    reason = "Each update then sees only what was stored since the one before."
                    title = f"Empty {' and '.join(names)} after each update"
                    yield Candidate("afresh", title, reason, edit, cost, why_different=_WHY)
        if not fault.grows(holder) and (start := _initialisation(place, name)):
            reason = f"Right if each update is meant to start from the same {name}, and not where the last one ended."
            edit = Edit(code).after(_last_use(place, [name]), code.text(start))
            loop = code.loops(place.node)[0]
            if code.parent(code.statements(place.node)[0]) and code.statements(place.node)[1] is loop:
                edit = Edit(code).remove(start).before(code.block(place.statement)[0], start)
            yield Candidate("afresh", f"Reset {name} for each update", reason, edit, 1.7, why_different=_WHY)


def _last_use(place: Place, names: list[str]) -> Statement:
    """Whatever is logged after the step must still find the values."""
    code = place.code
    block = [one for one in (place.statement, *code.following(place.statement)) if not _leaves(one)]
    return block[-1] if block else place.statement


def _leaves(statement: Statement) -> bool:
    return isinstance(statement, cst.Return | cst.Continue | cst.Break | cst.Raise)


def _companions(place: Place, carrier: Place, name: str) -> list[str]:
    """The lists that fill up in step with this one, and are read for the same update."""
    code = place.code
    grown = [(one, dotted(receiver(one))) for one in carrier.code.find(cst.Expr) if callee(one) in GROWS]
    beside = {last_part(other) for one, other in grown if one in carrier.code.block(carrier.statement)}
    anywhere = {last_part(other) for _, other in grown}
    loops = code.loops(place.node)
    region = loops[0] if loops else code.scope(place.node)
    before = [one for one in code.find(cst.BaseSmallStatement, region) if code.order(one) < code.order(place.node)]
    used = reads(code, *(one for one in before if callee(one) not in GROWS))
    used |= reads(code, *(loop.iter for loop in code.find(cst.For, region)))
    rebound = {dotted(target) for one in code.find(cst.Assign, region) for target in targets(one)}
    owner = name.rpartition(".")[0]
    return sorted(
        other
        for other in used - rebound - {name}
        if last_part(other) in beside or (owner and other.rpartition(".")[0] == owner and last_part(other) in anywhere)
    )


def _initialisation(place: Place, name: str) -> cst.Assign | None:
    """The last statement that binds `name` above the loop of the backward pass."""
    code: Code = place.code
    if not (loops := code.loops(place.node)):
        return None
    found = [
        one
        for one in code.find(cst.Assign, code.scope(place.node))
        if code.scope(one) is code.scope(place.node) and code.order(one) < code.order(loops[0])
        if name in map(dotted, targets(one)) and name not in reads(code, one.value)
    ]
    simple = found and (len(targets(found[-1])) == 1 or len(elements(found[-1].value)) == 1)
    return found[-1] if simple else None
