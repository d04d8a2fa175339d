"""Runs the user's own script as `python` would: in their folder, with their environment, terminal and devices.

The script's processes report through a temporary folder:

    *.job                    a Job for a process to run
    *.trace                  a ProcessTrace, replaced by each later snapshot
    PID.child, PID.followed  a process was started; a followed one runs one of the user's scripts, traced
    updates                  how far the run has got
    PID.stopped              that process has reached Job.steps, and is on its way out
    N.errno                  why a trace could not be saved, or 0
    exited                   the script called os._exit, so it has not ended its own children
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import psutil

from . import worker
from .errors import UserError
from .records import Job, ProcessTrace
from .words import signal_name

_POLL_SECONDS = 0.2
# A terminal or a scheduler may signal the script too. If it is still running after this long, we pass the signal on.
_GRACE_SECONDS = 2.0
_KILL_SECONDS = 15.0  # After SIGTERM. Schedulers usually wait 30 seconds before they kill everything.
# After --steps, a process may still be saving a checkpoint, or be waiting for a thread that nothing will now end.
_IDLE_SECONDS, _IDLE_SHARE_OF_CORE, _LONGEST_EXIT_SECONDS = 10.0, 0.01, 300.0
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


class Outcome(NamedTuple):
    """The traces of all of a script's processes, and how it ended."""

    parts: list[ProcessTrace]  # In the order in which they started.
    ended_early: Literal["", "stopped", "interrupted"]  # By --steps, or by a signal to us.
    status: int
    lost: str = ""  # A sentence, if a trace could not be saved.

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
    with _caught_signals() as signals, ExitStack() as stack:
        try:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gradclinic-")))
            (folder / "main.job").write_bytes(msgspec.json.encode(job))
            (folder / "0.errno").touch()
        except OSError as error:
            raise UserError(f"The script was not run. {_cannot_write(error.strerror or str(error))}") from None
        command = worker.command("probe.check_process", str(os.getpid()), str(folder / "main.job"))
        with subprocess.Popen(command, stdout=sys.stderr if output_to_stderr else None) as script:
            processes = _Processes(script, folder)
            try:
                _wait(processes, folder, signals, on_updates)
            finally:
                if signals or processes.stopped or script.returncode != 0 or (folder / "exited").exists():
                    processes.end_all()
        parts = [msgspec.json.decode(file.read_bytes(), type=ProcessTrace) for file in folder.glob("*.trace")]
        parts.sort(key=lambda part: part.started)
        errno = max((int(file.stem) for file in folder.glob("*.errno")), default=0)
        lost = f"The run could not be recorded to its end. {_cannot_write(os.strerror(errno))}" if errno else ""
        ended_early = "interrupted" if signals else "stopped" if processes.stopped else ""
        return Outcome(parts, ended_early, script.returncode, lost)  # type: ignore[arg-type]


def _cannot_write(why: str) -> str:
    return (
        f"gradclinic cannot write to the temporary folder, {tempfile.tempdir or 'or any other'}: {why}. "
        "Make room there, or set TMPDIR to another folder."
    )


def _wait(processes: "_Processes", folder: Path, signals: list[int], on_updates: Callable[[int], None]) -> None:
    """Until the script and the scripts that it started have ended, or must be killed."""
    script = processes.script
    while not signals and not processes.stopped:
        if not (processes.runs_after(_POLL_SECONDS) or processes.stopped) and (
            script.returncode != 0 or not processes.any_followed() or (folder / "exited").exists()
        ):
            return
        with suppress(OSError, ValueError):
            on_updates(int((folder / "updates").read_text()))
    _let_stopped_processes_exit(processes, signals)
    by_ctrl_c = signal.SIGINT in signals
    start, passed_on = time.monotonic(), False
    while processes.runs_after(_POLL_SECONDS) and signals.count(signal.SIGINT) < 2:
        waited = time.monotonic() - start
        if waited > _KILL_SECONDS and (not by_ctrl_c or len(signals) > 1):
            return
        if waited > _GRACE_SECONDS and not passed_on and not (by_ctrl_c and sys.platform == "win32"):
            script.send_signal(signal.SIGINT if by_ctrl_c else signal.SIGTERM)
            passed_on = True


def _let_stopped_processes_exit(processes: "_Processes", signals: list[int]) -> None:
    """Wait while the processes that reached --steps are at work, since a signal could cut short a file they write."""
    start = last_work = time.monotonic()
    worked = 0.0
    while not signals and (now := time.monotonic()) - start < _LONGEST_EXIT_SECONDS:
        processes.runs_after(_POLL_SECONDS)
        if (seconds := processes.cpu_seconds_of_stopped()) is None:
            # The other ranks reach the same step a moment later.
            if processes.script.returncode is not None or now - last_work > _GRACE_SECONDS:
                return
        elif abs(seconds - worked) > _IDLE_SHARE_OF_CORE * _IDLE_SECONDS:
            worked, last_work = seconds, now
        elif now - last_work > _IDLE_SECONDS:
            return


class _Processes:
    """The script's process and its descendants, remembered so that they can be ended after it has died."""

    def __init__(self, script: subprocess.Popen[bytes], folder: Path) -> None:
        self.script, self._folder = script, folder
        self._descendants: set[psutil.Process] = set()
        self._followed: set[psutil.Process] = set()
        self._stopped: set[psutil.Process] = set()
        self.stopped = False  # Whether any process has reached --steps.

    def runs_after(self, seconds: float) -> bool:
        if self.script.returncode is not None:
            time.sleep(seconds)
        with suppress(subprocess.TimeoutExpired):
            self.script.wait(seconds)
        for marker in [file for kind in ("child", "followed", "stopped") for file in self._folder.glob(f"*.{kind}")]:
            self.stopped |= marker.suffix == ".stopped"
            with suppress(psutil.Error, OSError):
                marker.unlink()
                self._descendants.add(process := psutil.Process(int(marker.stem)))
                if marker.suffix != ".child":
                    (self._followed if marker.suffix == ".followed" else self._stopped).add(process)
        self._descendants = set(filter(_is_alive, self._descendants))
        return self.script.returncode is None

    def any_followed(self) -> bool:
        return bool(self._followed & self._descendants)

    def cpu_seconds_of_stopped(self) -> float | None:
        """None if they have all exited."""
        seconds = []
        for process in self._stopped & self._descendants:
            with suppress(psutil.Error):
                seconds.append(sum(process.cpu_times()[:2]))
        return sum(seconds) if seconds else None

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
