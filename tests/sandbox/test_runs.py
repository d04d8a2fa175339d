"""Ordinary scripts work in the sandbox as they do outside it."""

import math
import subprocess
import sys
import textwrap
from pathlib import Path

from engine.records import Job

ROOT = Path(__file__).parents[2]


def output_of(sandbox, source):
    run = sandbox.run(Job(textwrap.dedent(source)))
    assert run.problem is None
    assert run.trace.ending == "finished", run.trace.failure
    return run.output


def test_what_training_scripts_use_works(sandbox):
    output = output_of(
        sandbox,
        """
        import concurrent.futures, csv, decimal, sqlite3, sys, tempfile, gymnasium, torch
        from torch import nn
        from torch.utils.checkpoint import checkpoint
        conv, lstm = nn.Conv2d(1, 2, 3), nn.LSTM(4, 4)
        checkpoint(conv, torch.ones(8, 1, 8, 8), use_reentrant=False).sum().backward()
        with torch.autograd.set_detect_anomaly(True):
            lstm(torch.ones(2, 1, 4))[0].sum().backward()
        assert torch.autograd.gradcheck(torch.sin, torch.ones(1, dtype=torch.double, requires_grad=True))
        torch.save(conv.state_dict(), "model.pt")
        conv.load_state_dict(torch.load("model.pt"))
        with tempfile.TemporaryDirectory() as folder:
            sqlite3.connect(folder + "/log.db").execute("create table runs (loss)")
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            print(list(pool.map(abs, [-1, -2])))
        print(gymnasium.make("CartPole-v1").reset(seed=0)[0].shape, "é", repr(sys.stdin.read()), file=sys.stderr)
        """,
    )
    assert output == "[1, 2]\n(4,) é ''\n"


def test_a_script_that_raises_still_gives_a_trace(sandbox):
    run = sandbox.run(Job("print('before')\n1 / 0"))
    assert (run.trace.failure.type, run.problem) == ("ZeroDivisionError", None)
    assert run.output.startswith("before\n")


def test_runs_share_no_state_and_no_random_numbers(sandbox):
    source = """
        import os, random, numpy, torch
        assert not hasattr(torch, "mark") and not os.listdir()
        torch.mark = open("mark", "w")
        print(random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.double).item())
    """
    first, second = (output_of(sandbox, f"{source}    # {number}").split() for number in range(2))
    assert all(one != other for one, other in zip(first, second, strict=True))


def test_an_identical_job_is_answered_from_the_cache(sandbox):
    job = Job("import random; print(random.random())")
    assert sandbox.run(job) == sandbox.submit(job).wait(0)


def test_curves_stream_and_outlast_a_cancel(sandbox, training, until):
    ticket = sandbox.submit(Job(training(60)), long=True)
    until(lambda: len(ticket.progress().curves.get("loss", [])) >= 3)
    assert ticket.wait(0) is None
    ticket.cancel()
    assert ticket.wait(0).cancelled
    assert ticket.progress().curves["loss"][0][1] == 1


def test_a_loss_that_is_not_a_number_does_not_spoil_the_trace(sandbox, training):
    run = sandbox.run(Job(training(0.1).replace("torch.ones(1,", "torch.full((1,), float('nan'),")))
    assert run.trace.backward_passes == 5
    assert all(math.isnan(value) for _, value in run.trace.curves.get("loss", []))


def test_the_host_side_imports_without_torch_or_anything_linux_only():
    missing = ("torch", "numpy", "distributed", "py_landlock", "pyseccomp", "resource", "fcntl", "termios")
    code = f"import sys, psutil; sys.modules.update(dict.fromkeys({missing})); import engine.sandbox"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
