"""Run scripts in fresh, confined processes. Nothing that this package exports imports torch."""

from .api import Sandbox
from .limits import Limits
from .tasks import Ticket

__all__ = ["Limits", "Sandbox", "Ticket"]
