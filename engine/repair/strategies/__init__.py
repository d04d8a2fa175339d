"""Fault -> candidate edits. Each file has one idea, and proposes nothing for a fault that it does not fit."""

import logging

from ..candidate import Candidate
from ..fault import Fault
from . import (
    backward_inputs,
    clone_on_save,
    detach_between_steps,
    detach_shared,
    detach_stored,
    in_place_option,
    no_grad,
    out_of_place,
    recompute,
    reorder,
    retain_graph,
    start_afresh,
    sum_losses,
    to_numpy,
    uncache,
    zero_grad,
)

_STRATEGIES = (
    backward_inputs, clone_on_save, detach_between_steps, detach_shared, detach_stored, in_place_option, no_grad,
    out_of_place, recompute, reorder, retain_graph, start_afresh, sum_losses, to_numpy, uncache, zero_grad,
)  # fmt: skip


def propose(fault: Fault) -> list[Candidate]:
    """Cheapest first."""
    candidates: list[Candidate] = []
    for strategy in _STRATEGIES:
        try:
            candidates += strategy.propose(fault)
        except Exception:  # Code of a shape that one strategy did not foresee must not cost the user the others.
            logging.getLogger(__name__).debug("%s gave up", strategy.__name__, exc_info=True)
    return sorted(candidates, key=lambda candidate: candidate.cost)
