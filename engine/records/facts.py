"""What the observers found, without opinion. The rules in engine.diagnosis decide what it means."""

from typing import Annotated, Literal

from msgspec import Meta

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


class Singularity(Record):
    """The input at which an operation, or its derivative, is not finite."""

    called: str  # "sqrt of 0".
    count: int = 0  # How many elements, out of `total`. 0 if that does not apply.
    total: int = 0


class NonFinite(Fact):
    """The first NaN or inf that did harm."""

    # "data" was not finite when a recorded operation took it, and "unrecorded" is such data that was seen being
    # computed. "step" was first seen in the parameters.
    born: Literal["forward", "backward", "data", "unrecorded", "step"]
    value: Literal["NaN", "inf"]
    loss: str
    backward_site: SiteId | None
    update: int
    outcome: Literal["parameters", "no step", "raised", "loss only"] = "parameters"
    op: str = ""  # "" if it is not known.
    site: SiteId | None = None
    singular: Singularity | None = None
    largest_input: float = 0
    mask: str = ""  # An operation such as Where, which hid the value from the loss or put -inf before a softmax.
    mask_site: SiteId | None = None
    data: str | None = None  # What the script calls the data.
    used_at: SiteId | None = None  # Where "unrecorded" data entered the graph.
    parameter: str = ""  # The first of `broken` parameters that are no longer finite.
    broken: int = 0
    optimizer_site: SiteId | None = None
    step_site: SiteId | None = None
    growth: tuple[float, float] | None = None  # The loss's first value, and its last finite one.
    passes: int = 0  # How many backward passes it spoiled.
    raised: bool = False  # The error that ended the script is about NaN or inf.


class ZeroGradient(Fact):
    """An operation received a gradient, and passed only zeros on to parameters that never had any other."""

    op: str
    site: SiteId | None
    parameters: list[str]
    updates: int
    module: str | None = None
    input_range: tuple[float, float] | None = None
    zero_weight: str | None = None  # The operation multiplies by this parameter, which is all zeros.
    zeroed_at: SiteId | None = None


class UnusedGradients(Fact):
    """Some of the gradients from one backward call were applied by a step, and others cleared without one."""

    loss: str
    site: SiteId | None
    applied: int
    cleared: int
    cleared_at: SiteId | None
    optimizer: str
    step_site: SiteId | None
    before_each_step: bool


class SkippedSteps(Fact):
    """A GradScaler found inf or NaN in the gradients at each of the run's last steps."""

    site: SiteId | None
    count: int
    backward_site: SiteId | None
    never_cleared: bool  # Each of those gradients was added to the one before.
    parameter: str
    network: str


class Overwrite(Fact):
    """A backward pass ran on a saved tensor that had other values, and torch did not notice."""

    subject: Subject
    save: Save
    damage: Damage | None
    loss: str
    site: SiteId | None
    holders: list[Holder] = []
    path: list[SiteId] = []
    shares_memory: bool = False  # With NumPy, or another owner outside torch.
    in_checkpoint: bool = False  # A non-reentrant one, which checks no version.
    error: float | None = None  # Relative, of the gradient that the saving node passed on.


class Mismatch(Record):
    """One of the gradients that a custom backward returns, against a numerical derivative."""

    position: int  # Among forward's inputs.
    name: str
    element: list[int]  # The worst one.
    returned: float
    expected: float
    wrong: int  # Elements,
    tried: int  # out of these.
    factor: float | None = None  # If it is a constant multiple of the derivative.
    returned_at: int | None = None  # The position at which the right gradient was returned instead.


class WrongBackward(Fact):
    """A custom Function's backward disagreed with its forward."""

    function: str
    site: SiteId | None  # Where it was applied.
    backward: SiteId  # Where that is defined.
    update: int
    wrong: Annotated[list[Mismatch], Meta(min_length=1)]
    right: list[int]  # The positions of the gradients that agreed.


class Leak(Fact):
    """Many graphs were alive at once."""

    holder: Holder
    graphs: int
    update: int
    needed_later: bool = False  # A later pass was the first to use one of them: they were kept on purpose.
    between_passes: bool = False  # `graphs` counts forward passes that no backward pass followed.


class Replica(Fact):
    """Checksums of one rank's copy of a DistributedDataParallel model, taken just before some of the steps."""

    model: str  # The same in all ranks that share the model.
    rank: int
    name: str = ""
    parameters: list[str] = []
    weights: dict[int, list[int | None]] = {}  # For each sampled step, a checksum of each parameter.
    gradients: dict[int, list[int | None]] = {}
    wrapped_at: SiteId | None = None
    bypassed_at: SiteId | None = None  # The model was called here, and never through its wrapper.
    step_site: SiteId | None = None
    is_peer: bool = False  # It is another rank's, added to this trace for comparison.

    def as_peer(self) -> "Replica":
        return Replica(self.model, self.rank, "", self.parameters, self.weights, self.gradients, is_peer=True)


class ConstantTerm(Fact):
    """A value that had lost its graph was summed into a loss, in several passes."""

    loss: str
    backward_site: SiteId | None
    site: SiteId | None  # Where it was added.
    cuts: list[Cut]
    value: float
    total: float | None
    guessed: bool = False  # It came back from Python, where only the source shows its way.
    subtracted: bool = False


class Broadcast(Fact):
    """Two tensors with the same number of samples broadcast to all pairs, and a loss only averaged those."""

    op: str
    site: SiteId | None
    shapes: list[list[int]]  # Of the two operands.
    result: list[int]
    wide_site: SiteId | None  # Where the one with more dimensions was computed.
    loss_function: str = ""  # If one such as mse_loss was given two different shapes.
    loss: str = ""
    backward_site: SiteId | None = None
    used_site: SiteId | None = None  # Where the pairs first went into a graph.


class AttachedTarget(Fact):
    """An error of the form V(s) - (constant + discount * V(s')) sent a gradient into both values."""

    loss: str
    backward_site: SiteId | None
    target_site: SiteId | None
    value_site: SiteId | None  # Of V(s').
    discount: float
    network: str
    target: str | None


class DoubleSoftmax(Fact):
    """The output of a softmax or sigmoid went into a function that applies one."""

    first: str
    function: str
    second: str
    site: SiteId | None
    again_site: SiteId | None
    classes: int
    backward_site: SiteId | None = None


class EvalTraining(Fact):
    """A network took several updates in eval mode, after a forward pass without a graph."""

    network: str
    layers: list[str]  # The classes of those that depend on the mode.
    site: SiteId | None
    train_site: SiteId | None  # An earlier train() call.
    backward_site: SiteId | None
    update: int
    loss_site: SiteId | None = None
    switched_back: bool = False  # After an earlier eval(), the script did call train().


class MisplacedClip(Fact):
    """No step applied gradients that this line had clipped to its limit."""

    when: Literal["before backward", "after the step", "before unscale_"]
    function: str
    site: SiteId | None
    limit: float
    scale: float = 1
    loss_site: SiteId | None = None
    backward_site: SiteId | None = None
    step_site: SiteId | None = None
    applied: float = 0  # The largest norm that a step applied, or for clip_grad_value_ the largest element.


class OldGraph(Fact):
    """A run that followed no operation may still hold the graph of a much earlier pass. No rule reads this."""
