import logging
import textwrap

import pytest

from engine.records import Job
from engine.repair.searching import search


@pytest.fixture(autouse=True)
def no_strategy_gives_up(caplog):
    caplog.set_level(logging.DEBUG, "engine.repair.strategies")
    yield
    assert not [record.exc_text for record in caplog.get_records("call") if record.name.startswith("engine.repair")]


@pytest.fixture
def repair(sandbox):
    """Search with so much time that a busy machine changes nothing."""
    return lambda source, **options: search(sandbox, Job(textwrap.dedent(source)), seconds=600, **options)
