"""Runs versions of the script in the sandbox, and keeps the search's time."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..records import Job, Run
from ..sandbox import Sandbox, Ticket

_POLL_SECONDS = 0.05


class Cancelled(Exception):
    """The user stopped the search."""


@dataclass(frozen=True)
class Trial:
    """One run of one version."""

    run: Run
    updates: int  # How far it got, even if it was stopped.
    seconds: float = 0
    timed_out: bool = False


class Trials:
    """Submits jobs to the sandbox, and stops those that run out of time."""

    def __init__(self, sandbox: Sandbox, owner: str | None, seconds: float, cancelled: Callable[[], bool]) -> None:
        self._sandbox, self._cancelled = sandbox, cancelled
        self._owner = None if owner is None else f"{owner}/repair"
        self.seconds = seconds
        self.restart_clock()

    @property
    def left(self) -> float:
        return self._deadline - time.monotonic()

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self.seconds

    def run(self, jobs: Sequence[Job], seconds: float, *, long: bool = False, optional: bool = False) -> list[Trial]:
        """Each gets `seconds` from when it starts. `optional` ones do not start once the search's time is up."""
        batches = [jobs] if self._owner is None else [[job] for job in jobs]  # An owner has one run at a time.
        trials = []
        for batch in batches:
            tickets = [self._sandbox.submit(job, owner=self._owner, long=long) for job in batch]
            try:
                trials += self._await(tickets, seconds, optional)
            finally:
                for ticket in tickets:
                    ticket.cancel()
        return trials

    def _await(self, tickets: list[Ticket], seconds: float, optional: bool) -> list[Trial]:
        started: dict[Ticket, float] = {}
        ended: dict[Ticket, Trial] = {}
        while pending := [ticket for ticket in tickets if ticket not in ended]:
            for ticket in pending:
                now, run = time.monotonic(), ticket.wait(0)
                if self._cancelled() or (run and run.cancelled):
                    raise Cancelled
                too_late = optional and ticket not in started and self.left <= 0
                took = now - started.setdefault(ticket, now) if not ticket.place() else 0
                if run:
                    ended[ticket] = Trial(run, ticket.progress().updates, took, "time limit" in (run.problem or ""))
                elif too_late or took > seconds:
                    ticket.cancel()
                    ended[ticket] = Trial(Run(problem="Its time ran out."), ticket.progress().updates, took, True)
            pending[0].wait(_POLL_SECONDS)
        return [ended[ticket] for ticket in tickets]
