"""How many trials this machine can run at once."""

import contextlib
from pathlib import Path

import psutil

from ..records import Usage

# A run that stopped at its fault may have no optimizer state yet, and the oracle also copies every saved tensor.
_HEADROOM = 3


def trials_at_once(usage: Usage) -> int:
    """`usage` is the most that any run of this script has needed. The sandbox has its own limit, by cores."""
    return 1 if usage.gpu else max(1, free_memory() // max(1, _HEADROOM * usage.memory))


def free_memory(root: Path = Path("/")) -> int:
    """In bytes. A container or a job scheduler may allow less than the machine has, by a Linux control group."""
    free = psutil.virtual_memory().available
    with contextlib.suppress(OSError):
        group = Path((root / "proc/self/cgroup").read_text().rpartition("::/")[2].strip())
        for folder in (root / "sys/fs/cgroup" / one for one in (group, *group.parents)):
            with contextlib.suppress(OSError, ValueError):  # "max" is no limit.
                used = int((folder / "memory.stat").read_text().partition("anon ")[2].partition("\n")[0])
                free = min(free, int((folder / "memory.max").read_text()) - used)
    return free
