"""Runs that record only gradients: they are as fast as `python`, and settle most answers."""

from msgspec.structs import replace

from ..course.answers import normalised, typed_lines
from ..records import Job, OldGraph, Run, Trace
from .pending import trace_of


def gradients_only(job: Job) -> Job:
    """Answers that differ only in comments and layout share the run."""
    return replace(job, source=normalised(job.source), curves_only=True, pictures=False)


def with_typed_lines(run: Run, source: str) -> Run:
    """The run of `gradients_only`, with its sites on the lines of `source`."""
    trace, typed = trace_of(run), typed_lines(source)
    script = next(iter(trace.sources))
    sites = [
        replace(site, line=typed.get(site.line, site.line), span=None) if site.file == script else site
        for site in trace.sites
    ]
    return replace(run, trace=replace(trace, sites=sites, sources=trace.sources | {script: source}))


def without_gradients(run: Run) -> Run:
    """They are most of its size, and a room holds hundreds of passes that wait to be confirmed."""
    trace = trace_of(run)
    return replace(run, trace=replace(trace, parameters=[replace(one, gradients=[]) for one in trace.parameters]))


def updates_by_hand(trace: Trace) -> bool:
    """Only tracing sees such updates."""
    return any(one.updates and one.optimizer is None for one in trace.parameters) or not trace.optimizers


def needs_tracing(trace: Trace) -> bool:
    """Whether something other than its gradients may be wrong with the run."""
    return bool(trace.failure or trace.all(OldGraph)) or updates_by_hand(trace)
