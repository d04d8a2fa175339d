"""What the observers found, without opinion. The rules in engine.diagnosis decide what it means."""

from .base import Record, SiteId
from .training import Damage, Holder, Save, Subject


class Fact(Record, tag=True):
    """One observation in `Trace.facts`. Each subclass belongs in this file."""


class Overwrite(Fact):
    """A backward pass ran on a saved tensor with the right version and other values."""

    subject: Subject
    save: Save
    damage: Damage | None
    loss: str
    site: SiteId | None
    holders: list[Holder] = []
    path: list[SiteId] = []
    shares_memory: bool = False  # With NumPy, or another owner outside torch.


class Leak(Fact):
    """Many graphs were alive at once."""

    holder: Holder
    graphs: int
    update: int
    needed_later: bool = False  # A later pass was the first to use one of them: they were kept on purpose.
    between_passes: bool = False  # `graphs` counts forward passes that no backward pass followed.
