"""A process of `gradclinic check`: runs one script unconfined, and saves its trace for the host."""

import os
import sys
import tokenize
from importlib import import_module
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..modules import module_file
from ..records import Job, Trace
from ..worker import loading
from .model.state import StopRun
from .module_overrides import import_folder
from .processes.children import follow_children, rank_from_environment
from .processes.recorder import Host, Recorder
from .script_runner import execute


def main() -> None:
    """The arguments are the host's process id, the job's file and, if the script started this process, "child"."""
    pid, job_file, *is_child = sys.argv[1:]
    host = Host(int(pid), Path(job_file).parent)
    job = msgspec.json.decode(Path(job_file).read_bytes(), type=Job)
    job = _with_source(job) if is_child else job
    # The first optimizer imports this anyway, more slowly. A script that sets variables may mean them for it.
    if "torch.optim" in job.source and "environ" not in job.source:
        with loading():
            import_module("torch._dynamo")
    if not os.environ.get("PYTHONSAFEPATH"):
        sys.path.insert(0, import_folder(job))
    sys.orig_argv[sys.orig_argv.index("-P") :] = [*(["-m", job.module] if job.module else [job.file]), *job.args]
    recorder = Recorder(host, child=(job.module or job.file) if is_child else "", rank=rank_from_environment())
    recorder.save_at_os_exit()
    follow_children(host, job)
    if not is_child:
        recorder.save_at_sigterm()
    if job.module == "pytest":
        from .processes.pytest_plugin import check_tests

        sys.argv = [job.path, *job.args]
        problem, status = check_tests(host, job)
        recorder.save(Trace("finished"), problem=problem)
        sys.exit(status)
    trace, error = execute(job, on_snapshot=recorder.snapshot)
    recorder.save(trace)
    if is_child and error and not isinstance(error, StopRun):  # Its parent must see what `python` would have done.
        raise SystemExit(trace.traceback.rstrip()) if isinstance(error, Exception) else error


def _with_source(job: Job) -> Job:
    path = str(module_file(job.module, Path.cwd())) if job.module else os.path.join(Path.cwd(), job.file)  # noqa: PTH118
    with tokenize.open(path) as file:
        return replace(job, source=file.read(), path=path, file=path if job.module else job.file)
