"""The process that `gradclinic check` starts: runs one script unconfined, and leaves its trace in a folder."""

import os
import sys
from importlib import import_module
from pathlib import Path

import msgspec

from ..records import Job, Progress
from ..worker import loading
from . import run_script


def main() -> None:
    folder = Path(sys.argv[1])
    job = msgspec.json.decode((folder / "job.json").read_bytes(), type=Job)
    # The first optimizer imports this anyway, more slowly. A script that sets variables may mean them for it.
    if "torch.optim" in job.source and "environ" not in job.source:
        with loading():
            import_module("torch._dynamo")
    sys.path.insert(0, str(Path(job.file).resolve().parent))
    process = os.getpid()

    def report(progress: Progress) -> None:
        (folder / "updates").write_text(str(progress.updates))

    trace = run_script(job, report)
    if os.getpid() == process:  # Not a copy that the script forked.
        (folder / "trace.json").write_bytes(msgspec.json.encode(trace))
