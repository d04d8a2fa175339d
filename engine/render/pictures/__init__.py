"""Trace -> the autograd graph, the version timeline and the stepper's stops. assets/ shows them."""

from ...records import Trace
from .edit import Edit
from .graph import draw_graphs, unfixed_graph
from .records import Pictures, Stop
from .steady import Unfixed
from .stops import Stops
from .story import Locate, Story
from .timeline import draw_timeline

__all__ = ["Edit", "Locate", "Pictures", "Stop", "Unfixed", "draw", "unfixed_of"]


def draw(
    trace: Trace, edit: Edit | None = None, unfixed: Unfixed | None = None, locate: Locate | None = None
) -> Pictures:
    """`locate` gives the place at which a line is listed, if that is not where it ran, as in a notebook."""
    story = Story(trace, edit, locate)
    stops = Stops(story)
    return Pictures(draw_graphs(story, stops, unfixed), draw_timeline(story, stops), stops.stops, stops.opening)


def unfixed_of(trace: Trace) -> Unfixed | None:
    """What `draw` needs in order to keep the graph of an edited script like this one."""
    story = Story(trace)
    return unfixed_graph(story, Stops(story))
