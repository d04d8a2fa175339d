import logging
import textwrap

import pytest

from engine.records import Job
from engine.repair.measuring import difference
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


@pytest.fixture
def like(sandbox):
    """The offers that give the same gradients as a script that is known to be right."""

    def matching(found, source):
        known = sandbox.run(Job(source, gradients=True)).trace
        traces = [(offer, sandbox.run(Job(offer.source, gradients=True)).trace) for offer in found.repairs]
        return [offer for offer, trace in traces if difference(trace, known).same]

    return matching
