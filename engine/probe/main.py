"""The process that `gradclinic check` starts: runs one script unconfined, and leaves its trace in a folder."""

import os
import sys
from pathlib import Path

import msgspec

from ..records import Job, Progress
from . import run_script


def main() -> None:
    folder = Path(sys.argv[1])
    job = msgspec.json.decode((folder / "job.json").read_bytes(), type=Job)
    sys.path.insert(0, str(Path(job.file).resolve().parent))
    process = os.getpid()

    def report(progress: Progress) -> None:
        (folder / "updates").write_text(str(progress.updates))

    trace = run_script(job, report)
    if os.getpid() == process:  # Not a copy that the script forked.
        (folder / "trace.json").write_bytes(msgspec.json.encode(trace))
