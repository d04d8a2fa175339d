"""The verdict on a run, from its gradients. Pure functions of traces."""

from collections.abc import Iterable, Sequence

from ..diagnosis import diagnose, obstacle
from ..errors import UserError
from ..records import Job, Judgement, RouteCheck, Run, Trace, Verdict
from . import reasons
from .gradients import Match, closest, moves
from .schema import Lesson, Note


def job_for(lesson: Lesson, source: str, train: bool = False) -> Job:
    """The short run that is judged or, with `train`, the whole run, for its curves."""
    return Job(source, curves_only=True) if train else Job(source, steps=lesson.steps, gradients=True)


def note_for(lesson: Lesson, fixes: Iterable[str]) -> Note | None:
    chosen = set(fixes)
    return next((note for note in lesson.notes if chosen in map(set, note.when)), None)


def unfit_reference(run: Run) -> str | None:
    """Why this run of a solution cannot serve as a reference: the rest of a sentence that starts with its name."""
    if not run.trace:
        return f"does not finish. {run.problem}"
    if run.trace.failure or run.trace.ending in ("raised", "interrupted"):
        error = next((finding for finding in diagnose(run.trace) if finding.severity == "error"), None)
        cause = reasons.raised(run.trace, error) if error else obstacle(run.trace)
        return f"is not correct. {cause or 'It fails.'}"
    if not any(parameter.updates and moves(parameter) for parameter in run.trace.parameters):
        return "is not correct: it never updates a parameter with a gradient."
    return None


def judge(lesson: Lesson, trace: Trace, references: Sequence[Trace], fixes: Iterable[str] | None = None) -> Judgement:
    """`references` are runs of the solutions, not needed if the run failed. `fixes` is None for an edited script.

    Raises UserError if something other than autograd ended the run.
    """
    judgement = _measure(trace, references)
    note = None if fixes is None else note_for(lesson, fixes)
    if note and note.verdict == judgement.verdict:
        judgement.note = note.text
    return judgement


def _measure(trace: Trace, references: Sequence[Trace]) -> Judgement:
    findings = diagnose(trace)
    error = next((finding for finding in findings if finding.severity == "error"), None)
    if trace.failure and (error or trace.failure.caught):
        return Judgement("raises", reasons.raised(trace, error), findings)
    if trace.failure or trace.ending in ("raised", "interrupted"):
        raise UserError(obstacle(trace) or "The script was interrupted before it could be judged.")

    match = closest(trace, references)
    routes = _routes(trace, match)
    leak = next((one for one in findings if (one.kind, one.severity) == ("graph-leak", "warning")), None)
    verdict: Verdict
    if not match.agrees:
        verdict, reason = "wrong-gradients", reasons.wrong(trace, match, routes)
    elif leak:
        verdict, reason = "leaks", reasons.leaking(leak)
    else:
        verdict, reason = "correct", reasons.right(match)
    return Judgement(verdict, reason, findings, match.comparisons(), routes)


def _routes(trace: Trace, match: Match) -> list[RouteCheck]:
    own = {(route.loss, route.network): route.optimizer for route in trace.routes}
    if match.agrees:  # Whatever way the gradients took, it was a right one.
        return [RouteCheck(loss, network, optimizer, True, True) for (loss, network), optimizer in own.items()]
    right = {(r.loss, match.names.get(r.network, r.network)): r.optimizer for r in match.reference.routes}
    # Losses are known only by name, so those of a script that renames them cannot be lined up.
    if not {loss for loss, _ in own} <= {loss for loss, _ in right}:
        return []
    optimizers = {network: optimizer for (_, network), optimizer in (right | own).items()}
    return [
        RouteCheck(*route, own.get(route, optimizers[route[1]]), in_run=route in own, in_reference=route in right)
        for route in right | own
    ]
