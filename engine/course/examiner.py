"""Run a lesson's script in the sandbox and judge it."""

import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import UserError
from ..recent import Recent
from ..records import Job, Judgement, Run, Trace
from ..sandbox import Sandbox, Ticket
from .composer import choose, compose
from .judging import job_for, judge, unfit_reference
from .schema import Lesson

KEPT_REFERENCES = 256


@dataclass(frozen=True)
class Attempt:
    """Either a judgement, or the problem that stood in the way of one: a limit, or an error outside autograd."""

    source: str
    run: Run
    judgement: Judgement | None = None
    problem: str | None = None


class Examiner:
    """Keeps the runs of each lesson's solutions. Any thread may call any method."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._references: Recent[Ticket] = Recent(KEPT_REFERENCES)
        self._lock = threading.Lock()

    def submit(
        self, lesson: Lesson, fixes: Iterable[str] = (), *, source: str | None = None, owner: str | None = None
    ) -> "Pending":
        """Start on the script with these fixes or, given `source`, on a learner's own version of it."""
        chosen = choose(lesson, fixes) if source is None else None
        source = compose(lesson, chosen or ()) if source is None else source
        ticket = self._sandbox.submit(job_for(lesson, source), owner=owner)
        return Pending(lesson, source, chosen, ticket, self.references(lesson))

    def examine(
        self, lesson: Lesson, fixes: Iterable[str] = (), *, source: str | None = None, owner: str | None = None
    ) -> Attempt:
        pending = self.submit(lesson, fixes, source=source, owner=owner)
        try:
            attempt = pending.wait()
        finally:
            pending.cancel()  # On Ctrl-C.
        assert attempt
        return attempt

    def references(self, lesson: Lesson) -> list[Ticket]:
        """One run for each solution, started if need be. They have no owner, so no learner's toggle cancels them."""
        return [self._reference(job_for(lesson, compose(lesson, solution))) for solution in lesson.solutions]

    def _reference(self, job: Job) -> Ticket:
        with self._lock:
            ticket = self._references.get(job)
            if not ticket or ((run := ticket.wait(0)) and not run.trace):  # Lost to a full queue or a limit.
                self._references.put(job, ticket := self._sandbox.submit(job))
            return ticket


class Pending:
    """An attempt on its way."""

    def __init__(
        self, lesson: Lesson, source: str, fixes: tuple[str, ...] | None, ticket: Ticket, references: list[Ticket]
    ) -> None:
        self.source = source
        self.ticket = ticket
        self._lesson = lesson
        self._fixes = fixes
        self._references = references
        self._attempt: Attempt | None = None

    def poll(self) -> Attempt | None:
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> Attempt | None:
        """The attempt, or None if it is not ready within `timeout` seconds."""
        if self._attempt:
            return self._attempt
        deadline = None if timeout is None else time.monotonic() + timeout
        run = _await(self.ticket, deadline)
        if run is None:
            return None
        # A run that failed is judged without references, so the first look at a bug waits for one run only.
        needed = self._references if run.trace and not run.trace.failure else []
        references = [reference for ticket in needed if (reference := _await(ticket, deadline))]
        if len(references) == len(needed):
            self._attempt = self._conclude(run, references)
        return self._attempt

    def cancel(self) -> None:
        self.ticket.cancel()

    def _conclude(self, run: Run, references: list[Run]) -> Attempt:
        if not run.trace:
            return Attempt(self.source, run, problem=run.problem)
        try:
            judgement = judge(self._lesson, run.trace, self._traces(references), self._fixes)
        except UserError as error:
            return Attempt(self.source, run, problem=str(error))
        return Attempt(self.source, run, judgement)

    def _traces(self, references: list[Run]) -> list[Trace]:
        for solution, reference in zip(self._lesson.solutions, references, strict=False):
            if fault := unfit_reference(reference):
                raise UserError(
                    f"There is nothing to compare the gradients with: the solution {' + '.join(solution)} "
                    f"of lesson {self._lesson.id} {fault}"
                )
        return [reference.trace for reference in references if reference.trace]


def _await(ticket: Ticket, deadline: float | None) -> Run | None:
    return ticket.wait() if deadline is None else ticket.wait(max(0, deadline - time.monotonic()))
