"""Keeps a script on the weights that another script had after each of its steps.

Rounding differences grow over hundreds of updates until two right runs have nothing in common. On equal weights their
gradients stay comparable to the end.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .. import torch_private
from ..model.checksums import fingerprint

Key = tuple[int | None, int]  # A checksum of a parameter's first values, and which of those with that checksum it is.


class Weights:
    """Each parameter's values after each step of the leading script."""

    def __init__(self) -> None:
        self._values: defaultdict[Key, deque[torch.Tensor]] = defaultdict(deque)

    def record(self, key: Key, parameter: torch.Tensor) -> None:
        self._values[key].append(parameter.detach().clone())

    def restore(self, key: Key, parameter: torch.Tensor) -> None:
        if self._values[key]:
            parameter.data.copy_(self._values[key].popleft())


@contextmanager
def after_each_step(action: Callable[[Key, torch.Tensor], None]) -> Iterator[None]:
    keys: dict[torch.Tensor, Key] = {}
    seen: Counter[int | None] = Counter()

    def before(optimizer: Optimizer, *_: Any) -> None:
        with torch_private.unobserved():
            for parameter in _parameters(optimizer):
                if parameter not in keys:
                    seen[checksum := fingerprint(parameter)] += 1
                    keys[parameter] = checksum, seen[checksum]

    def after(optimizer: Optimizer, *_: Any) -> None:
        with torch_private.unobserved():
            for parameter in _parameters(optimizer):
                if parameter.grad is not None:
                    action(keys[parameter], parameter)

    with register_optimizer_step_pre_hook(before), register_optimizer_step_post_hook(after):
        yield


def _parameters(optimizer: Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]
