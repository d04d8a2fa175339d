"""One observer for each kind of fault."""

from ..observer import Observer
from .error_cause import ErrorCause
from .graph_leaks import GraphLeaks
from .unused_graphs import UnusedGraphs
from .unversioned_writes import UnversionedWrites

# Most serious first: the pictures show the first one's scene.
CHECKS: tuple[type[Observer], ...] = (
    ErrorCause,
    UnversionedWrites,
    GraphLeaks,
    UnusedGraphs,
)
