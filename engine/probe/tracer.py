"""Puts the probe's parts together for one run, and writes up the Trace."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import torch

from ..records import Failure, Job, Progress, Scene, Trace
from . import private
from .accounts import add_accounts
from .autopsy import Autopsy
from .backward import Backward
from .calls import Calls
from .curves import Curves
from .cuts import Cuts
from .leaks import Leaks
from .ledger import Ledger
from .patches import OUR_MARK, patched, patched_for_curves
from .piles import Piles
from .scenes import Scenes
from .state import State, StopRun
from .steps import Steps

_running: list[Calls] = []


def _leave_children_alone() -> None:
    for calls in _running:
        calls.active = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_children_alone)


def is_tracing() -> bool:
    """Also by another copy of this package: the worker loads it under a name of its own."""
    return hasattr(getattr(torch.autograd, private.ENGINE_ENTRY), OUR_MARK)


class Tracer:
    def __init__(
        self, job: Job, main_globals: dict[str, Any], on_progress: Callable[[Progress], None] | None = None
    ) -> None:
        self._job = job
        self.state = state = State(job.file, main_globals, sampled=job.sampled, blind=job.curves_only)
        self.curves = Curves(state.log, on_progress)
        self._ledger = ledger = Ledger(state, gradient_values=job.gradient_values if job.gradients else 0)
        self._cuts = cuts = Cuts(state, ledger.starving)
        self._leaks, self._piles = Leaks(state), Piles(state)
        self._scenes = scenes = Scenes(state, cuts.edges)
        self._autopsy = autopsy = Autopsy(state, cuts, ledger, scenes)
        self._calls = calls = Calls(state, cuts, ledger, self._piles, autopsy)
        self._backward = Backward(job, state, calls, cuts, ledger, self._leaks, scenes, autopsy, self.curves)
        self._steps = Steps(job, state, calls, ledger, scenes)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._job.oracle:
                stack.enter_context(torch.autograd.graph.saved_tensors_hooks(_private_copy, lambda copy: copy))
            _running.append(self._calls)
            stack.callback(_running.remove, self._calls)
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
            self._calls.guarded(state.census, error)
            add_accounts(trace, self._ledger, self._cuts, state.names)
        trace.sites, trace.sources, trace.unchecked = state.sites.all, state.sites.sources(), list(state.log.unchecked)
        state.tensors.forget_leaves()
        return trace

    def _add_evidence(self, trace: Trace, error: BaseException | None) -> None:
        state = self.state
        self._calls.guarded(self._ledger.enrol_unstepped)
        self._calls.guarded(state.census, error)
        trace.failure, scene = self._failure(error if trace.ending == "raised" else None)
        leaks = self._leaks.facts()
        leak_scene = self._backward.leak_scene if any(not leak.needed_later for leak in leaks) else None
        if state.close_passes < state.passes:
            state.log.admit(
                f"Silent faults were looked for in {state.close_passes:,} of {state.passes:,} backward passes: the "
                "first ones, regular samples, and whenever a new line ran. "
                "Errors that PyTorch raises were traced throughout."
            )
        if not self._backward.total and any(account.updates for account in self._ledger.accounts.values()):
            state.log.admit("The gradients did not come from backward() or autograd.grad, so they were not checked.")
        scene = scene or self._autopsy.overwrite_scene or leak_scene
        trace.scene = scene or self._scenes.last_round(cut_short=trace.ending == "stopped" or not state.closely)
        trace.overwrites = list(self._autopsy.overwrites.values())
        trace.leaks = [*leaks, *self._piles.facts()]
        add_accounts(trace, self._ledger, self._cuts, state.names)

    def _failure(self, error: BaseException | None) -> tuple[Failure | None, Scene | None]:
        if error is None:
            if (case := self._autopsy.first_backward_case) is None:
                return None, None
            case.failure.caught = True
            return case.failure, case.scene
        cause: BaseException | None = error
        for _ in range(10):  # Frameworks wrap errors in their own.
            if cause and (case := self._autopsy.case_of(cause)):
                return case.failure, case.scene
            cause = cause and (cause.__cause__ or cause.__context__)
        message = _describe(error)
        if (case := self._autopsy.first_backward_case) and case.failure.message in message:  # Raised again, as text.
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
    with private.unobserved():
        return tensor.detach().clone()
