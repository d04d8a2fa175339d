"""Run a lesson's script in the sandbox and judge it."""

import threading
from collections.abc import Iterable
from functools import partial

from msgspec.structs import replace

from ..course.answers import RightAnswer, further_answers, normalised, solutions, toggle_set_of, with_settings_of
from ..course.composer import choose, compose
from ..course.schema import Lesson
from ..diagnosis import diagnose
from ..errors import UserError
from ..judging.attempt import Attempt
from ..judging.gradients import ANSWER, TOGGLE, Match, Tolerance, compare
from ..judging.reasons import mixed, right, unexamined
from ..judging.verdicts import job_for, judge, measured, unfit_reference, with_note
from ..recent import Recent
from ..records import Job, Judgement, Run, Trace
from ..sandbox import Sandbox, Ticket
from .mixed_draws import networks_that_mix_draws
from .pending import Pending, trace_of
from .whole_run import confirm, first_job, needs_tracing, updates_by_hand

KEPT_REFERENCES = 256
KEPT_PASSES = 2_000

Matches = list[tuple[RightAnswer, Match]]


class Examiner:
    """Keeps the runs of each lesson's right answers. Any thread may call any method."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._references: Recent[Ticket] = Recent(KEPT_REFERENCES)
        self._passes: Recent[str] = Recent(KEPT_PASSES)  # The reason for each confirmed pass.
        self._lock = threading.Lock()

    def submit(
        self, lesson: Lesson, fixes: Iterable[str] = (), *, source: str | None = None, owner: str | None = None,
        may_hurry: bool = False,
    ) -> Pending:  # fmt: skip
        """Start on the first verdict for these fixes or, given `source`, for a learner's own version of the script.

        With `may_hurry`, an answer may get no pictures while others are waiting.
        """
        if source is None:
            source = compose(lesson, chosen := choose(lesson, fixes))
            job, conclude = job_for(lesson, source), partial(self._judge_toggles, lesson, chosen)
        elif may_hurry and self._sandbox.is_busy() and self._is_long(lesson):
            job, conclude = _gradients_only(job_for(lesson, source)), partial(self._judge_in_a_hurry, lesson)
        else:
            job, conclude = job_for(lesson, source), partial(self._judge_answer, lesson)
        pending = Pending(self._sandbox, source, job, conclude, owner)
        self.references(lesson)
        return pending

    def confirm(self, attempt: Attempt, *, owner: str | None = None) -> Pending:
        """Start on the final verdict for an `unconfirmed` attempt. Those equal but for comments and layout share it."""
        job = first_job(attempt)
        key = job, attempt.unconfirmed
        if (reason := self._passes.get(key)) and attempt.judgement:
            passed = Attempt(attempt.source, attempt.run, replace(attempt.judgement, reason=reason))
            return Pending(self._sandbox, attempt.source, attempt.run, lambda _: passed, owner)

        def conclude(pending: Pending) -> Attempt:
            final = confirm(attempt, pending)
            if final.passed and final.judgement and not trace_of(pending.ticket.wait()).failure:
                self._passes.put(key, final.judgement.reason)
            return final

        return Pending(self._sandbox, attempt.source, job, conclude, owner, long=True)

    def examine(
        self, lesson: Lesson, fixes: Iterable[str] = (), *, source: str | None = None, owner: str | None = None
    ) -> Attempt:
        """Wait for the final verdict."""
        attempt = self.submit(lesson, fixes, source=source, owner=owner).result()
        return self.confirm(attempt, owner=owner).result() if attempt.unconfirmed else attempt

    def references(self, lesson: Lesson) -> list[Ticket]:
        """One run for each solution, started if need be. They have no owner, so no learner's toggle cancels them."""
        return [self._reference(job_for(lesson, solution.source)) for solution in solutions(lesson)]

    def warm_up(self, lesson: Lesson) -> None:
        """Start every run that a first verdict may be compared with."""
        self.references(lesson)
        for answer in solutions(lesson) + further_answers(lesson):
            self._reference(replace(_redrawn(job_for(lesson, "")), source=answer.source))

    def _is_long(self, lesson: Lesson) -> bool:
        """Whether its solution is known to train on after the judged steps."""
        run = self.references(lesson)[0].wait(0)
        return bool(run and run.trace and run.trace.ending == "stopped" and not lesson.is_demonstration)

    def _reference(self, job: Job) -> Ticket:
        with self._lock:
            ticket = self._references.get(job)
            if not ticket or ((run := ticket.wait(0)) and not run.trace):  # Lost to a full queue or a limit.
                self._references.put(job, ticket := self._sandbox.submit(job))
            return ticket

    def _traces(self, lesson: Lesson, job: Job, answers: list[RightAnswer]) -> dict[RightAnswer, Trace]:
        """The same job with each of these scripts."""
        tickets = {answer: self._reference(replace(job, source=answer.source)) for answer in answers}
        for run in (ticket.wait() for ticket in tickets.values()):
            # With other draws a solution may have nothing to learn, which is no fault of the lesson's.
            if unfit_reference(run) and not (job.draws_by_iteration and run.trace):
                # Its fault may quote the solution, which a workshop keeps closed.
                why = run.problem or "`gradclinic author verify` says why."
                raise UserError(f"There is nothing to compare with: a solution of lesson {lesson.id} fails. {why}")
        return {answer: trace_of(ticket.wait()) for answer, ticket in tickets.items()}

    def _judge_toggles(self, lesson: Lesson, fixes: tuple[str, ...], pending: Pending) -> Attempt:
        run = pending.ticket.wait()
        trace = trace_of(run)
        # A run that failed is judged without references, so the first look at a bug waits for one run only.
        needed = [] if trace.failure or lesson.is_demonstration else solutions(lesson)
        references = self._traces(lesson, job_for(lesson, pending.source), needed)
        return Attempt(pending.source, run, judge(lesson, trace, list(references.values()), fixes))

    def _judge_in_a_hurry(self, lesson: Lesson, pending: Pending) -> Attempt:
        """Only a plain pass or a plain difference is given without tracing."""
        source, job, run = pending.source, job_for(lesson, pending.source), pending.ticket.wait()
        if (trace := trace_of(run)).ending == "stopped" and not (trace.failure or updates_by_hand(trace)):
            fixes, references = toggle_set_of(lesson, source), self._traces(lesson, job, solutions(lesson))
            matches = _matches(trace, references, TOGGLE)
            if (agreed := [pair for pair in matches if pair[1].agrees]) and not needs_tracing(trace):
                judgement = Judgement("correct", right(agreed[0][1]), [], agreed[0][1].comparisons())
                answers = tuple(with_settings_of(source, lesson, answer) for answer, _ in agreed)
                return Attempt(source, run, with_note(lesson, judgement, fixes), unconfirmed=answers)
            closest = _closest(matches := _matches(trace, references, ANSWER), solutions(lesson))
            is_typed_toggle = fixes is not None and normalised(source) == normalised(compose(lesson, fixes))
            differs = not (is_typed_toggle or any(match.agrees for _, match in matches))
            reason = unexamined(closest) if differs and self._sandbox.is_busy() else None
            if reason and not self._closer_with_other_draws(lesson, _redrawn(job), matches, pending):
                judgement = Judgement("wrong-gradients", reason, [], closest.comparisons())
                return Attempt(source, run, with_note(lesson, judgement, fixes))
        return self._judge_answer(lesson, pending, pending.submit(job))

    def _judge_answer(self, lesson: Lesson, pending: Pending, ticket: Ticket | None = None) -> Attempt:
        source, job = pending.source, job_for(lesson, pending.source)
        fixes = toggle_set_of(lesson, source)
        run = (ticket or pending.ticket).wait()
        trace = trace_of(run)
        if lesson.is_demonstration and fixes is None:
            raise UserError(f"Lesson {lesson.id} has no bug, so there is no repair to grade. Use `gradclinic check`.")
        if trace.failure or trace.ending == "interrupted" or lesson.is_demonstration:
            return Attempt(source, run, judge(lesson, trace, [], fixes))

        # The lesson's author has judged the toggles, so typing one in gets the same verdict.
        is_toggle = fixes is not None and normalised(source) == normalised(compose(lesson, fixes))
        matches = _matches(trace, self._traces(lesson, job, solutions(lesson)), TOGGLE if is_toggle else ANSWER)
        if not is_toggle and not any(match.agrees for _, match in matches):
            job = _redrawn(job)
            matches += self._closer_with_other_draws(lesson, job, matches, pending)
            for answer, match in matches:
                if match.agrees and (mixing := networks_that_mix_draws(match, job, answer.source, pending)):
                    return Attempt(source, run, Judgement("wrong-gradients", mixed(mixing), diagnose(trace)))
        closest = _closest(matches, solutions(lesson))
        judgement = with_note(lesson, measured(trace, closest, is_toggle=fixes is not None), fixes)
        if judgement.verdict != "correct" or closest.is_whole:
            return Attempt(source, run, judgement)
        agreed = [with_settings_of(source, lesson, answer) for answer, match in matches if match.agrees]
        return Attempt(source, run, judgement, unconfirmed=tuple(agreed))

    def _closer_with_other_draws(self, lesson: Lesson, job: Job, plain: Matches, pending: Pending) -> Matches:
        """The matches of the job's run. Most wrong answers come no closer, which a run without tracing can show."""
        trace = plain[0][1].trace
        quick = None if updates_by_hand(trace) else pending.submit(_gradients_only(job))
        references = self._traces(lesson, job, solutions(lesson) + further_answers(lesson))
        references = {answer: one for answer, one in references.items() if not unfit_reference(Run(one))}
        if quick:
            matches = _matches(trace_of(quick.wait()), references, ANSWER)
            is_closer = _closest(plain + matches, solutions(lesson)).trace is not trace
            if not is_closer and not any(match.agrees for _, match in matches):
                return []
        redrawn = trace_of(pending.submit(job).wait())
        return [] if redrawn.failure else _matches(redrawn, references, ANSWER)


def _redrawn(job: Job) -> Job:
    return replace(job, source=normalised(job.source), draws_by_iteration=True, pictures=False)


def _gradients_only(job: Job) -> Job:
    """As fast as `python`, and shared by answers that differ only in comments and layout."""
    return replace(job, source=normalised(job.source), curves_only=True, pictures=False)


def _matches(trace: Trace, references: dict[RightAnswer, Trace], tolerance: Tolerance) -> Matches:
    return [(answer, compare(trace, reference, tolerance)) for answer, reference in references.items()]


def _closest(matches: Matches, usual: list[RightAnswer]) -> Match:
    """Its figures are those of the run that is shown, unless other random draws bring a reference closer."""

    def closeness(answer: RightAnswer, match: Match) -> tuple[float, ...]:
        index, *rest, _ = match.closeness()
        # A script that drops a term has the first update of one that takes a step for each term.
        return index - (0 if answer in usual else 1.5), *rest

    best = max(closeness(*pair) for pair in matches)
    near = [match for answer, match in matches if closeness(answer, match) == best]
    return max((match for match in near if match.trace is near[0].trace), key=Match.closeness)
