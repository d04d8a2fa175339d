"""Runs the user's own script as `python` would: in their folder, with their environment, terminal and devices.

The script's processes report through a temporary folder:

    *.job                    a Job for a process to run
    *.trace                  a ProcessTrace, replaced by each later snapshot
    PID.child, PID.followed  a process was started; a followed one runs one of the user's scripts, traced
    updates                  how far the run has got
    stopped                  a child process has reached Job.steps
    exited                   the script called os._exit, so it has not ended its own children
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import psutil

from . import worker
from .records import Job, ProcessTrace
from .words import signal_name

_POLL_SECONDS = 0.2
# A terminal or a scheduler may signal the script too. If it is still running after this long, we pass the signal on.
_GRACE_SECONDS = 2.0
_KILL_SECONDS = 15.0  # After SIGTERM. Schedulers usually wait 30 seconds before they kill everything.
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Outcome(NamedTuple):
    """The traces of all of a script's processes, and how it ended."""

    parts: list[ProcessTrace]  # In the order in which they started.
    ended_early: Literal["", "stopped", "interrupted"]  # By --steps in a child, or by a signal to us.
    status: int

    @property
    def death(self) -> str:
        """Completes a sentence that starts with the script's name."""
        if self.ended_early == "interrupted" or self.status == -signal.SIGINT:
            return "was interrupted"
        if self.status < 0:
            memory = ", perhaps for lack of memory" * (signal_name(-self.status) == "SIGKILL")
            return f"was killed by {signal_name(-self.status)}{memory}"
        return f"ended its process, with status {self.status}"


def run_unconfined(job: Job, *, output_to_stderr: bool, on_updates: Callable[[int], None]) -> Outcome:
    with _caught_signals() as signals, tempfile.TemporaryDirectory(prefix="gradclinic-") as name:
        folder = Path(name)
        (folder / "main.job").write_bytes(msgspec.json.encode(job))
        command = worker.command("probe.check_process", str(os.getpid()), str(folder / "main.job"))
        with subprocess.Popen(command, stdout=sys.stderr if output_to_stderr else None) as script:
            processes = _Processes(script, folder)
            try:
                _wait(processes, folder, signals, on_updates)
            finally:
                stopped = (folder / "stopped").exists()
                if signals or stopped or script.returncode != 0 or (folder / "exited").exists():
                    processes.end_all()
        parts = [msgspec.json.decode(file.read_bytes(), type=ProcessTrace) for file in folder.glob("*.trace")]
        parts.sort(key=lambda part: part.started)
        return Outcome(parts, "interrupted" if signals else "stopped" if stopped else "", script.returncode)


def _wait(processes: "_Processes", folder: Path, signals: list[int], on_updates: Callable[[int], None]) -> None:
    """Until the script and the scripts that it started have ended, or must be killed."""
    script = processes.script
    while not signals and not (folder / "stopped").exists():
        if not processes.runs_after(_POLL_SECONDS) and (
            script.returncode != 0 or not processes.any_followed() or (folder / "exited").exists()
        ):
            return
        with suppress(OSError, ValueError):
            on_updates(int((folder / "updates").read_text()))
    by_ctrl_c = signal.SIGINT in signals
    start, passed_on = time.monotonic(), False
    while processes.runs_after(_POLL_SECONDS) and signals.count(signal.SIGINT) < 2:
        waited = time.monotonic() - start
        if waited > _KILL_SECONDS and (not by_ctrl_c or len(signals) > 1):
            return
        if waited > _GRACE_SECONDS and not passed_on and not (by_ctrl_c and sys.platform == "win32"):
            script.send_signal(signal.SIGINT if by_ctrl_c else signal.SIGTERM)
            passed_on = True


class _Processes:
    """The script's process and its descendants, remembered so that they can be ended after it has died."""

    def __init__(self, script: subprocess.Popen[bytes], folder: Path) -> None:
        self.script, self._folder = script, folder
        self._descendants: set[psutil.Process] = set()
        self._followed: set[psutil.Process] = set()

    def runs_after(self, seconds: float) -> bool:
        if self.script.returncode is not None:
            time.sleep(seconds)
        with suppress(subprocess.TimeoutExpired):
            self.script.wait(seconds)
        for marker in [*self._folder.glob("*.child"), *self._folder.glob("*.followed")]:
            with suppress(psutil.Error, OSError):
                marker.unlink()
                self._descendants.add(process := psutil.Process(int(marker.stem)))
                if marker.suffix == ".followed":
                    self._followed.add(process)
        self._descendants = set(filter(_is_alive, self._descendants))
        return self.script.returncode is None

    def any_followed(self) -> bool:
        return bool(self._followed & self._descendants)

    def end_all(self) -> None:
        with suppress(psutil.Error):
            self._descendants.update([psutil.Process(self.script.pid)] if self.script.poll() is None else [])
        for process in list(self._descendants):
            with suppress(psutil.Error):
                self._descendants.update(process.children(recursive=True))
        self.script.kill()
        for end in psutil.Process.terminate, psutil.Process.kill:
            for process in self._descendants:
                with suppress(psutil.Error):
                    end(process)
            deadline = time.monotonic() + _GRACE_SECONDS
            while any(map(_is_alive, self._descendants)) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS / 4)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """A signal that is ignored, as under `nohup`, stays ignored."""
    caught: list[int] = []
    wanted = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in wanted}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
