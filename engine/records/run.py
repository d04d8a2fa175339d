"""A run of a script: what is asked for, what streams back, and what is left at the end."""

from typing import Literal

from .base import Record, check_indices
from .facts import Failure, Leak, Optimizer, Overwrite, Parameter, Route
from .scene import Scene

# Losses under their variable's name, and printed figures such as "return". x counts that curve's own points.
Curves = dict[str, list[tuple[int, float]]]


class Job(Record, frozen=True):
    source: str
    file: str = "train.py"  # `__file__`. The user's files are this one and the modules beside it.
    args: tuple[str, ...] = ()
    modules: tuple[tuple[str, str], ...] = ()  # (path, source): imported in place of what is on disk.
    steps: int | None = None  # Stop when any optimizer is about to take one more step than this.
    gradients: bool = False  # Fill Parameter.gradients.
    oracle: bool = False  # Clone on save and retain every graph: the gradients that the code meant.
    sampled: bool = False  # For long runs: after the first steps, make the costly checks only now and then.


class Progress(Record):
    updates: int = 0
    curves: Curves = {}  # From the probe, the points since its last message.


class Site(Record, frozen=True):
    """A place in one of the user's files, and how it was reached."""

    file: str
    line: int
    function: str
    span: tuple[int, int, int, int] | None = None  # The expression: line, end line, and UTF-8 start and end columns.
    caller: int | None = None  # The nearest enclosing frame in the user's files. Always an earlier site.


class Trace(Record):
    ending: Literal["finished", "raised", "stopped", "interrupted"]  # "stopped" is by Job.steps.
    torch_version: str = ""
    sources: dict[str, str] = {}  # Every file that a site names; the script comes first.
    sites: list[Site] = []
    scene: Scene | None = None
    failure: Failure | None = None
    overwrites: list[Overwrite] = []
    leaks: list[Leak] = []
    optimizers: list[Optimizer] = []
    parameters: list[Parameter] = []
    routes: list[Route] = []
    updates: int = 0
    backward_passes: int = 0
    curves: Curves = {}  # Thinned evenly on long runs.
    unchecked: list[str] = []  # Sentences for the user: what was sampled, cut or out of sight.

    def __post_init__(self) -> None:
        if self.scene:
            check_indices((item.site for item in (*self.scene.nodes, *self.scene.events)), self.sites, "site")


class Run(Record):
    """What the sandbox gives back: a trace, or the reason that there is none."""

    trace: Trace | None = None
    problem: str | None = None  # A sentence for the user: the limit that was hit, or the crash.
    output: str = ""  # What the script printed, cut to a limit.
    cancelled: bool = False
