"""Follows values that have lost their graph, so that a loss with no gradient path leads back to the cut."""

from collections.abc import Callable, Sequence

import torch

from ..records import Cut
from .graph import below
from .state import State
from .tensors import Tracked, node_of, storage_of

_MOST_CUTS = 3
# They take a tensor's shape and none of its values.
_SHAPE_ONLY = ("_like", "new_zeros", "new_ones", "new_empty", "new_full")
_FROM_PYTHON = frozenset({"tensor", "as_tensor", "asarray", "new_tensor"})


class Cuts:
    def __init__(self, state: State, starving: Callable[[], set[Tracked]]) -> None:
        self.switch: int | None = None  # Where gradient recording was last turned off.
        self.escaped: tuple[Cut, ...] = ()  # Behind the value that last left torch for Python or NumPy.
        self.made = 0
        self.downstream_of: dict[Tracked, list[Cut]] = {}
        self._state, self._starving = state, starving
        self._by_storage = state.tensors.cuts
        self._searched: set[int | None] = set()

    def behind(self, tensor: torch.Tensor) -> tuple[Cut, ...]:
        storage = storage_of(tensor)
        return () if storage is None else self._by_storage.get(storage, ())

    def mark(self, tensor: torch.Tensor, cuts: tuple[Cut, ...]) -> None:
        if (storage := storage_of(tensor)) is not None:
            self._by_storage[storage] = cuts

    def follow(self, op: str, inputs: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> None:
        """`op` gave `outputs` and built no graph."""
        if outputs and not op.endswith(_SHAPE_ONLY):
            cuts = self._of_call(op, inputs)
            if not inputs and op in _FROM_PYTHON and self.escaped:
                cuts = (*self.escaped[: _MOST_CUTS - 1], Cut("operation", op, self._state.sites.here()))
            for output in outputs if cuts else ():
                self.mark(output, cuts)

    def escape(self, op: str, tensor: torch.Tensor) -> None:
        if self._state.closely:
            self.escaped = self._of_call(op, [tensor]) or self.escaped

    def _of_call(self, op: str, inputs: Sequence[torch.Tensor]) -> tuple[Cut, ...]:
        cuts: tuple[Cut, ...] = ()
        for tensor in inputs:
            if tensor.requires_grad:
                return (self._cut(op, tensor),)
            if not cuts:
                cuts = self.behind(tensor)
            elif (more := self.behind(tensor)) and more is not cuts:
                cuts = _merged(cuts, more)
        return cuts

    def _cut(self, op: str, tensor: torch.Tensor) -> Cut:
        self.made += 1
        site = self._state.sites.here()
        if not torch.is_grad_enabled():
            return Cut("no-grad", op, site, None if torch.is_inference_mode_enabled() else self.switch)
        cut = Cut("operation", op, site)
        if self._state.closely and site not in self._searched and (starving := self._starving()):
            self._searched.add(site)
            shadow = self._state.graph.find(node_of(tensor))
            leaves = {found.leaf for found in below([shadow], 5_000)} if shadow else {self._state.tensors.find(tensor)}
            for leaf in starving & leaves:
                self.downstream_of.setdefault(leaf, []).append(cut)
        return cut


def _merged(first: tuple[Cut, ...], second: tuple[Cut, ...]) -> tuple[Cut, ...]:
    """A frozen layer explains a missing gradient only if nothing else does."""
    cuts = [*first, *(cut for cut in second if cut not in first)]
    return tuple([cut for cut in cuts if cut.how != "frozen"] or cuts[:1])[:_MOST_CUTS]
