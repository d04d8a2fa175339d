"""Splits what a backward pass started from into its named terms, and finds the leaves that each one reaches."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import torch

from ..records import Cut
from .census import local_variables
from .graph import Shadow
from .state import State
from .tensors import Tracked, node_of

_SUMS = ("AddBackward", "SubBackward")
_SCALINGS = ("MulBackward", "DivBackward", "NegBackward")
_MOST_TERMS = 8
_MOST_SHAPES = 8  # A line whose graph keeps changing shape is analysed this many times.


@dataclass(slots=True, eq=False)
class Term:
    name: str
    site: int | None
    origin: int | None
    leaves: set[Tracked]
    # Weights, and the leaves behind the values that they were applied to.
    feeds: list[tuple[set[Tracked], set[Tracked]]] = field(default_factory=list)
    uses_data: bool = True
    cuts: tuple[Cut, ...] = ()


class Losses:
    def __init__(self, state: State) -> None:
        self._state = state
        self.names: dict[int | None, str] = {}
        self._terms: dict[int | None, dict[tuple[int, frozenset[Tracked]], list[Term]]] = {}

    def name(self, site: int | None, outputs: Sequence[object]) -> str:
        """The outermost variable that holds the loss, so that a helper's `loss` argument does not hide it."""
        if site not in self.names:
            written = self._state.spelling.differentiated(site)
            frames = list(self._state.sites.user_frames())
            held = [n for f in reversed(frames) for n, value in local_variables(f).items() if value is outputs[0]]
            self.names[site] = written if written and (len(frames) == 1 or not held) else next(iter(held), "the loss")
        return self.names[site]

    def terms(
        self, name: str, site: int | None, roots: list[Shadow], shadows: Iterable[Shadow], leaves: set[Tracked]
    ) -> list[Term]:
        known = self._terms.setdefault(site, {})
        shadows = list(shadows)
        shape = (len(shadows), frozenset(leaves))
        if shape not in known:
            if len(known) >= _MOST_SHAPES:
                alike = (terms for (_, reached), terms in reversed(known.items()) if reached == leaves)
                return next(alike, [Term(name, site, roots[0].call.site, leaves)])
            known[shape] = self._analyse(name, site, roots, shadows, leaves)
        return known[shape]

    def _analyse(
        self, name: str, site: int | None, roots: list[Shadow], shadows: list[Shadow], leaves: set[Tracked]
    ) -> list[Term]:
        bits = {leaf: 1 << index for index, leaf in enumerate(leaves)}
        reach: dict[Shadow, int] = {}
        with_data: set[Shadow] = set()
        feeds: set[tuple[int, int]] = set()
        for shadow in sorted(shadows, key=lambda shadow: shadow.order):
            weights = bits.get(shadow.leaf, 0) if shadow.leaf else 0
            values = 0
            for child in shadow.inputs:
                if child in with_data:
                    values |= reach[child]
                else:
                    weights |= reach.get(child, 0)
            reach[shadow] = weights | values
            if weights and values:
                feeds.add((weights, values))
            if values or any(_is_data(slot.tensor) for slot in shadow.slots if not slot.name.startswith("result")):
                with_data.add(shadow)

        def decode(mask: int) -> set[Tracked]:
            return {leaf for leaf, bit in bits.items() if mask & bit}

        layers = sum(bit for leaf, bit in bits.items() if math.prod(leaf.shape) > 1)  # A temperature is no layer.
        fed = [(decode(weights), decode(values)) for weights, values in feeds if weights & layers]
        parts = self._split(name, roots)
        return [
            Term(part, site, top.call.site, decode(reach.get(top, 0)), fed, top in with_data) for part, top in parts
        ]

    def _split(self, name: str, roots: list[Shadow]) -> list[tuple[str, Shadow]]:
        variables = self._scalar_variables()
        pending = roots[::-1]
        parts: list[tuple[str | None, Shadow]] = []
        while pending and len(parts) + len(pending) <= _MOST_TERMS:
            top = shadow = pending.pop()
            while shadow.op.startswith(_SCALINGS) and len(shadow.inputs) == 1 and shadow not in variables:
                shadow = shadow.inputs[0]
            if shadow.op.startswith(_SUMS) and len(shadow.inputs) > 1 and (top in roots or shadow not in variables):
                pending += shadow.inputs[::-1]
            else:
                parts.append((variables.get(shadow), top))
        if pending or not any(part for part, _ in parts) or len(parts) == 1:
            return [(name, root) for root in roots]
        return [(part or f"the rest of {name}", top) for part, top in parts]

    def _scalar_variables(self) -> dict[Shadow, str]:
        found: dict[Shadow, str] = {}
        for frame in self._state.sites.user_frames():
            for name, value in local_variables(frame).items():
                if (
                    type(value) is torch.Tensor
                    and value.numel() == 1
                    and (shadow := self._state.graph.find(node_of(value)))
                ):
                    found.setdefault(shadow, name)
        return found


def _is_data(tensor: Tracked) -> bool:
    return tensor.kind == "constant" and any(size > 1 for size in tensor.shape)
