"""Compare the gradients that a run's updates consumed with those of a reference run."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..records import Comparison, Parameter, Trace
from ..words import counted

# Adding the same float32 terms in another order moves a gradient by about 1e-7, and training amplifies that.
RELATIVE_TOLERANCE = 2e-4
# Near a minimum the terms cancel and their rounding does not, so this share of the largest gradient is allowed too.
CANCELLATION_TOLERANCE = 2e-6
# A gradient this small beside the right one has no direction worth reporting.
NEGLIGIBLE_SHARE = 1e-4
NEGLIGIBLE = "as good as zero"

Pair = tuple[Parameter | None, Parameter | None]  # The same parameter in the run and in the reference.


@dataclass(frozen=True)
class Network:
    """One network over all updates. The arrays have an entry for each update that both runs made."""

    name: str  # As the run's script calls it.
    updates: int
    expected: int
    count_ok: bool
    idle: list[str]  # Parameters that the reference updates and the run never does.
    surplus: list[str]  # The reverse.
    fed: bool  # Some update found a gradient in it, if only zeros.
    unknown: bool  # The run has none of its parameters.
    size: NDArray[np.float64]
    right_size: NDArray[np.float64]
    distance: NDArray[np.float64]
    dot: NDArray[np.float64]

    @cached_property
    def first_wrong(self) -> int | None:
        """The index of the first update that both runs made, and made differently."""
        allowed = RELATIVE_TOLERANCE * self.right_size + CANCELLATION_TOLERANCE * self.right_size.max(initial=0)
        wrong = np.flatnonzero(~(self.distance <= allowed))
        return int(wrong[0]) if wrong.size else None

    @property
    def first_difference(self) -> int | None:
        if (wrong := self.first_wrong) is not None:
            return wrong
        return None if self.count_ok and not self.idle and not self.surplus else len(self.size)

    def at(self, index: int) -> Comparison:
        differs = self.first_difference
        matches = differs is None or differs > index
        remark = "" if self.count_ok else f"{self.updates} of {self.expected} updates"
        if not self.expected:
            remark = "should not be updated"
        if not len(self.size) or (index >= len(self.size) and not self.count_ok):
            return Comparison(self.name, index + 1, False, None, None, remark)
        index = min(index, len(self.size) - 1)
        size, right = float(self.size[index]), float(self.right_size[index])
        if not math.isfinite(size + right):
            return Comparison(self.name, index + 1, False, None, None, "not finite")
        cosine = max(-1.0, min(1.0, float(self.dot[index]) / (size * right))) if size and right else None
        error = float(self.distance[index]) / right if right else None
        if bool(size) != bool(right) and not matches:
            remark = "no gradient" if right else "should have no gradient"
        elif size < NEGLIGIBLE_SHARE * right and not matches:
            cosine, remark = None, NEGLIGIBLE
        elif self.idle:
            remark = f"{counted(len(self.idle), 'parameter')} never updated"
        return Comparison(self.name, index + 1, matches and self.count_ok, cosine, error, remark)


@dataclass(frozen=True)
class Match:
    """A run against one reference."""

    reference: Trace
    networks: list[Network]
    names: dict[str, str]  # The run's name for each network of the reference.
    ending_ok: bool  # Both finished, or both were still training when the judged steps ran out.

    @property
    def first_difference(self) -> int | None:
        return min((at for network in self.networks if (at := network.first_difference) is not None), default=None)

    @property
    def agrees(self) -> bool:
        return self.first_difference is None and self.ending_ok

    def comparisons(self) -> list[Comparison]:
        index = self.first_difference
        last = max(len(network.size) for network in self.networks) - 1
        return [network.at(last if index is None else index) for network in self.networks]

    def closeness(self) -> tuple[float, int, float]:
        index = self.first_difference
        errors = [1.0 if c.relative_error is None else c.relative_error for c in self.comparisons() if not c.matches]
        return math.inf if index is None else index, -len(errors), -sum(errors)


def closest(trace: Trace, references: Sequence[Trace]) -> Match:
    """The reference that the run agrees with or, failing that, follows for longest."""
    matches = []
    for reference in references:
        matches.append(compare(trace, reference))
        if matches[-1].agrees:
            return matches[-1]
    return max(matches, key=Match.closeness)


def compare(trace: Trace, reference: Trace) -> Match:
    pairs = _pair(trace.parameters, reference.parameters)
    names = {right.network: own.network for own, right in reversed(pairs) if own and right}
    groups: dict[str, list[Pair]] = defaultdict(list)
    for own, right in pairs:
        if own and (own.updates or (right and right.updates)):
            groups[own.network].append((own, right))
        elif right and right.updates:
            groups[names.get(right.network, right.network)].append((own, right))
    # When one optimizer reaches the step limit, another may be just before or just after its own step.
    slack = trace.ending == reference.ending == "stopped" and len(trace.optimizers) > 1
    # The limit does not stop updates that are written by hand.
    overran = (trace.ending, reference.ending) == ("finished", "stopped") and trace.updates > reference.updates
    networks = [_network(name, group, slack, overran) for name, group in groups.items()]
    return Match(reference, networks, names, overran or trace.ending == reference.ending)


def _pair(own: list[Parameter], right: list[Parameter]) -> list[Pair]:
    free: dict[str, list[Parameter]] = defaultdict(list)
    for parameter in own:
        free[parameter.key].append(parameter)
    pairs: list[Pair] = []
    for wanted in sorted(right, key=lambda parameter: not parameter.updates):
        twins = free[wanted.key]
        # Parameters that start out equal, such as zeroed biases, share a key. Their gradients tell them apart.
        best = min(range(len(twins)), key=lambda i: _unlikeness(twins[i], wanted)) if len(twins) > 1 else 0
        pairs.append((twins.pop(best) if twins else None, wanted))
    return pairs + [(parameter, None) for twins in free.values() for parameter in twins]


def _unlikeness(own: Parameter, right: Parameter) -> tuple[bool, float, bool]:
    distance = float(_sums(own, right, min(len(right.gradients), 3))[2].sum())
    return bool(own.updates) != bool(right.updates), distance, own.name != right.name


def _rows(parameter: Parameter | None, count: int, size: int) -> NDArray[np.float64]:
    """A row for each update. No gradient counts as zeros, and one of another size as NaN."""
    rows = np.zeros((count, size))
    for row, data in zip(rows, parameter.gradients if parameter else [], strict=False):
        if data:
            row[:] = np.frombuffer(data, np.float32) if len(data) == 4 * size else np.nan
    return rows


def _sums(own: Parameter | None, right: Parameter | None, count: int) -> NDArray[np.float64]:
    """For each update: the squared size of each gradient, their squared distance, and their dot product."""
    sizes = [max(map(len, parameter.gradients), default=0) // 4 for parameter in (right, own) if parameter]
    size = next(filter(None, sizes), 0)
    with np.errstate(all="ignore"):
        a, b = _rows(own, count, size), _rows(right, count, size)
        gap = a - b
        # Not `@`, which would wake BLAS threads in the web process.
        return np.array([np.einsum("ij,ij->i", x, y) for x, y in ((a, a), (b, b), (gap, gap), (a, b))])


def _network(name: str, pairs: list[Pair], slack: bool, overran: bool) -> Network:
    updates = max((len(own.gradients) for own, _ in pairs if own), default=0)
    expected = max((len(right.gradients) for _, right in pairs if right and right.updates), default=0)
    with np.errstate(all="ignore"):
        sums = np.sum([_sums(own, right, min(updates, expected)) for own, right in pairs], axis=0)
    size, right_size, distance = np.sqrt(sums[:3])
    allowed_gap = slack and min(updates, expected) > 0
    return Network(
        name=name,
        updates=updates,
        expected=expected,
        count_ok=abs(updates - expected) <= allowed_gap or (overran and updates > expected > 0),
        idle=[own.name if own else right.name for own, right in pairs if right and _left_out(own, right)],
        surplus=[own.name for own, right in pairs if own and not (right and right.updates) and moves(own)],
        fed=any(own.updates for own, _ in pairs if own),
        unknown=not any(own and right for own, right in pairs),
        size=size,
        right_size=right_size,
        distance=distance,
        dot=sums[3],
    )


def _left_out(own: Parameter | None, right: Parameter) -> bool:
    return not (own and own.updates) and moves(right)


def moves(parameter: Parameter) -> bool:
    return any(data.strip(b"\0") for data in parameter.gradients)
