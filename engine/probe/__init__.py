"""Runs in the script's process, and records what autograd does there as a Trace."""

from ..records import Job
from .module_overrides import import_folder
from .script_runner import run_script

__all__ = ["import_folder", "run_script", "warm_up"]

# No backward pass: an autograd engine that has started its threads does not survive a fork on every build.
_WARM_UP = """
import torch
net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())
loss = net(torch.ones(2, 2)).sum()
for optimizer in (torch.optim.Adam(net.parameters()), torch.optim.SGD(net.parameters(), lr=0.1)):
    for parameter in net.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    optimizer.zero_grad()
"""


def warm_up() -> None:
    """Load what torch and the probe load lazily, so that a process forked from this one starts at once."""
    import torch.fx.experimental.symbolic_shapes  # noqa: F401  (backward imports it)

    from .comparing import draws, following  # noqa: F401

    run_script(Job(_WARM_UP, "<warm-up>", gradients=True))
