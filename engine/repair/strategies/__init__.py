"""Fault -> candidate edits. Each file has one idea, and proposes nothing for a fault that it does not fit."""

import logging
import pkgutil
from importlib import import_module

from ..candidate import Candidate
from ..fault import Fault

_STRATEGIES = [import_module(f".{module.name}", __name__) for module in pkgutil.iter_modules(__path__)]


def propose(fault: Fault) -> list[Candidate]:
    """Cheapest first."""
    candidates: list[Candidate] = []
    for strategy in _STRATEGIES:
        try:
            candidates += strategy.propose(fault)
        except Exception:  # Code of a shape that one strategy did not foresee must not cost the user the others.
            logging.getLogger(__name__).debug("%s gave up", strategy.__name__, exc_info=True)
    return sorted(candidates, key=lambda candidate: candidate.cost)
