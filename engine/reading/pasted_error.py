"""A PyTorch error message pasted with no code: what can be said without a run."""

import re
from dataclasses import dataclass

from ..diagnosis.messages import kind_of, translate
from ..errors import UserError
from ..records import Kind
from .cleaning import EXCEPTION, clean, skip_tracebacks
from .decoding import MAX_SOURCE_BYTES
from .lines import join, split
from .syntax import looks_like_code, problem_in

# What the error means and where to look, then the usual advice that does not cure it.
_MEANINGS: dict[Kind, tuple[str, str]] = {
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
_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_FRAME = re.compile(r'File "([^"\n]++)", line (\d++)|File (\S+?):(\d++)|Cell (In ?\[\d++\]), line (\d++)')
_LIBRARY = re.compile(r"(?:site|dist)-packages|[/\\]torch[/\\]|[/\\]lib[/\\]python\d|^<frozen", re.IGNORECASE)


@dataclass(frozen=True)
class DecodedError:
    """All text is plain, never markup."""

    kind: Kind
    message: str  # PyTorch's, on one line.
    explanation: str
    will_not_help: str
    translations: list[tuple[str, str]]
    where: str | None  # The traceback's last frame outside libraries: "train.py, line 53".

    def text(self) -> str:
        parts = [f"This is PyTorch's {self.kind} error. {self.explanation}"]
        if self.translations:
            parts.append("\n".join(f'  "{phrase}": {meaning}' for phrase, meaning in self.translations))
        parts.append(self.will_not_help)
        surfaced = f"It surfaced at {self.where}, and the cause may be earlier. " if self.where else ""
        parts.append(f"{surfaced}To find the line that caused it, check the script itself.")
        return "\n\n".join(parts)


class PastedError(UserError):
    """The input is an autograd error message and not a script."""

    def __init__(self, decoded: DecodedError) -> None:
        super().__init__(decoded.text())
        self.decoded = decoded


def decode_error(text: str) -> DecodedError | None:
    """None for other errors, and for text that also holds a script: running that says more."""
    text = text[-MAX_SOURCE_BYTES:]
    return None if _holds_code(text) else _decode(_plain(text))


def refuse_error_message(text: str, name: str) -> None:
    if _holds_code(text):
        return
    text = _plain(text)
    if decoded := _decode(text):
        raise PastedError(decoded)
    if messages := [line.strip() for line in text.split("\n") if EXCEPTION.match(line[:300])]:
        raise UserError(
            f"{name} holds an error message and no script, and the error is not one of autograd's: {messages[-1][:200]}"
        )


def _decode(text: str) -> DecodedError | None:
    # A message runs from its exception's name to a blank line, and may be wrapped. In a chain, the last one counts.
    parts = re.split(r"(?<![\w.])(?=[\w.]{1,80}(?:Error|Exception): )|\n[ \t]*+(?:\n|```)", text)
    for part in reversed(parts[-200:]):
        message = " ".join(part.split())[:5000]
        if (kind := kind_of(message)) and kind in _MEANINGS:
            return DecodedError(kind, message, *_MEANINGS[kind], translate(message), _last_own_frame(text))
    return None


def _plain(text: str) -> str:
    text = re.sub(r"\r\n?", "\n", _COLOUR.sub("", text)).translate(str.maketrans("“”‘’\xa0", "\"\"'' "))
    return re.sub(r"[\0-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def _holds_code(text: str) -> bool:
    if not problem_in(join(split(text))):
        return True
    lines = split(_COLOUR.sub("", text))
    clean(lines)
    skip_tracebacks(lines)
    return looks_like_code(lines)


def _last_own_frame(text: str) -> str | None:
    frames = [[part for part in match.groups() if part] for match in _FRAME.finditer(text)]
    own = [f"{file}, line {line}" for file, line in frames if not _LIBRARY.search(file)]
    return own[-1] if own else None
