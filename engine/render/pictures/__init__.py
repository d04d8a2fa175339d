"""Trace -> the autograd graph, the version timeline and the stepper's stops. assets/ shows them."""

from ...records import Scene, Trace
from .graph import draw_graphs
from .records import Pictures, Stop
from .stops import Stops
from .story import Story
from .timeline import draw_timeline

__all__ = ["Pictures", "Stop", "draw"]


def draw(trace: Trace) -> Pictures:
    story = Story(trace.scene or Scene(), trace.sites)
    stops = Stops(story)
    return Pictures(draw_graphs(story, stops), draw_timeline(story, stops), stops.stops, stops.opening)
