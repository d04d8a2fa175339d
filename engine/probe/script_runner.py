"""Runs a script's text in this process as `python` would, with the tracer on."""

import ast
import builtins
import inspect
import io
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from msgspec.structs import replace

from ..records import Job, Progress, Trace
from .comparing.draws import counting_iterations, draws_by_iteration
from .comparing.following import Weights, after_each_step
from .model.state import StopRun
from .module_overrides import overlaid
from .names.sites import register_source
from .output.curves import StdoutReader
from .processes.spawned_main import importable_by_children
from .self_check import self_check_warnings
from .tracer import Tracer


def run_script(job: Job, on_progress: Callable[[Progress], None] | None = None) -> Trace:
    """The caller sets the working folder and sys.path. Whatever the script does, a Trace comes back."""
    warnings = self_check_warnings()
    trace = _trace_follower(job) if job.follows else trace_script(job, on_progress)
    trace.unchecked[:0] = warnings
    return trace


def _trace_follower(job: Job) -> Trace:
    weights = Weights()
    with after_each_step(weights.record), redirect_stdout(io.StringIO()):
        leader = trace_script(replace(job, source=job.follows, gradients=False, curves_only=True, other_draws=None))
    with after_each_step(weights.restore):
        return trace_script(replace(job, steps=leader.updates or job.steps))


def trace_script(job: Job, on_progress: Callable[[Progress], None] | None = None) -> Trace:
    """Without the self-check, which runs backward passes of its own."""
    return execute(job, on_progress)[0]


def execute(
    job: Job, on_progress: Callable[[Progress], None] | None = None, on_snapshot: Callable[[Trace], None] | None = None
) -> tuple[Trace, BaseException | None]:
    """The trace, and the exception that ended the main thread."""
    main = ModuleType("__main__")
    register_script(job)
    tracer = Tracer(job, vars(main), on_progress, on_snapshot)
    thread_errors: list[BaseException] = []
    raised = None
    drawing = draws_by_iteration(job, vars(main)) if job.draws_by_iteration else nullcontext()
    stdout = sys.stdout if tracer.is_never_drawn else StdoutReader(sys.stdout, tracer.curves)
    with (
        _as_main(main, job, stdout),
        overlaid(job),
        importable_by_children(job),
        _thread_errors(thread_errors),
        drawing as draws,
    ):
        try:
            source = counting_iterations(job.source, job.file) if job.draws_by_iteration else job.source
            code = compile(source, job.path or job.file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            tracer.state.sites.outermost = code
            with tracer.tracing():
                already_running = set(threading.enumerate())
                _run_main(job, main, code)
                for thread in set(threading.enumerate()) - already_running:
                    if not thread.daemon and not thread.name.startswith(_POOL_THREADS):
                        thread.join()
        except BaseException as error:
            raised = error
        trace = finished(tracer, raised or next(iter(thread_errors), None))
    trace.repeated_draws = draws.repeated() if draws else []
    return trace, raised


def register_script(job: Job) -> None:
    for name in {job.file, job.path or job.file}:
        register_source(name, job.source)


def finished(tracer: Tracer, error: BaseException | None) -> Trace:
    trace = tracer.finish(error)
    if error and trace.ending == "raised":
        trace.traceback = _traceback(error)
    return trace


def _run_main(job: Job, main: ModuleType, code: CodeType) -> None:
    """Give `__main__` the attributes that `python` does, and run it."""
    path = job.path or str(Path(job.file).absolute())
    found: dict[str, object] = {"__file__": path, "__cached__": None, "__loader__": SourceFileLoader("__main__", path)}
    if job.module:
        spec = _module_spec(job.module)
        found |= {"__spec__": spec, "__cached__": spec.cached, "__loader__": spec.loader, "__package__": spec.parent}
        sys.argv[0] = path
    vars(main).update(found, __builtins__=builtins, **({"__annotations__": {}} if sys.version_info < (3, 14) else {}))
    if job.module == "pytest":
        import_module(".processes.pytest_plugin", __package__).run_until_first_error(job.args)
    elif code.co_flags & inspect.CO_COROUTINE:  # It has a top-level await, as a notebook may.
        import_module("asyncio").run(eval(code, vars(main)))
    else:
        exec(code, vars(main))


def _module_spec(name: str) -> ModuleSpec:
    """This imports the packages that hold it."""
    if (spec := find_spec(name)) is None:
        raise ModuleNotFoundError(f"No module named {name!r}")
    return spec if spec.submodule_search_locations is None else _module_spec(f"{name}.__main__")


# A pool's threads wait for work until the interpreter exits.
_POOL_THREADS = ("ThreadPoolExecutor", "ExecutorManager", "QueueManager")


def _traceback(error: BaseException) -> str:
    """As `python` would print it, without our frames."""
    ours = str(Path(__file__).parents[1])
    report = traceback.TracebackException.from_exception(error)
    part: traceback.TracebackException | None = report
    while part:
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(ours)]
        part = part.__cause__ or part.__context__
    return "".join(report.format())[-8_000:].encode(errors="replace").decode()


@contextmanager
def _as_main(main: ModuleType, job: Job, stdout: Any) -> Iterator[None]:
    saved = sys.modules["__main__"], sys.argv, sys.stdout
    sys.modules["__main__"], sys.argv, sys.stdout = main, ["-m" if job.module else job.file, *job.args], stdout
    try:
        yield
    finally:
        sys.modules["__main__"], sys.argv, sys.stdout = saved


@contextmanager
def _thread_errors(ended: list[BaseException]) -> Iterator[None]:
    """An error that ends a training thread does not end the script, but it is the one to explain."""
    original = threading.excepthook

    def hook(failure: threading.ExceptHookArgs) -> None:
        if failure.exc_value and not ended:
            ended.append(failure.exc_value)
        if not isinstance(failure.exc_value, StopRun):
            original(failure)

    threading.excepthook = hook
    try:
        yield
    finally:
        threading.excepthook = original
