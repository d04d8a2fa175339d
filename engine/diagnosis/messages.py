"""Recognises PyTorch's autograd errors, in old and new wordings, and translates their odd parts."""

import re

from ..records import Failure, Kind
from ..words import operation

_STALE = "has been modified by an inplace operation"
_PHRASES: tuple[tuple[str, Kind], ...] = (
    (_STALE, "modified-in-place"),
    ("backward through the graph a second time", "freed-graph"),
    ("does not require grad and does not have a grad_fn", "no-grad-path"),
    ("differentiated Tensors does not require grad", "no-grad-path"),
    ("appears to not have been used in the graph", "no-grad-path"),
    ("leaf Variable that requires grad is being used in an in-place operation", "leaf-in-place"),
    ("leaf Variable that requires grad has been used in an in-place operation", "leaf-in-place"),
    ("leaf variable has been moved into the graph interior", "leaf-in-place"),
    ("can be implicitly created only for scalar outputs", "non-scalar-backward"),
    ("call numpy() on Tensor that requires grad", "numpy-on-grad"),
    ("call numpy() on Variable that requires grad", "numpy-on-grad"),
    ("is a view and is being modified inplace", "modified-in-place"),
    ("is a view and its base or another view of its base has been modified inplace", "modified-in-place"),
    ("A view was created in no_grad mode and", "modified-in-place"),
)
# With no trace to go on: what the error means and where to look, then the usual advice that does not cure it.
MEANINGS: dict[Kind, tuple[str, str]] = {
    "modified-in-place": (
        "The forward pass saved a tensor to compute a gradient from, and something changed that tensor before the "
        "backward pass used it. Look between the two for an optimizer's step(), `+=`, an assignment to a slice, "
        "`inplace=True` or a method that ends in an underscore.",
        "retain_graph=True does not help: it keeps the saved tensor, not its old values. Writing through .data "
        "removes the error and leaves the gradient wrong.",
    ),
    "freed-graph": (
        "A backward pass frees the tensors that its graph saved, and a later one went through part of the same graph. "
        "Either two losses share a forward pass, or a tensor from an earlier step (a hidden state, a stored action, a "
        "cached value) is still attached to its old graph. Add such losses together; detach such a tensor where it is "
        "stored.",
        "retain_graph=True is right only for several backward passes through one forward pass, with no step between "
        "them. Across steps it keeps every old graph alive, and usually leads to the in-place error.",
    ),
    "no-grad-path": (
        "The loss is not connected to anything that requires a gradient. Follow it back to where the graph was cut: "
        "detach(), .item(), .data, NumPy, torch.tensor(...), argmax or a comparison, a no_grad block, or a model whose "
        "parameters are all frozen.",
        "Setting requires_grad=True on the loss removes the error, and the model still gets no gradient.",
    ),
    "leaf-in-place": (
        "A parameter, or another tensor created with requires_grad=True, was changed in place while autograd was "
        "recording. Put an initialisation or a hand-written update under `with torch.no_grad():`. If the tensor only "
        "collects results, create it without requires_grad.",
        "Rebinding the name, as in `w = w - lr * w.grad`, makes a tensor that is no longer a leaf, so its .grad "
        "stays None.",
    ),
    "non-scalar-backward": (
        "backward() was called on a tensor with more than one element, so there is no single number to differentiate. "
        "Reduce the loss with .mean() or .sum(), and look for reduction='none' or a reduction over one dimension only.",
        "Passing torch.ones_like(loss) runs, but it is a sum: the gradient then grows with the batch size.",
    ),
    "numpy-on-grad": (
        "A tensor that requires a gradient was handed to NumPy, directly or by a plotting or metrics library. NumPy "
        "cannot record operations for autograd. For logging, use tensor.detach().numpy() or .item().",
        "If the result goes into the loss, detach() cuts the gradient there: compute that part with torch instead.",
    ),
}
_TENSOR = re.compile(r"\[(?:torch\.[\w.]+|CPU\w+|CUDA\w+|MPS\w+) (\[[\d, ]*\])\]")
_MAKER = re.compile(r"output \d+ of (?:[\w:]+::)?(\w+)")
_VERSIONS = re.compile(r"is at version (\d+); expected version (\d+)")
_TRANSPOSES = ("AsStrided", "T", "Transpose")
_GLOSSARY = (
    (
        "a second time",
        "any part of the graph counts, also one that a different loss, or an earlier step, went through.",
    ),
    (
        "Specify retain_graph=True",
        "right only if both passes are meant to use that one forward pass, with no step between.",
    ),
    ("element 0 of tensors", "the loss that backward was called on."),
    ("grad_fn", "the link from a tensor to the operation that made it. Backward follows these links."),
    ("leaf Variable", "a tensor that no recorded operation made, such as a parameter."),
    ("implicitly created", "backward() starts from a gradient of 1, which it can assume only for a single number."),
)


def kind_of(message: str) -> Kind | None:
    flat = " ".join(message.split())
    return next((kind for phrase, kind in _PHRASES if phrase in flat), None)


def comes_from_backward(message: str) -> bool:
    """As opposed to a forward operation that PyTorch refused."""
    return kind_of(message) in ("freed-graph", "no-grad-path", "non-scalar-backward") or _STALE in message


def translate(message: str, failure: Failure | None = None) -> list[tuple[str, str]]:
    """Each odd phrase with its meaning: in the user's names if there is a `failure`, else in general."""
    message = " ".join(message.split())
    subject = failure.subject if failure else None
    name = subject.name if subject and subject.name else "the tensor"
    found = []
    maker = _MAKER.search(message)
    if subject and (tensor := _TENSOR.search(message)):
        transposed = tensor[1] == str(subject.shape[::-1]) != str(subject.shape)
        meaning = (
            f"{name}, {subject.shape}, transposed." if transposed else f"a view of {name}, which is {subject.shape}."
        )
        found.append((tensor[0], f"the shape of {name}." if tensor[1] == str(subject.shape) else meaning))
    elif tensor := _TENSOR.search(message):
        hint = " For a linear layer's weight, that is [inputs, outputs]: the transpose." if _is_view(maker) else ""
        found.append((tensor[0], f"the type and shape of the saved tensor.{hint}"))
    if maker and _is_view(maker):
        weight = subject.kind == "parameter" if subject else True
        example = ", such as the weight.t() that a linear layer saves" if weight else ""
        found.append((maker[0], f"a view of {name}{example}. A view shares its tensor's version counter."))
    elif maker:
        found.append((maker[0], f"an operation that made or changed {name}, not necessarily the guilty one."))
    if versions := _VERSIONS.search(message):
        writes = int(versions[1]) - int(versions[2])
        count = "1 in-place write" if writes == 1 else f"{writes} in-place writes"
        found.append((versions[0], f"saved at {versions[2]}, and {count} since. It is not about PyTorch's version."))
    return found + [(phrase, meaning) for phrase, meaning in _GLOSSARY if phrase in message]


def _is_view(maker: re.Match[str] | None) -> bool:
    return bool(maker and operation(maker[1]) in _TRANSPOSES)
