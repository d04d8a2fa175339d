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
from ..judging.reasons import mixed
from ..judging.verdicts import job_for, judge, measured, unfit_reference, with_note
from ..recent import Recent
from ..records import Job, Judgement, Trace
from ..sandbox import Sandbox, Ticket
from .mixed_draws import networks_that_mix_draws
from .pending import Pending, trace_of
from .whole_run import confirm, whole_job

KEPT_REFERENCES = 256


class Examiner:
    """Keeps the runs of each lesson's right answers. Any thread may call any method."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._references: Recent[Ticket] = Recent(KEPT_REFERENCES)
        self._lock = threading.Lock()

    def submit(
        self, lesson: Lesson, fixes: Iterable[str] = (), *, source: str | None = None, owner: str | None = None
    ) -> Pending:
        """Start on the first verdict for these fixes or, given `source`, for a learner's own version of the script."""
        if source is None:
            chosen = choose(lesson, fixes)
            source, conclude = compose(lesson, chosen), partial(self._judge_toggles, lesson, chosen)
        else:
            conclude = partial(self._judge_answer, lesson)
        pending = Pending(self._sandbox, source, job_for(lesson, source), conclude, owner)
        self.references(lesson)
        return pending

    def confirm(self, attempt: Attempt, *, owner: str | None = None) -> Pending:
        """Start on the final verdict for an attempt that is `unconfirmed`."""
        job = whole_job(attempt, normalised(attempt.source))
        return Pending(self._sandbox, attempt.source, job, partial(confirm, attempt), owner, long=True)

    def examine(
        self, lesson: Lesson, fixes: Iterable[str] = (), *, source: str | None = None, owner: str | None = None
    ) -> Attempt:
        """Wait for the final verdict."""
        attempt = self.submit(lesson, fixes, source=source, owner=owner).result()
        return self.confirm(attempt, owner=owner).result() if attempt.unconfirmed else attempt

    def references(self, lesson: Lesson) -> list[Ticket]:
        """One run for each solution, started if need be. They have no owner, so no learner's toggle cancels them."""
        return [self._reference(job_for(lesson, solution.source)) for solution in solutions(lesson)]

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
            if unfit_reference(run):  # Its fault may quote the solution, which a workshop keeps closed.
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

    def _judge_answer(self, lesson: Lesson, pending: Pending) -> Attempt:
        source, job = pending.source, job_for(lesson, pending.source)
        fixes = toggle_set_of(lesson, source)
        run = pending.ticket.wait()
        trace = trace_of(run)
        if lesson.is_demonstration and fixes is None:
            raise UserError(f"Lesson {lesson.id} has no bug, so there is no repair to grade. Use `gradclinic check`.")
        if trace.failure or trace.ending == "interrupted" or lesson.is_demonstration:
            return Attempt(source, run, judge(lesson, trace, [], fixes))

        # The lesson's author has judged the toggles, so typing one in gets the same verdict.
        is_toggle = fixes is not None and normalised(source) == normalised(compose(lesson, fixes))
        matches = _matches(trace, self._traces(lesson, job, solutions(lesson)), TOGGLE if is_toggle else ANSWER)
        if not is_toggle and not any(match.agrees for _, match in matches):
            job = replace(job, source=normalised(source), draws_by_iteration=True, pictures=False)
            again = pending.submit(job)
            references = self._traces(lesson, job, solutions(lesson) + further_answers(lesson))
            if not (redrawn := trace_of(again.wait())).failure:
                matches += _matches(redrawn, references, ANSWER)
            for answer, match in matches:
                if match.agrees and (mixing := networks_that_mix_draws(match, job, answer.source, pending)):
                    return Attempt(source, run, Judgement("wrong-gradients", mixed(mixing), diagnose(trace)))
        closest = _closest(matches, solutions(lesson))
        judgement = with_note(lesson, measured(trace, closest, is_toggle=fixes is not None), fixes)
        if judgement.verdict != "correct" or closest.is_whole:
            return Attempt(source, run, judgement)
        agreed = [with_settings_of(source, lesson, answer) for answer, match in matches if match.agrees]
        return Attempt(source, run, judgement, unconfirmed=tuple(agreed))


def _matches(
    trace: Trace, references: dict[RightAnswer, Trace], tolerance: Tolerance
) -> list[tuple[RightAnswer, Match]]:
    return [(answer, compare(trace, reference, tolerance)) for answer, reference in references.items()]


def _closest(matches: list[tuple[RightAnswer, Match]], usual: list[RightAnswer]) -> Match:
    """Its figures are those of the run that is shown, unless other random draws bring a reference closer."""

    def closeness(answer: RightAnswer, match: Match) -> tuple[float, ...]:
        index, *rest, _ = match.closeness()
        # A script that drops a term has the first update of one that takes a step for each term.
        return index - (0 if answer in usual else 1.5), *rest

    best = max(closeness(*pair) for pair in matches)
    near = [match for answer, match in matches if closeness(answer, match) == best]
    return max((match for match in near if match.trace is near[0].trace), key=Match.closeness)
