"""Each file in the folders below defines one `RULE`. They apply in the order in which `Kind` lists them.

A file whose name starts with an underscore holds part of a rule.
"""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from typing import get_args

from ...records import Kind
from ..rule import KnownError, Rule


def _load() -> dict[Kind, Rule]:
    files = [module.name for module in pkgutil.walk_packages(__path__, f"{__name__}.") if not module.ispkg]
    rules: list[Rule] = [import_module(file).RULE for file in files if not file.rpartition(".")[2].startswith("_")]
    kinds, defined = get_args(Kind), [rule.kind for rule in rules]
    if wrong := {kind for kind in (*kinds, *defined) if kind not in kinds or defined.count(kind) != 1}:
        raise ImportError(f"{sorted(wrong)}: a kind needs a line in records.Kind, and exactly one rule")
    return {kind: rules[defined.index(kind)] for kind in kinds}


RULES = _load()


def known_error(message: str) -> tuple[Kind, KnownError] | None:
    """The first error that has a phrase in this message, and its kind."""
    errors = ((rule.kind, error) for rule in RULES.values() for error in rule.errors)
    return next(((kind, one) for kind, one in errors if _says(message, one.from_backward + one.from_forward)), None)


def comes_from_backward(message: str) -> bool:
    return any(_says(message, error.from_backward) for rule in RULES.values() for error in rule.errors)


def _says(message: str, phrases: Sequence[str]) -> bool:
    flat = "".join(message.split())  # A pasted message may be wrapped inside a word.
    return any(phrase.replace(" ", "") in flat for phrase in phrases)
