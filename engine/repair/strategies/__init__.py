"""A fault -> candidate edits. Each file in the folders below has one `propose`, which knows its evidence by type."""

import logging
import pkgutil
from importlib import import_module

from ...diagnosis import RULES
from ...records import Finding, Trace
from ..candidate import Candidate
from ..fault import LocatedFault

_FILES = [module.name for module in pkgutil.walk_packages(__path__, f"{__name__}.") if not module.ispkg]
_STRATEGIES = [import_module(file).propose for file in sorted(_FILES, key=lambda file: file.rpartition(".")[2])]


def propose(fault: LocatedFault) -> list[Candidate]:
    """Cheapest first."""
    if RULES[fault.finding.kind].author_must_decide:
        return []
    candidates: list[Candidate] = []
    for strategy in _STRATEGIES:
        try:
            candidates += strategy(fault)
        except Exception:  # If one strategy fails on code that it did not foresee, the others still run.
            logging.getLogger(__name__).debug("%s gave up", strategy.__module__, exc_info=True)
    return sorted(candidates, key=lambda candidate: candidate.cost)


def has_edits(trace: Trace, finding: Finding) -> bool:
    return bool(propose(LocatedFault(trace, finding)))
