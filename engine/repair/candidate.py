"""An edit that is worth trying."""

from dataclasses import dataclass
from typing import Literal

from .edits import Edit


@dataclass(frozen=True)
class Candidate:
    kind: str  # Of two repairs of one kind that give the same gradients, only the better is offered.
    title: str
    reason: str  # One sentence.
    edit: Edit
    cost: float = 1  # Before any trial, the cheaper edit is the likelier intent.
    # A "tempting" edit is only tried to show what it does. A "last resort" waits until all else has failed.
    standing: Literal["regular", "tempting", "last resort"] = "regular"
    # It is meant to leave the gradients as the code defines them, so a difference counts against it.
    neutral: bool = False
    whole_run: bool = False  # It changes a type, so only a run to the very end can vouch for it.
    why_different: str = ""  # A sentence on why one might want the gradients that it gives.
