"""Trace -> findings. Each kind has one rule, in a file of its own; all are pure functions of the trace."""

from ..records import Finding, Trace
from . import unseen
from .obstacles import obstacle
from .rules import RULES, kind_of

__all__ = ["diagnose", "obstacle"]

_SILENT = [rule for rule in RULES.values() if hasattr(rule, "find")]
_SEVERITIES = ("error", "warning", "question")


def diagnose(trace: Trace) -> list[Finding]:
    """Most serious first."""
    findings: list[Finding] = []
    if (failure := trace.failure) and (kind := kind_of(failure.message)):
        seen = unseen.was_seen(failure)
        findings.append(RULES[kind].explain(trace, failure) if seen else unseen.explain(trace, failure, kind))
    for rule in _SILENT:
        findings += [found for found in rule.find(trace) if not _same_bug(found, findings)]
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def _same_bug(finding: Finding, earlier: list[Finding]) -> bool:
    """A buffer that carries a stale graph also leaks, and one edit cures both."""

    def carriers(one: Finding) -> set[tuple[str, int]]:
        return {(site.file, site.line) for site in one.sites if site.role == "carrier"}

    return finding.kind == "graph-leak" and any(carriers(finding) & carriers(other) for other in earlier)
