"""Judge a run by its gradients. These are pure functions of traces: nothing here runs a script."""

from .attempt import Attempt
from .verdicts import job_for, judge

__all__ = ["Attempt", "job_for", "judge"]
