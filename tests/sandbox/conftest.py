import time

import psutil
import pytest


@pytest.fixture(scope="session")
def until():
    """Wait for a condition, and return its value."""

    def until(condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never held"
            time.sleep(0.02)
        return value

    return until


@pytest.fixture(scope="session")
def gone():
    def gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return gone


@pytest.fixture(scope="session")
def training():
    """The source of a script that streams a loss curve for `seconds`."""
    return lambda seconds: (
        "import time, torch\n"
        "weight = torch.ones(1, requires_grad=True)\n"
        "optimizer = torch.optim.SGD([weight], lr=0.01)\n"
        f"for step in range({int(seconds * 50)}):\n"
        "    loss = (weight**2).sum()\n"
        "    optimizer.zero_grad()\n"
        "    loss.backward()\n"
        "    optimizer.step()\n"
        "    time.sleep(0.02)\n"
    )
