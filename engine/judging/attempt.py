"""A script, its run and the verdict on it."""

from dataclasses import dataclass

from ..course.answers import RightAnswer
from ..records import Judgement, Run


@dataclass(frozen=True)
class Attempt:
    """Either a judgement, or the problem that stood in the way of one: a limit, or an error outside autograd."""

    source: str
    run: Run
    judgement: Judgement | None = None
    problem: str | None = None
    # Those that its first updates match, while the rest of its run has not been checked.
    unconfirmed: tuple[RightAnswer, ...] = ()

    @property
    def passed(self) -> bool:
        return bool(self.judgement and self.judgement.verdict == "correct" and not self.unconfirmed)
