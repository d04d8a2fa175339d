"""A script, its run and the verdict on it."""

from dataclasses import dataclass, replace

from msgspec import structs

from ..course.answers import RightAnswer
from ..records import Judgement, Run


@dataclass(frozen=True)
class Attempt:
    """A run with its judgement, or with the problem that prevented one: a limit, or an error outside autograd."""

    source: str
    run: Run
    judgement: Judgement | None = None
    problem: str | None = None
    # The right answers that its first updates match. Empty once the whole run has been checked.
    unconfirmed: tuple[RightAnswer, ...] = ()
    undrawn: bool = False  # Its run has no pictures. If that was not traced, it has no findings either.
    trouble: bool = False  # Its problem is ours or the lesson's, so the same answer may get a verdict later.

    def confirmed(self, reason: str) -> "Attempt":
        assert self.judgement
        return replace(self, judgement=structs.replace(self.judgement, reason=reason), unconfirmed=())

    @property
    def passed(self) -> bool:
        return bool(self.judgement and self.judgement.verdict == "correct" and not self.unconfirmed)
