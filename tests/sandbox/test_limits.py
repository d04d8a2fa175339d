"""Each limit and each kind of crash gives a message that names it, and leaves nothing behind.

Every script here is finite, so the tests are harmless if a limit fails.
"""

import os
import sys
import tempfile
import textwrap

import psutil
import pytest

from engine.records import Job
from engine.sandbox import Limits, Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at the fork server")

TIGHT = Limits(
    short_seconds=1, long_seconds=100, memory_mb=256, threads=8, scratch_mb=2, scratch_files=20, output_mb=1,
    message_mb=1, slots=1, short_allowance=0,
)  # fmt: skip


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def tight(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(home))
        sandbox = Sandbox(limits=TIGHT)
    with sandbox:
        yield sandbox
    assert list(home.iterdir()) == []


def fork_server_in(home):
    return next(child for child in psutil.Process().children() if str(home) in " ".join(child.cmdline()))


def running(home, until):
    """The process of the run that has made a file called `here`."""
    return psutil.Process(int(until(lambda: next((path.read_text() for path in home.glob("*/*/here")), None))))


WAITS = "import os, time\nwith open('here', 'w') as file: file.write(str(os.getpid()))\ntime.sleep(60)"

CASES = {
    "tensor": ("torch.empty(400 << 20, dtype=torch.uint8)", "memory limit of 256 MB"),
    "array": ("numpy.empty(400 << 20, 'uint8')", "memory limit"),
    "mapping": ("mmap.mmap(-1, 400 << 20)", "memory limit"),
    "creeping": ("kept = []\nfor _ in range(4000): kept.append(bytes(100_000))", "memory limit"),
    "threads": ("for _ in range(12): threading.Thread(target=time.sleep, args=[30]).start()\nwait()", "8 threads"),
    "big file": ("with open('a', 'wb') as file: file.write(bytes(3 << 20))", "scratch files: 2 MB"),
    "checkpoint": ("torch.save(torch.ones(1 << 20), 'a.pt')", "scratch files"),
    "files": ("for name in 'abc': open(name, 'wb').write(bytes(1 << 20))", "scratch files"),
    "many files": ("for number in range(30): open(str(number), 'w')\nwait()", "in 20 files"),
    "nameless files": (
        "files = [tempfile.TemporaryFile(buffering=0) for _ in 'abc']\n"
        "for file in files: file.write(bytes(1 << 20))\nwait()",
        "scratch files",
    ),
    "mapped files": (
        "kept = []\nfor _ in range(5):\n    open('a', 'wb').write(bytes(1 << 20))\n"
        "    kept.append(torch.from_file('a', shared=True, size=1)); os.remove('a')\nwait()",
        "scratch files",
    ),
    "deep folders": ("for _ in range(1200): os.mkdir('deep', 0o300); os.chdir('deep')", "scratch files"),
    "output": ("for _ in range(3000): print('x' * 1000)", "printed more than 1 MB"),
    "crash": ("os.abort()", "crashed (SIGABRT)"),
    "exit": ("os._exit(3)", "exit status 3"),
    "closed pipes": ("os.closerange(0, 10); wait()", "before it could report"),
    "garbage": ("os.write(4, b'hello\\n'); wait()", "not valid"),
    "endless message": ("for _ in range(40): os.write(4, bytes(1 << 16))\nwait()", "larger than the limit of 1 MB"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cause_is_named_and_nothing_is_left(tight, until, name):
    statement, cause = CASES[name]
    source = """
        import mmap, os, tempfile, threading, time, numpy, torch
        wait = lambda: time.sleep(30)
        print(os.getpid(), os.getcwd())
    """
    run = tight.run(Job(textwrap.dedent(source) + statement), long=True)
    assert run.trace is None
    assert cause in run.problem
    pid, folder = run.output.partition("\n")[0].split()
    until(lambda: not psutil.pid_exists(int(pid)) and not os.path.lexists(folder))


def test_a_hang_is_stopped(tight):
    run = tight.run(Job("import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\ntime.sleep(30)"))
    assert "time limit of 1 second" in run.problem


def test_long_output_keeps_its_start_and_end(tight):
    output = tight.run(Job("for number in range(30_000): print(number)"), long=True).output
    assert output.startswith("0\n1\n")
    assert output.endswith("\n29999\n")
    assert "bytes of output left out" in output
    assert len(output) < 65_000


def test_cancel_ends_the_process(tight, home, until, gone):
    ticket = tight.submit(Job(WAITS), long=True)
    process = running(home, until)
    ticket.cancel()
    until(lambda: gone(process) and not list(home.glob("*/*/here")))


def test_training_gives_way_to_another_learner(tight, home, until):
    ticket = tight.submit(Job(WAITS), owner="ann", long=True)
    process = running(home, until)
    tight.run(Job("'bob'"), owner="bob")
    until(lambda: process.nice() >= 5)
    ticket.cancel()
    until(lambda: not list(home.glob("*/*/here")))


def test_a_run_that_is_killed_says_so(tight, home, until):
    ticket = tight.submit(Job(WAITS), long=True)
    running(home, until).kill()
    assert "killed (SIGKILL)" in ticket.wait().problem
    until(lambda: not list(home.glob("*/*/here")))


def test_a_spare_that_is_killed_goes_unnoticed(tight, home, until):
    for spare in until(lambda: fork_server_in(home).children()):
        spare.kill()
    assert tight.run(Job("print('after the spare')"), long=True).output == "after the spare\n"


def test_a_fork_server_that_is_killed_takes_its_runs_along_and_is_replaced(tight, home, until, gone):
    ticket = tight.submit(Job(WAITS), long=True)
    process = running(home, until)
    fork_server_in(home).kill()
    assert "fork server died" in ticket.wait().problem
    until(lambda: gone(process) and not list(home.glob("*/*/here")))
    assert tight.run(Job("print('after the fork server')"), long=True).output == "after the fork server\n"
