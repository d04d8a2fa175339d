"""Typed, serialisable records: all that passes between the probe, the sandbox, the rules and the pictures."""

from .base import Record
from .facts import Failure, Holder, Leak, Optimizer, Overwrite, Parameter, Route
from .report import Comparison, Finding, FindingSite, Judgement, Kind, Role, RouteCheck, Severity, Verdict
from .run import Curves, Job, Progress, Run, Site, Trace
from .scene import Event, Focus, Node, Saved, Scene, Tensor, Write

__all__ = [
    "Comparison",
    "Curves",
    "Event",
    "Failure",
    "Finding",
    "FindingSite",
    "Focus",
    "Holder",
    "Job",
    "Judgement",
    "Kind",
    "Leak",
    "Node",
    "Optimizer",
    "Overwrite",
    "Parameter",
    "Progress",
    "Record",
    "Role",
    "Route",
    "RouteCheck",
    "Run",
    "Saved",
    "Scene",
    "Severity",
    "Site",
    "Tensor",
    "Trace",
    "Verdict",
    "Write",
]
