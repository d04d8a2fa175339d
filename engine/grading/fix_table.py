"""Each fix against each bug. Every cell is a real run, made while somebody is looking and then kept."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from ..course.schema import Lesson
from ..judging.attempt import Attempt
from ..records import Verdict
from .examiner import Examiner
from .pending import Pending

COMMON = 4  # A fix that this many lessons offer has a column of its own.
RETRY_SECONDS = 120  # A run with no verdict may only have met a busy machine.
OWNER = "fix-table"

Fixes = tuple[str, ...]


class Result(msgspec.Struct, frozen=True):
    """The verdict in one cell of the table, and its reason."""

    outcome: Verdict | Literal["problem"]
    reason: str


def common_fixes(lessons: Sequence[Lesson]) -> list[str]:
    offered = Counter(fix for lesson in lessons for fix in lesson.fixes)
    return [fix for fix, count in offered.most_common() if count >= COMMON]


def tried_sets(lesson: Lesson) -> list[Fixes]:
    """No fix, each fix alone, and the solutions that take several."""
    return list(dict.fromkeys([(), *((fix,) for fix in lesson.fixes), *map(tuple, lesson.solutions)]))


class FixTable:
    """The verdict of each fix in each lesson. Thread-safe. Runs one script at a time, so learners do not wait."""

    def __init__(self, examiner: Examiner, recorded: Callable[[Lesson, Fixes], Result | None] | None = None) -> None:
        self._examiner, self._recorded = examiner, recorded
        self._results: dict[tuple[int, Fixes], tuple[Result, float]] = {}  # With when each expires.
        self._running: tuple[tuple[int, Fixes], Pending] | None = None
        self._turn = threading.Lock()

    def fill(self, lessons: Sequence[Lesson], seconds: float) -> list[dict[Fixes, Result | None]]:
        """Work for at most this long, and return a row for each lesson. None is a cell that has yet to run."""
        deadline = time.monotonic() + seconds
        versions = [(lesson.edition, lesson) for lesson in lessons]
        if self._turn.acquire(timeout=seconds):
            try:
                self._work(versions, deadline)
            finally:
                self._turn.release()
        return [{fixes: self._result((key, fixes)) for fixes in tried_sets(lesson)} for key, lesson in versions]

    def _work(self, versions: list[tuple[int, Lesson]], deadline: float) -> None:
        if not self._collect(deadline):
            return
        for version, lesson in versions:
            for fixes in tried_sets(lesson):
                if self._result((version, fixes)):
                    continue
                if self._recorded and (result := self._recorded(lesson, fixes)):
                    self._results[version, fixes] = result, float("inf")
                    continue
                self._running = (version, fixes), self._examiner.submit(lesson, fixes, owner=OWNER)
                if not self._collect(deadline) or time.monotonic() > deadline:
                    return

    def _collect(self, deadline: float) -> bool:
        if self._running:
            key, pending = self._running
            if not (attempt := pending.wait(max(0, deadline - time.monotonic()))):
                return False
            expiry = float("inf") if attempt.judgement else time.monotonic() + RETRY_SECONDS
            self._results[key], self._running = (result_of(attempt), expiry), None
        return True

    def _result(self, key: tuple[int, Fixes]) -> Result | None:
        result, expiry = self._results.get(key, (None, 0))
        return result if time.monotonic() < expiry else None


def result_of(attempt: Attempt) -> Result:
    if attempt.judgement:
        return Result(attempt.judgement.verdict, attempt.judgement.reason)
    return Result("problem", attempt.problem or "The run was cancelled.")
