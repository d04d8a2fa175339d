"""Puts the probe's parts together for one run, and writes up the Trace."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import torch

from ..records import Failure, Job, Progress, Scene, Trace
from . import torch_private
from .checks.error_cause import ErrorCause
from .checks.graph_leaks import GraphLeaks
from .checks.unused_graphs import UnusedGraphs
from .hooks.backward import BackwardHook
from .hooks.function_mode import FunctionMode
from .hooks.optimizer import OptimizerHooks
from .hooks.patches import OUR_MARK, patched, patched_for_curves
from .model.cuts import Cuts
from .model.grad_tracker import GradTracker
from .model.state import State, StopRun
from .output.curves import Curves
from .output.grad_records import add_grad_records
from .output.scenes import Scenes

_running: list[FunctionMode] = []


def _leave_children_alone() -> None:
    for mode in _running:
        mode.active = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_children_alone)


def is_tracing() -> bool:
    """Also by another copy of this package: the worker loads it under a name of its own."""
    return hasattr(getattr(torch.autograd, torch_private.ENGINE_ENTRY), OUR_MARK)


class Tracer:
    def __init__(
        self, job: Job, main_globals: dict[str, Any], on_progress: Callable[[Progress], None] | None = None
    ) -> None:
        self._job = job
        self.state = state = State(job.file, main_globals, sampled=job.sampled, curves_only=job.curves_only)
        self.curves = Curves(state.log, on_progress)
        self._grads = grads = GradTracker(state, gradient_values=job.gradient_values if job.gradients else 0)
        self._cuts = cuts = Cuts(state, grads.without_gradient)
        self._leaks, self._piles = GraphLeaks(state), UnusedGraphs(state)
        self._scenes = scenes = Scenes(state, cuts.edges)
        self._errors = errors = ErrorCause(state, cuts, grads, scenes)
        self._mode = mode = FunctionMode(state, cuts, grads, self._piles, errors)
        self._backward = BackwardHook(job, state, mode, cuts, grads, self._leaks, scenes, errors, self.curves)
        self._steps = OptimizerHooks(job, state, mode, grads, scenes)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._job.oracle:
                stack.enter_context(torch.autograd.graph.saved_tensors_hooks(_private_copy, lambda copy: copy))
            _running.append(self._mode)
            stack.callback(_running.remove, self._mode)
            patch = patched_for_curves if self._job.curves_only else patched
            stack.enter_context(patch(self._backward, self._steps))
            yield

    def finish(self, error: BaseException | None) -> Trace:
        """`error` is whatever ended the script."""
        state = self.state
        self.curves.flush()
        trace = Trace(
            _ending(error),
            str(torch.__version__),
            updates=state.log.updates,
            backward_passes=self._backward.total,
            curves=self.curves.points,
        )
        if not self._job.curves_only:
            self._add_evidence(trace, error)
        elif failure := self._failure(error if trace.ending == "raised" else None)[0]:
            # With no operation followed, any other line that it names would be a guess.
            trace.failure = Failure(failure.type, failure.message, failure.site, failure.update, failure.caught)
        if self._job.curves_only and self._job.gradients:
            self._mode.guarded(state.search_variables, error)
            add_grad_records(trace, self._grads, self._cuts, state.names)
        trace.sites, trace.sources, trace.unchecked = state.sites.all, state.sites.sources(), list(state.log.unchecked)
        state.tensors.forget_leaves()
        return trace

    def _add_evidence(self, trace: Trace, error: BaseException | None) -> None:
        state = self.state
        self._mode.guarded(self._grads.track_unstepped)
        self._mode.guarded(state.search_variables, error)
        trace.failure, scene = self._failure(error if trace.ending == "raised" else None)
        leaks = self._leaks.facts()
        leak_scene = self._backward.leak_scene if any(not leak.needed_later for leak in leaks) else None
        if state.full_passes < state.passes:
            state.log.note_unchecked(
                f"Silent faults were looked for in {state.full_passes:,} of {state.passes:,} backward passes: the "
                "first ones, regular samples, and whenever a new line ran. "
                "Errors that PyTorch raises were traced throughout."
            )
        if not self._backward.total and any(history.updates for history in self._grads.histories.values()):
            state.log.note_unchecked(
                "The gradients did not come from backward() or autograd.grad, so they were not checked."
            )
        scene = scene or self._errors.overwrite_scene or leak_scene
        trace.scene = scene or self._scenes.last_round(cut_short=trace.ending == "stopped" or not state.full_tracing)
        trace.overwrites = list(self._errors.overwrites.values())
        trace.leaks = [*leaks, *self._piles.facts()]
        add_grad_records(trace, self._grads, self._cuts, state.names)

    def _failure(self, error: BaseException | None) -> tuple[Failure | None, Scene | None]:
        if error is None:
            if (case := self._errors.first_backward_case) is None:
                return None, None
            case.failure.caught = True
            return case.failure, case.scene
        cause: BaseException | None = error
        for _ in range(10):  # Frameworks wrap errors in their own.
            if cause and (case := self._errors.case_of(cause)):
                return case.failure, case.scene
            cause = cause and (cause.__cause__ or cause.__context__)
        message = _describe(error)
        if (case := self._errors.first_backward_case) and case.failure.message in message:  # Raised again, as text.
            return case.failure, case.scene
        site = self.state.sites.of_error(error)
        return Failure(type(error).__name__, message, site, self.state.log.updates), None


def _ending(error: BaseException | None) -> Literal["finished", "raised", "stopped", "interrupted"]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished"
    if isinstance(error, StopRun):
        return "stopped"
    return "interrupted" if isinstance(error, KeyboardInterrupt) else "raised"


def _describe(error: BaseException) -> str:
    try:
        text = error.msg if isinstance(error, SyntaxError) else str(error)
    except Exception:
        text = ""
    if len(text) > 4_000:  # An error from another process has its traceback first, and its cause last.
        text = f"{text[:2_000]} … {text[-2_000:]}"
    return text.encode(errors="replace").decode()


def _private_copy(tensor: torch.Tensor) -> torch.Tensor:
    with torch_private.unobserved():
        return tensor.detach().clone()
