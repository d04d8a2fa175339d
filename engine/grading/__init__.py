"""Run a lesson's scripts in the sandbox, and have the runs judged."""

from .examiner import Examiner
from .pending import Pending

__all__ = ["Examiner", "Pending"]
