"""On a torch that the test suite has not run on, tries three known faults before the tracer is trusted."""

from functools import cache

import torch

from ..records import Job, Overwrite, Trace
from .names.sites import register_source
from .torch_private import TESTED
from .tracer import Tracer

_FILE = "<self-check>"
_SET_UP = "import torch; w = torch.ones(2, requires_grad=True); h = w * 2; loss = (h * h).sum()\n"
_CAUSE_LINE = 2
_FAULTS = ("h.add_(1)\nloss.backward()", "loss.backward()\nloss.backward()", "h.data.add_(1)\nloss.backward()")


def self_check_warnings() -> list[str]:
    release = ".".join(torch.__version__.split(".")[:2])
    if release in TESTED or passes():
        return []
    return [
        f"These findings cannot be trusted: gradclinic's self-check failed on torch {torch.__version__}. "
        f"It is tested on torch {', '.join(TESTED)}."
    ]


@cache
def passes() -> bool:
    try:
        return all(_blamed_line(_trace(_SET_UP + fault)) == _CAUSE_LINE for fault in _FAULTS)
    except Exception:
        return False


def _trace(source: str) -> Trace:
    register_source(_FILE, source)
    variables: dict[str, object] = {}
    tracer = Tracer(Job(source, _FILE), variables)
    try:
        with torch.enable_grad(), tracer.tracing():
            exec(compile(source, _FILE, "exec"), variables)
    except RuntimeError as error:
        return tracer.finish(error)
    return tracer.finish(None)


def _blamed_line(trace: Trace) -> int | None:
    damage = trace.failure.damage[0] if trace.failure else trace.all(Overwrite)[0].damage
    return trace.stack(damage.site)[0].line if damage else None
