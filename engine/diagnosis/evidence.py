"""The evidence that findings about a graph have in common. A rule subclasses it, so that a repair can tell which."""

from typing import Self

from ..records import Damage, Failure, Holder, Record, Save, Subject


class GraphEvidence(Record):
    """What the run showed of a graph, or of a tensor in it."""

    site: int | None = None  # Where the fault surfaced.
    loss: str | None = None  # Set if it surfaced in a backward pass.
    subject: Subject | None = None
    save: Save | None = None
    damage: Damage | None = None  # The first write to the saved tensor, or the pass that freed it.
    holders: list[Holder] = []  # The variables that keep an old graph.
    path: list[int] = []  # The sites between the loss and `save`.

    @classmethod
    def of(cls, failure: Failure) -> Self:
        damage = next(iter(failure.damage), None)
        return cls(failure.site, failure.loss, failure.subject, failure.save, damage, failure.holders, failure.path)
