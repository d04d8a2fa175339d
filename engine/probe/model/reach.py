"""Which leaves a loss's gradient reaches, by which of its terms and through which forward calls.

A repair is judged by this: an edit that takes a term or a forward call away has cut the loss off from a network.
Both are known by their sites, so a loop counts once however many times it runs.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .graph import NodeInfo
from .tensors import TrackedTensor

Use = tuple[int | None, TrackedTensor]  # A forward call's site, and a leaf that it was given.


@dataclass(slots=True, eq=False)
class Reach:
    """What one backward call has reached, in the passes whose graphs have one shape."""

    loss: str
    site: int | None
    origin: int | None
    since: int  # How many updates had finished before the first.
    terms: dict[int | None, set[TrackedTensor]]  # Each term of the sum, named or not, by its site.
    uses: set[Use] = field(default_factory=set)
    outdated: set[Use] = field(default_factory=set)  # Some pass reached them only after the leaf had changed.

    def add_pass(self, infos: Iterable[NodeInfo]) -> None:
        leaves = set().union(*self.terms.values())
        current: set[Use] = set()
        old: set[Use] = set()
        for info in infos:
            for child in info.inputs:
                if (leaf := child.leaf) is not None and leaf in leaves:
                    has_changed = leaf.changes and leaf.changes[-1].event.time > info.call.time
                    (old if has_changed else current).add((info.call.site, leaf))
        self.uses |= current
        self.outdated |= old - current
