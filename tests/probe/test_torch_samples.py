"""On PyTorch's own samples, the tracer changes no value, and blames the write that makes backward raise.

A seeded choice runs by default. GRADCLINIC_TORCH_SAMPLES=N runs every entry of each database, on N samples each.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

EVERYTHING = os.environ.get("GRADCLINIC_TORCH_SAMPLES")


@pytest.fixture(scope="module")
def report():
    sizes = [str(sys.maxsize), EVERYTHING] if EVERYTHING else ["30", "1"]
    command = [sys.executable, "-m", "tests.probe.torch_samples", *sizes]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("database", ["op_db", "module_db", "optim_db"])
@pytest.mark.exhaustive
def test_the_tracer_agrees_with_plain_torch(report, database):
    counts = report[database]["counts"]
    print(database, counts)
    assert report[database]["differences"] == {}
    assert counts["samples"] > 10 and counts["raised"] > 10


def test_a_write_under_a_saved_view_from_unbind_is_blamed(traced):
    run = traced("""
        hidden = torch.ones(1, 1, 3, requires_grad=True) * 2
        output, _ = nn.GRU(2, 3)(torch.ones(4, 1, 2), hidden)  # saved
        hidden.mul_(2)  # changed
        output.sum().backward()""")
    assert (run.finding.tensor, run.comments("origin"), run.comments("cause")) == ("hidden", ["saved"], ["changed"])
