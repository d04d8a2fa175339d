"""Grade what learners hand in, whether or not their page is still open."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress

from ..course import Attempt, Course, Examiner, Pending
from ..errors import UserError
from ..reading import read_text
from ..records import Run
from .edits import edit_of
from .room import Answer, Outcome, Room

STOPPED = "The run was stopped."
MAX_REASON = 400
DOUBLE_CLICK = 2  # Seconds within which the same text again is the same attempt.
RETRY = 2  # Seconds between tries to write a verdict to a full disk.


class Handed:
    """An answer on its way to a verdict."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.result: Future[Attempt] = Future()
        self.cancelled = False
        self._pending: Pending | None = None

    def wait(self, timeout: float | None = None) -> Attempt | None:
        return self.result.result() if wait([self.result], timeout).done else None

    def place(self) -> int:
        pending = self._pending
        return pending.ticket.place() if pending else 0

    def cancel(self) -> None:
        self.cancelled = True
        if pending := self._pending:
            pending.cancel()

    def follow(self, pending: Pending) -> Attempt | None:
        self._pending = pending
        if self.cancelled:
            pending.cancel()
        try:
            return pending.wait()
        finally:
            self._pending = None


class Grader:
    """A learner's answers are graded one at a time. A new one stops any earlier one to the same exercise.

    Starts on the answers that the last server left ungraded. Any thread may call any method.
    """

    def __init__(self, room: Room, examiner: Examiner, course: Callable[[], Course]) -> None:
        self._room = room
        self._examiner = examiner
        self._course = course
        self._lines: dict[int, list[Handed]] = {}  # By learner. The first is being graded.
        self._lock = threading.RLock()
        self._closed = threading.Event()
        for answer in room.ungraded():
            self._enqueue(answer)

    def hand_in(self, learner: int, lesson: str, source: str) -> Handed:
        """Once this returns, the answer is on disk, and will be graded by this server or the next.

        The same text again is no new attempt while the first is being graded, or just after it was handed in.
        """
        with self._lock:  # So that answers line up in the order of their ids.
            last = self._room.last_answer(learner, lesson)
            if last and last.source == source and last.outcome != "stopped":
                if (handed := self.waiting(learner).get(lesson)) and not last.outcome:
                    if not handed.cancelled:
                        return handed
                elif time.time() - last.submitted < DOUBLE_CLICK:
                    return self.replay(last, f"{learner}/replay")
            return self._enqueue(self._room.accept(learner, lesson, source))

    def waiting(self, learner: int) -> dict[str, Handed]:
        """The learner's latest ungraded answer to each lesson."""
        with self._lock:
            return {handed.answer.lesson: handed for handed in self._lines.get(learner, ())}

    def replay(self, answer: Answer, owner: str) -> Handed:
        """Run a graded answer again, to show it. Its grade stays as it is."""
        handed = Handed(answer)
        threading.Thread(target=lambda: handed.result.set_result(self._examine(handed, owner)), daemon=True).start()
        return handed

    def close(self) -> None:
        """Call this before the sandbox closes, so that the runs which that cancels stay ungraded."""
        self._closed.set()

    def _enqueue(self, answer: Answer) -> Handed:
        handed = Handed(answer)
        with self._lock:
            line = self._lines.setdefault(answer.learner, [])
            for earlier in line:
                if earlier.answer.lesson == answer.lesson:
                    earlier.cancel()
            line.append(handed)
            if len(line) == 1:
                threading.Thread(target=self._work, args=(answer.learner, line), name="grader", daemon=True).start()
        return handed

    def _work(self, learner: int, line: list[Handed]) -> None:
        while not self._closed.is_set():
            self._grade(line[0])
            with self._lock:
                del line[0]
                if not line:
                    del self._lines[learner]
                    return

    def _grade(self, handed: Handed) -> None:
        answer = handed.answer
        attempt = self._examine(handed, f"{answer.learner}/answer")
        outcome, reason = _summary(attempt)
        edit = ""
        crashed_at = _crashed_at(attempt)
        if outcome != "correct" and (attempt.judgement or crashed_at):
            with suppress(Exception):  # It only groups wrong fixes, and must not cost an answer its grade.
                edit = edit_of(self._course().get(answer.lesson).source, attempt.source, crashed_at)
        while not self._closed.is_set():
            try:
                return self._room.grade(answer, outcome, reason[:MAX_REASON], edit)
            except UserError:
                pass
            finally:  # The learner sees the verdict even while it cannot be written.
                if not handed.result.done():
                    handed.result.set_result(attempt)
            self._closed.wait(RETRY)
        return None

    def _examine(self, handed: Handed, owner: str) -> Attempt:
        answer = handed.answer
        attempt = None
        try:
            if not handed.cancelled:
                lesson, source = self._course().get(answer.lesson), read_text(answer.source).source
                attempt = handed.follow(self._examiner.submit(lesson, source=source, owner=owner))
        except UserError as error:
            return Attempt(answer.source, Run(), problem=str(error))
        except Exception as error:  # An answer that trips the judge must not hold up the ones behind it.
            return Attempt(answer.source, Run(), problem=f"The grader failed: {type(error).__name__}: {error}")
        return attempt or Attempt(answer.source, Run(problem=STOPPED, cancelled=True), problem=STOPPED)


def _summary(attempt: Attempt) -> tuple[Outcome, str]:
    judgement = attempt.judgement
    if not judgement:
        return ("stopped", STOPPED) if attempt.run.cancelled else ("no-verdict", attempt.problem or "")
    error = next((finding for finding in judgement.findings if finding.severity == "error"), None)
    return judgement.verdict, error.message if error and judgement.verdict == "raises" else judgement.reason


def _crashed_at(attempt: Attempt) -> list[int]:
    """The lines of the traceback. A run that a limit or a full queue ended has none: its fix may be right."""
    trace = attempt.run.trace
    return [site.line for site in trace.stack(trace.failure.site)] if trace and trace.failure else []
