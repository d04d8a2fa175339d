"""Cut a state that is carried from step to step, once its backward pass is done."""

import re
from collections.abc import Iterator

from ....diagnosis.rules.silent.graph_leak import KeptGraphs
from ....records import Holder
from ...candidate import Candidate
from ...edits import Edit
from ...fault import LocatedFault, Place
from ...syntax import last_part, needed_for, reads
from ...updates import end_of

_TRUNCATED = (
    "As written, each loss would be backpropagated through all earlier steps; "
    "stopping at the last update is truncated backpropagation, which is how a carried state is usually trained."
)


def propose(fault: LocatedFault) -> Iterator[Candidate]:
    for rank, holder in enumerate(fault.holders[:2] if not isinstance(fault.evidence, KeptGraphs) else ()):
        if fault.grows(holder) or not fault.renewed(holder) or not (spelled := fault.name_in_scope(holder)):
            continue
        place, name = spelled
        code = place.code
        cost = rank + (0.8 if not holder.written and _is_recurrent(fault.carrier(holder), holder) else 1.4)
        reason = "Its values carry on to the next step, and its used graph stays behind."
        for statement in _detached(name, holder):
            edit = Edit(code).after(end_of(code, place.statement), statement)
            yield Candidate("detach", f"Detach {name} after each update", reason, edit, cost, why_different=_TRUNCATED)


def _is_recurrent(carrier: Place | None, holder: Holder) -> bool:
    """Whether its new value is computed from the old. If not, it is simpler to detach it where it is stored."""
    if carrier is None:
        return False
    code = carrier.code
    loops = code.loops(carrier.node)
    statements = code.above(carrier.node, loops[0] if loops else code.scope(carrier.node))
    sources = needed_for(code, reads(code, carrier.node), statements)
    return last_part(holder.name) in map(last_part, reads(code, carrier.node, *sources))


def _detached(name: str, holder: Holder) -> Iterator[str]:
    """Statements that rebuild the containers which the holder's name shows to be around the tensor."""
    keys = re.findall(r"\[([^]]*)\]", holder.name.rpartition(".")[2])
    sequence = "[{}]" if holder.collection else "tuple({})"
    if not keys:
        yield f"{name} = {name}.detach()"
        if "." in name:  # It may be a field of a named tuple.
            owner = name.rpartition(".")[0]
            yield f"{owner} = type({owner})(*(part.detach() for part in {owner}))"
    elif keys[0][:1] in "'\"…":
        inner = "part.detach()" if len(keys) == 1 else "tuple(one.detach() for one in part)"
        yield f"{name} = {{key: {inner} for key, part in {name}.items()}}"
    else:
        inner = "part.detach()" if len(keys) == 1 else "tuple(one.detach() for one in part)"
        yield f"{name} = {sequence.format(f'{inner} for part in {name}')}"
