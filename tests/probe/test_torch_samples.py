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
def test_the_tracer_agrees_with_plain_torch(report, database):
    counts = report[database]["counts"]
    print(database, counts)
    assert report[database]["differences"] == {}
    assert counts["samples"] > 10 and counts["raised"] > 10
