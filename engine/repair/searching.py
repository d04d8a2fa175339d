"""The search for repairs, from the first run of the script to the words that the user reads."""

from collections.abc import Callable

from msgspec.structs import replace

from ..diagnosis import diagnose, obstacle
from ..records import Job, Run
from ..sandbox import Sandbox
from ..words import counted, listed
from . import measuring
from .exploring import MOST_EDITS, Explorer
from .guidance import guidance, needs_intent
from .judge import Judge
from .results import Effect, Rejected, Repair, Search
from .trials import Cancelled, Trial, Trials
from .versions import ScriptVersion

FIRST_UPDATES = 100
_MOST_REJECTED = 4


def search(
    sandbox: Sandbox,
    job: Job,
    *,
    owner: str | None = None,
    seconds: float = 60,
    on_progress: Callable[[str], None] | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> Search:
    """Diagnose the script, and find edits that cure it. Blocks; any thread may call it.

    `seconds` is allowed for finding the fault, and as much again for trying edits. With `owner`, one trial
    runs at a time, beside that owner's other runs.
    """
    trials = Trials(sandbox, owner, seconds, cancelled)
    try:
        job = Job(job.source, job.file, job.args, job.modules, job.path, job.module, seeded=True)
        return _search(trials, job, on_progress or (lambda _: None))
    except Cancelled:
        return Search(cancelled=True)


def _search(trials: Trials, job: Job, report: Callable[[str], None]) -> Search:
    report("Running the script as it is.")
    trial, notes = _first_run(trials, job, report)
    if (trace := trial.run.trace) is None:
        return Search(problem=trial.run.problem, output=trial.run.output)
    findings = diagnose(trace)
    result = Search(findings, notes=notes, problem=obstacle(trace), output=trial.run.output, sources=trace.sources)
    if result.problem and trace.failure and trace.failure.type != "SystemExit":
        result.output += trace.traceback
    if result.problem or not findings:
        return result
    trials.restart_clock()
    original = ScriptVersion(
        job, trace=trace, findings=sorted(findings, key=lambda f: f.severity != "error" and needs_intent(f))
    )
    explorer = Explorer(trials, original, Judge(trials, original, trial.seconds), report)
    offers = explorer.explore()
    result.repairs = [_repair(number, one, offers[0]) for number, one in enumerate(offers, 1)]
    result.rejected = _rejected(explorer.tried, offers)
    result.guidance = list(dict.fromkeys(guidance(one) for one in findings if needs_intent(one) or not offers))
    if explorer.tried:
        result.notes += _extent(explorer.tried, offers, trials)
    for version in offers:
        result.sources = {**version.originals(), **result.sources}
    return result


def _first_run(trials: Trials, job: Job, report: Callable[[str], None]) -> tuple[Trial, list[str]]:
    """Most faults show early. Only a script that looks healthy by then is run on."""
    (trial,) = trials.run([replace(job, steps=FIRST_UPDATES, sampled=True)], trials.left)
    if trial.timed_out and trial.updates > 1:
        (trial,) = trials.run([replace(job, steps=max(1, trial.updates // 4), sampled=True)], trials.seconds)
    elif trial.timed_out:
        problem = f"The script made no update within the {trials.seconds:g} seconds that a search allows it."
        return Trial(Run(problem=problem), 0), []
    trace = trial.run.trace
    if not trace or trace.ending != "stopped" or any(not needs_intent(one) for one in diagnose(trace)):
        return trial, []
    report(f"No fault in the first {trace.updates:,} updates. Running on.")
    (whole,) = trials.run([replace(job, sampled=True)], trials.left, long=True)
    if whole.run.trace:
        return whole, []
    reached = f" It raised nothing in {whole.updates:,}." if whole.timed_out and whole.updates > trace.updates else ""
    stopped = "It did not end within the time allowed." if whole.timed_out else whole.run.problem
    return trial, [f"Only the first {trace.updates:,} updates were examined. {stopped}{reached}"]


def _repair(number: int, version: ScriptVersion, best: ScriptVersion) -> Repair:
    effect, change = _effect(version, best)
    if version.routes:
        change += f" Note that {measuring.of_route(version.routes[0])}."
    if version.fading:
        change += (
            f" After the first updates, {listed(version.fading)} no longer train{'s' * (len(version.fading) == 1)}."
        )
    job, reason = version.job, version.candidates[0].reason
    return Repair(f"repair-{number}", version.title, reason, version.diff(), job.source, job.modules, effect, change)


def _effect(version: ScriptVersion, best: ScriptVersion) -> tuple[Effect, str]:
    difference, candidates = version.difference, version.candidates
    if difference.networks:
        why = next((candidate.why_different for candidate in candidates if candidate.why_different), "")
        return "changes-gradients", f"Changes the gradient of {difference}. {why}".strip()
    if difference.updates and difference.updates >= version.fault_update:
        return "same-gradients", "Same gradients as your code intended."
    unknown = "There were no gradients of the original to compare with"
    if difference.updates:
        unknown = f"Gradients were compared in the first {difference.updates:,} updates only, before the fault"
    elif version.comparable and version.trace and (apart := measuring.difference(version.trace, best.trace)).networks:
        return "changes-gradients", f"{unknown}. It differs from repair 1 in the gradient of {apart}."
    elif not version.comparable:
        unknown = "Gradients could not be compared, since no two runs agree (is the script seeded?)"
    if version.keeps_gradients:
        return "same-gradients", f"{unknown}; an edit of this kind leaves them as written."
    return "changes-gradients", f"{unknown}; an edit of this kind can change them."


def _rejected(tried: list[ScriptVersion], offers: list[ScriptVersion]) -> list[Rejected]:
    """For each approach, one single edit that did not hold."""
    offered = {version.candidates[0].approach for version in offers if len(version.approaches - {"no retain"}) == 1}
    firsts: dict[str, ScriptVersion] = {}
    for version in sorted(tried, key=lambda version: not version.is_tempting):
        if version.objection and version.worth_showing and len(version.candidates) == 1:
            firsts.setdefault(version.candidates[0].approach, version)
    shown = [version for kind, version in firsts.items() if kind not in offered][:_MOST_REJECTED]
    return [
        Rejected(f"rejected-{number}", one.title, one.diff(), one.job.source, one.job.modules, one.objection or "")
        for number, one in enumerate(shown, 1)
    ]


def _extent(tried: list[ScriptVersion], offers: list[ScriptVersion], trials: Trials) -> list[str]:
    limits = f"a search stops at {MOST_EDITS} edits in a row, or after {trials.seconds:g} seconds"
    notes = [f"Tried {counted(len(tried), 'version')} of the script; {limits}."]
    if not offers and trials.left <= 0:
        notes.append("The time ran out before every edit had been tried.")
    if unfinished := [version.reached for version in offers if not version.finished]:
        notes.append(f"The script is long, so the repairs were run for {min(unfinished):,} updates, not to its end.")
    elif offers:
        notes.append("Each repair was run to the end of the script.")
    return notes
