"""Runs that were recorded beforehand, as workbench/recorded.js reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from ..records import Curves
from .pictures import Pictures
from .view import Heading, RunView, Toggle


class RecordedTraining(msgspec.Struct, tag=True):
    """The curves of a whole training run."""

    id: str
    status: str
    curves: Curves


class State(NamedTuple):
    """One set of fixes, as indexes into the lists of its Recording. Many sets share their pictures and curves."""

    run: int
    pictures: int
    training: int | None


class Recording(msgspec.Struct):
    """Every run that a page with no server can show."""

    heading: Heading
    toggles: Sequence[Toggle]
    notices: Sequence[str]
    states: dict[str, State]  # By the ids of the fixes, joined with spaces.
    runs: list[RunView]  # Without their pictures.
    pictures: list[Pictures | None]
    trainings: list[RecordedTraining]
    reference: Curves = {}  # Of a correct run.
