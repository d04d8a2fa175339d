"""Runs that were recorded beforehand, as workbench/recorded.js reads them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from ..records import Curves
from .view import Heading, Toggle

SHORTEST_SHARED = 50  # Bytes of JSON. A reference to a shorter value would save nothing.


class RecordedTraining(msgspec.Struct, tag=True):
    """The curves of a whole training run."""

    id: str
    status: str
    curves: Curves


class State(NamedTuple):
    """One set of fixes. Many sets share their curves."""

    run: Any  # A RunView, from SharedParts.add.
    training: int | None  # An index into Recording.trainings.


class Recording(msgspec.Struct):
    """Every run that a page with no server can show."""

    heading: Heading
    toggles: Sequence[Toggle]
    notices: Sequence[str]
    states: dict[str, State]  # By the ids of the fixes, joined with spaces.
    parts: list[Any]
    trainings: list[RecordedTraining]
    reference: Curves = {}  # Of a correct run.


class SharedParts:
    """Keeps each distinct part of many runs once. They repeat lines and boxes too far apart for gzip to notice."""

    def __init__(self) -> None:
        self._places: dict[bytes, int] = {}

    def add(self, value: object) -> object:
        """Plain JSON data, with each part that is not short replaced by {"$": its index in `parts`}."""
        if isinstance(value, dict):
            value = {key: self.add(each) for key, each in value.items()}
        elif isinstance(value, list):
            value = [self.add(each) for each in value]
        encoded = msgspec.json.encode(value)
        return value if len(encoded) < SHORTEST_SHARED else {"$": self._places.setdefault(encoded, len(self._places))}

    def parts(self) -> list[msgspec.Raw]:
        return [msgspec.Raw(encoded) for encoded in self._places]
