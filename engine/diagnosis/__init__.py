"""Trace -> findings. Each kind has one rule, in a file under rules/. All are pure functions of the trace."""

from typing import get_args

from ..records import Finding, Severity, Trace
from . import unseen
from .obstacles import obstacle
from .rules import RULES, known_error

__all__ = ["RULES", "diagnose", "known_error", "obstacle"]


def diagnose(trace: Trace) -> list[Finding]:
    """Most serious first."""
    findings: list[Finding] = []
    if (failure := trace.failure) and (known := known_error(failure.message)):
        kind, error = known
        seen = unseen.was_seen(trace, failure, error)
        findings.append(error.explain(trace, failure) if seen else unseen.explain(trace, failure, kind, error))
    for rule in RULES.values():
        found = rule.find(trace) if rule.find else ()
        findings += [one for one in found if not any(rule.same_bug(one, earlier) for earlier in findings)]
    return sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))
