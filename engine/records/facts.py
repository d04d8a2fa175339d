"""What the probe observed, without opinion. The rules in engine.diagnosis decide what it means."""

from .base import Record


class Holder(Record):
    name: str


class Failure(Record):
    type: str  # "RuntimeError".
    message: str  # Verbatim.
    site: int | None
    update: int = 0
    caught: bool = False  # The script swallowed it and went on.


class Overwrite(Record):
    pass


class Leak(Record):
    pass


class Optimizer(Record):
    name: str
    steps: int = 0


class Parameter(Record):
    """A leaf that an optimizer holds, or that received a gradient."""

    name: str  # "q1.fc3.weight".
    network: str  # "q1".
    key: str  # From its shape and first values: the same in any script with the same seed, whatever it is called.
    shape: list[int]
    optimizer: int | None = None
    updates: int = 0  # Optimizer steps, or hand-written updates, in which it had a gradient.
    # With Job.gradients, what each optimizer step or hand-written update consumed, as float32. Empty for no gradient.
    gradients: list[bytes] = []


class Route(Record):
    """A loss whose gradient was in a network's `.grad` when it was updated. Named terms of a sum count singly."""

    loss: str
    network: str
    optimizer: str | None  # None for a hand-written update.
