"""Trace -> findings. Each kind has one rule, in a file of its own; all are pure functions of the trace."""

from importlib import import_module
from typing import get_args

from ..records import Finding, Kind, Trace
from . import unseen
from .messages import kind_of
from .obstacles import obstacle

__all__ = ["diagnose", "obstacle"]

# A rule is named after its kind. One for an error has `explain`, and one for a silent fault has `find`.
_RULES = {kind: import_module(f".{kind.replace('-', '_')}", __name__) for kind in get_args(Kind)}
_SILENT = [rule for rule in _RULES.values() if hasattr(rule, "find")]
_SEVERITIES = ("error", "warning", "question")


def diagnose(trace: Trace) -> list[Finding]:
    """Most serious first."""
    findings: list[Finding] = []
    if (failure := trace.failure) and (kind := kind_of(failure.message)):
        seen = unseen.was_seen(failure)
        findings.append(_RULES[kind].explain(trace, failure) if seen else unseen.explain(trace, failure, kind))
    for rule in _SILENT:
        findings += [found for found in rule.find(trace) if not _same_bug(found, findings)]
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def _same_bug(finding: Finding, earlier: list[Finding]) -> bool:
    """A buffer that carries a stale graph also leaks, and one edit cures both."""

    def carriers(one: Finding) -> set[tuple[str, int]]:
        return {(site.file, site.line) for site in one.sites if site.role == "carrier"}

    return finding.kind == "graph-leak" and any(carriers(finding) & carriers(other) for other in earlier)
