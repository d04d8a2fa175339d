import pytest

from engine.sandbox import Limits, Sandbox


@pytest.fixture(scope="session")
def sandbox():
    """One warm sandbox for all tests, with time limits that a busy machine does not reach."""
    with Sandbox(limits=Limits(short_seconds=120, long_seconds=400)) as shared:
        yield shared
