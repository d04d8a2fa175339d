"""However a script ends, `check` reports what it had found, and leaves no process or folder behind."""

import sys
from pathlib import Path

import psutil
import pytest

# The child ends by itself, so a failing test leaves nothing for long.
SCRIPT = """
    import os, signal, subprocess, sys, time
    from pkg.core import train
    quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], **quiet)
    open("pids", "w").write(f"{{os.getpid()}} {{child.pid}}")
    train(clear=False, steps=30)
    {}
"""
POSIX = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


@pytest.mark.parametrize(
    ("ending", "note"),
    [
        pytest.param("os.kill(os.getppid(), signal.SIGTERM); time.sleep(60)", None, marks=POSIX, id="scheduler"),
        pytest.param("os.kill(os.getpid(), signal.SIGKILL)", "lack of memory", marks=POSIX, id="killed"),
        pytest.param("os.abort()", "covers its first", marks=pytest.mark.exhaustive, id="crash"),
        pytest.param("os._exit(0)", None, marks=pytest.mark.exhaustive, id="_exit"),
    ],
)
def test_the_findings_are_reported_and_nothing_is_left(write, package, reported, tmp_path, monkeypatch, ending, note):
    write("train.py", SCRIPT.format(ending))
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    report = reported("check", "train.py")
    assert (report["status"], [finding["kind"] for finding in report["findings"]]) == (1, ["missing-zero-grad"])
    assert note in report["error"] if note else "error" not in report
    assert list(tmp_path.glob("tmp/gradclinic*")) == []
    for pid in map(int, Path("pids").read_text().split()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
