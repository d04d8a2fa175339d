"""Trace -> findings. Each kind has one rule, in a file of its own; all are pure functions of the trace."""

from ..records import Finding, Trace
from . import (
    cross_loss_gradient,
    freed_graph,
    graph_leak,
    leaf_in_place,
    missing_zero_grad,
    modified_in_place,
    never_updated,
    no_grad_path,
    non_scalar_backward,
    numpy_on_grad,
    unversioned_write,
)
from .messages import kind_of
from .obstacles import obstacle

__all__ = ["diagnose", "obstacle"]

_RAISED = {
    "modified-in-place": modified_in_place.explain,
    "freed-graph": freed_graph.explain,
    "no-grad-path": no_grad_path.explain,
    "leaf-in-place": leaf_in_place.explain,
    "non-scalar-backward": non_scalar_backward.explain,
    "numpy-on-grad": numpy_on_grad.explain,
}
_SILENT = (unversioned_write, missing_zero_grad, graph_leak, never_updated, cross_loss_gradient)
_SEVERITIES = ("error", "warning", "question")


def diagnose(trace: Trace) -> list[Finding]:
    """Most serious first."""
    findings = []
    if trace.failure and (kind := kind_of(trace.failure.message)):
        findings.append(_RAISED[kind](trace, trace.failure))
    for rule in _SILENT:
        findings += [found for found in rule.find(trace) if not _same_bug(found, findings)]
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def _same_bug(finding: Finding, earlier: list[Finding]) -> bool:
    """A buffer that carries a stale graph also leaks, and one edit cures both."""

    def carriers(one: Finding) -> set[tuple[str, int]]:
        return {(site.file, site.line) for site in one.sites if site.role == "carrier"}

    return finding.kind == "graph-leak" and any(carriers(finding) & carriers(other) for other in earlier)
