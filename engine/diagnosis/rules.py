"""Each kind's rule is the file named after it: `ERROR` and `explain` for an error, `find` for a silent fault."""

from collections.abc import Sequence
from importlib import import_module
from typing import get_args

from ..records import Kind
from .messages import KnownError

RULES = {kind: import_module(f".{kind.replace('-', '_')}", __package__) for kind in get_args(Kind)}
ERRORS: dict[Kind, KnownError] = {kind: rule.ERROR for kind, rule in RULES.items() if hasattr(rule, "ERROR")}


def kind_of(message: str) -> Kind | None:
    return next((kind for kind, one in ERRORS.items() if _says(message, [*one.from_backward, *one.from_forward])), None)


def comes_from_backward(message: str) -> bool:
    return any(_says(message, error.from_backward) for error in ERRORS.values())


def _says(message: str, phrases: Sequence[str]) -> bool:
    flat = " ".join(message.split())
    return any(phrase in flat for phrase in phrases)
