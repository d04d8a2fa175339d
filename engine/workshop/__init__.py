"""A room of learners and its host: who is there, what is open to them, and what they have handed in."""

from .board import Board, read_board
from .grader import Grader, QueuedAnswer
from .keys import GuessLimiter
from .plan import Exercise, Plan
from .results import results_csv
from .room import Answer, Room
from .roster import HOST, Visitor

__all__ = [
    "HOST",
    "Answer",
    "Board",
    "Exercise",
    "Grader",
    "GuessLimiter",
    "Plan",
    "QueuedAnswer",
    "Room",
    "Visitor",
    "read_board",
    "results_csv",
]
