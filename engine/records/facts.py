"""What the observers found, without opinion. The rules in engine.diagnosis decide what it means."""

from typing import Literal

from .base import Record, SiteId
from .training import Cut, Damage, Holder, Save, Subject


class Fact(Record, tag=True):
    """One observation in `Trace.facts`. Each subclass belongs in this file."""


class GradInput(Fact):
    """autograd.grad was asked about a tensor that is not in the graph of its outputs."""

    name: str | None
    shape: list[int]
    inputs: int  # How many tensors it was asked about,
    lost: int  # and how many of those are outside the graph.
    # It requires no gradient; it got requires_grad too late; its graph was cut; it is computed from a tensor that was
    # used; the output is a derivative; it is a layer's parameter; or none of these.
    how: Literal["unrecorded", "late", "cut", "copy", "derivative", "parameter", "other"] = "other"
    site: SiteId | None = None  # Where that happened, or where it was made.
    cuts: list[Cut] = []
    source: str | None = None  # For "copy", the tensor that was used.
    others: list[str] = []  # The first few of the other lost ones.


class CopiedGraph(Fact):
    """copy.deepcopy met a tensor that is not a leaf."""

    name: str | None
    site: SiteId | None  # Where it was computed,
    op: str  # and by which node.
    holders: list[Holder] = []  # Where the copied object keeps it, and others like it. Empty if it was copied itself.
    by: str | None = None  # "weight_norm", "spectral_norm" or "prune", if that computes it.


class InferenceTensor(Fact):
    """Autograd refused a tensor that was made under inference_mode."""

    name: str | None
    shape: list[int]
    site: SiteId | None  # Where it was made.


class ViewWrite(Fact):
    """A view that autograd cannot follow through a write was written to."""

    name: str | None
    base: str | None
    refused: bool  # PyTorch refused the write itself. Otherwise it refused a later use of the view.
    how: Literal["several", "hook", "function", "no-grad"] = "several"  # What made the view.
    op: str = ""  # "chunk", or the custom Function.
    site: SiteId | None = None
    module: str | None = None  # That was running then.
    write: Damage | None = None


class UnreducedParameters(Fact):
    """DistributedDataParallel got no gradient for these. The fields from `use_site` on are about the first."""

    names: list[str]  # The first few.
    count: int
    total: int
    finds_unused: bool
    built: list[SiteId] = []
    use_site: SiteId | None = None  # Where it first went into a graph.
    received: int = 0  # Earlier backward passes that reached it.
    cuts: list[Cut] = []


class ReadyTwice(Fact):
    """DistributedDataParallel was told twice that a parameter's gradient was complete."""

    name: str | None
    checkpoints: list[SiteId]  # The reentrant ones in the pass's graph.
    uses: list[SiteId]  # Where that graph takes the parameter outside them.
    finds_unused: bool = False
    earlier_pass: SiteId | None = None  # One since the last step that retained its graph.


class Overwrite(Fact):
    """A backward pass ran on a saved tensor with the right version and other values."""

    subject: Subject
    save: Save
    damage: Damage | None
    loss: str
    site: SiteId | None
    holders: list[Holder] = []
    path: list[SiteId] = []
    shares_memory: bool = False  # With NumPy, or another owner outside torch.


class Leak(Fact):
    """Many graphs were alive at once."""

    holder: Holder
    graphs: int
    update: int
    needed_later: bool = False  # A later pass was the first to use one of them: they were kept on purpose.
    between_passes: bool = False  # `graphs` counts forward passes that no backward pass followed.
