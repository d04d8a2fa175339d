"""Runs the user's own script as `python` would: their folder, environment, terminal and devices."""

import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import msgspec

from . import worker
from .errors import UserError
from .records import Job, Trace
from .words import signal_name

_POLL_SECONDS = 1.0
# A terminal sends Ctrl-C to the script as well. If it goes on, the signal was for us alone and is passed on.
_GRACE_SECONDS = 3.0


def run_unconfined(job: Job, *, output_to_stderr: bool, on_updates: Callable[[int], None]) -> Trace:
    with tempfile.TemporaryDirectory(prefix="gradclinic-") as name:
        folder = Path(name)
        (folder / "job.json").write_bytes(msgspec.json.encode(job))
        command = worker.command("probe.check_process", name)
        with subprocess.Popen(command, stdout=sys.stderr if output_to_stderr else None) as script:
            try:
                _follow(script, folder, on_updates)
            except KeyboardInterrupt:
                _interrupt(script)
        try:
            return msgspec.json.decode((folder / "trace.json").read_bytes(), type=Trace)
        except (OSError, msgspec.DecodeError):
            raise UserError(f"{job.file} {_death(script.returncode)} before a report could be made.") from None


def _follow(script: subprocess.Popen[bytes], folder: Path, on_updates: Callable[[int], None]) -> None:
    while not _ended(script, _POLL_SECONDS):
        counter = folder / "updates"
        if counter.exists() and (text := counter.read_text()):
            on_updates(int(text))


def _interrupt(script: subprocess.Popen[bytes]) -> None:
    try:
        if not _ended(script, _GRACE_SECONDS) and sys.platform != "win32":
            script.send_signal(signal.SIGINT)
        script.wait()
    except KeyboardInterrupt:
        script.kill()


def _ended(script: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        script.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _death(status: int) -> str:
    if status == -signal.SIGINT:
        return "was interrupted"
    if status < 0:
        return f"was killed by {signal_name(-status)}"
    return f"ended its process, with status {status},"
