"""A script, its run and the verdict on it."""

from dataclasses import dataclass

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

    @property
    def undrawn(self) -> bool:
        """It was judged by its gradients alone, in a run that has no pictures."""
        trace = self.run.trace
        return bool(self.judgement and self.judgement.verdict != "raises" and trace and not trace.scene)

    @property
    def passed(self) -> bool:
        return bool(self.judgement and self.judgement.verdict == "correct" and not self.unconfirmed)
