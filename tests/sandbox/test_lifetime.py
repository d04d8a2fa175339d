"""Starting, failing to start, and ending, with the fork server and with single-use processes."""

import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from engine.records import Job
from engine.sandbox import Limits, Sandbox
from engine.sandbox.local import FORCE_PORTABLE

ROOT = Path(__file__).parents[2]
ONE_AT_A_TIME = Limits(slots=1, short_seconds=100)

HOST = """
import sys
from engine.records import Job
from engine.sandbox import Limits, Sandbox
Sandbox(limits=Limits(slots=1)).submit(Job("import time; open('here', 'w'); time.sleep(100)"), long=True)
sys.stdin.read()
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def processes_in(home):
    return [child for child in psutil.Process().children(recursive=True) if str(home) in " ".join(command_of(child))]


def command_of(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


@pytest.mark.parametrize("portable", ["", "1"])
@pytest.mark.exhaustive
def test_nothing_outlives_a_host_that_is_killed(tmp_path, until, gone, portable):
    environment = os.environ | {"TMPDIR": str(tmp_path), FORCE_PORTABLE: portable}
    with subprocess.Popen([sys.executable, "-c", HOST], cwd=ROOT, env=environment, stdin=subprocess.PIPE) as host:
        until(lambda: list(tmp_path.glob("*/*/here")))
        family = psutil.Process(host.pid).children(recursive=True)
        host.kill()
    until(lambda: all(map(gone, family)) and not list(tmp_path.iterdir()))


@pytest.mark.parametrize("portable", ["", "1"])
def test_closing_while_it_warms_up_leaves_nothing(home, monkeypatch, until, portable):
    monkeypatch.setenv(FORCE_PORTABLE, portable)
    with Sandbox(limits=ONE_AT_A_TIME) as sandbox:
        ticket = sandbox.submit(Job(""))
        until(lambda: processes_in(home))
    assert ticket.wait(0).cancelled
    assert (processes_in(home), list(home.iterdir())) == ([], [])
    assert "shut down" in sandbox.run(Job("")).problem


def test_single_use_processes_run_scripts_and_say_what_is_not_confined(home, monkeypatch, training):
    monkeypatch.setenv(FORCE_PORTABLE, "1")
    monkeypatch.setenv("A_SETTING_OF_THE_HOST", "1")
    with Sandbox(limits=ONE_AT_A_TIME) as sandbox:
        files, network = sandbox.gaps()
        assert "your files" in files
        assert "network" in network
        run = sandbox.run(Job(training(0.1) + "import os; print('A_SETTING_OF_THE_HOST' in os.environ, os.listdir())"))
        assert (run.trace.updates, run.output) == (5, "False []\n")
        assert "exit status 3" in sandbox.run(Job("import os; os._exit(3)")).problem
    assert (processes_in(home), list(home.iterdir())) == ([], [])


def test_a_broken_installation_is_named(home, monkeypatch, tmp_path_factory):
    broken = tmp_path_factory.mktemp("broken")
    (broken / "numpy.py").write_text("raise ImportError('this numpy is broken')")
    monkeypatch.setenv("PYTHONPATH", str(broken))
    with Sandbox(limits=ONE_AT_A_TIME) as sandbox:
        assert sandbox.run(Job("")).problem == "The sandbox could not start: ImportError: this numpy is broken"


def test_a_full_disk_is_named(home, monkeypatch):
    def no_room(**_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "mkdtemp", no_room)
    with Sandbox(limits=ONE_AT_A_TIME) as sandbox:
        assert "scratch folder is full" in sandbox.run(Job("")).problem
