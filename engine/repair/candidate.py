"""An edit that is worth trying."""

from dataclasses import dataclass
from typing import Literal

from .edits import Edit


@dataclass(frozen=True)
class Candidate:
    """One edit, as a strategy proposes it."""

    approach: str  # Of two repairs that share this and give the same gradients, only the better is offered.
    title: str
    reason: str  # One sentence.
    edit: Edit
    cost: float = 1  # Lower for an edit that the author is more likely to want. Sorts trials and offers.
    # A "tempting" edit is tried only to show that it fails. A "last resort" is tried only if nothing else works.
    priority: Literal["regular", "tempting", "last resort"] = "regular"
    keeps_gradients: bool = False  # It is meant to, so any difference counts against it.
    whole_run: bool = False  # It changes a type, which any later line may trip over, so it must run to the end.
    needs_no_intent: bool = False  # It is tried even for a kind whose rule has `author_must_decide`.
    answers_question: bool = False  # `propose` sets this. Its reason says which answer it assumes.
    why_different: str = ""  # A sentence on why one might want the gradients that it gives.
