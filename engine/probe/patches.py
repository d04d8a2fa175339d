"""Every change that we make to torch, made and undone in one place."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any

import torch
from torch.autograd import Variable
from torch.compiler import is_dynamo_compiling
from torch.nn import Parameter
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from . import private, shortcuts
from .backward import Backward
from .calls import Calls
from .steps import Steps

OUR_MARK = "patched_by_gradclinic"
_COMPILED = "Code under torch.compile was run but not looked into: a write there cannot be traced to its line."


@contextmanager
def patched(backward: Backward, steps: Steps) -> Iterator[None]:
    calls, state = backward.calls, backward.state
    shortened: set[type] = set()

    def built(original: Callable[..., None], optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        backward.ledger.optimizer(optimizer, state.sites.here())
        owner = next(kind for kind in type(optimizer).__mro__ if "step" in vars(kind))
        if _COMPILED not in state.log.unchecked and owner not in shortened:
            shortened.add(owner)
            step = shortcuts.optimizer_step(vars(owner)["step"], calls, steps)
            quick.enter_context(_replaced(owner, "step", step))

    def swap(original: Callable[..., None], *tensors: torch.Tensor) -> None:
        for tensor in tensors:  # It refuses tensors that have weak references.
            state.tensors.forget_leaf(tensor)
        original(*tensors)

    def compile_(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        state.log.admit(_COMPILED)
        quick.close()  # The compiler treats these differently when they are not torch's own.
        return _unwatched_compiled(calls, original(*args, **kwargs), decorator=not args and "model" not in kwargs)

    def rewrap(original: Callable[..., Any], kind: type, /, *args: Any, **kwargs: Any) -> Any:
        result = original(kind, *args, **kwargs)
        calls.guarded(backward.cuts.rewrapped, kind.__name__, args[0] if args else kwargs.get("data"), result)
        return result

    def start(original: Callable[..., None], thread: threading.Thread) -> None:
        thread.run = _watched_thread(calls, thread)  # type: ignore[method-assign]
        original(thread)

    with ExitStack() as stack, ExitStack() as quick:
        dispatch = shortcuts.functional_dispatch(torch.overrides.handle_torch_function, calls)
        quick.enter_context(_replaced(torch.nn.functional, "handle_torch_function", dispatch))
        quick.enter_context(_replaced(type(Variable), "__call__", _around(type.__call__, rewrap, calls)))
        quick.enter_context(_replaced(Parameter, "__new__", staticmethod(_around(Parameter.__new__, rewrap, calls))))
        if state.sampled:
            call = shortcuts.module_call(torch.nn.Module.__call__, state, calls)
            quick.enter_context(_replaced(torch.nn.Module, "__call__", call))
        for owner, name, replacement in (
            (torch.autograd, private.ENGINE_ENTRY, backward.run),
            (Optimizer, "__init__", built),
            (Optimizer, "zero_grad", steps.zero_grad),
            (torch.nn.Module, "zero_grad", steps.zero_grad),
            (torch.utils, "swap_tensors", swap),
            (torch, "compile", compile_),
            (threading.Thread, "start", start),
            # Transformers leave their fast path under any mode, which changes their results in the last digits.
            (torch.overrides, "has_torch_function", lambda original, args: _unwatched(calls, original)(args)),
        ):
            stack.enter_context(_replaced(owner, name, _around(getattr(owner, name), replacement, calls)))
        stack.enter_context(_replaced(torch.Tensor, "backward", _lifted_backward(calls)))
        stack.enter_context(_replaced(torch.autograd.Function, "apply", _watched_apply(backward)))
        stack.callback(register_optimizer_step_pre_hook(steps.before).remove)
        stack.callback(register_optimizer_step_post_hook(steps.after).remove)
        stack.enter_context(calls)
        stack.callback(steps.abandon)
        stack.callback(state.line_watch.stop)
        stack.callback(setattr, calls, "active", False)
        yield


@contextmanager
def patched_for_curves(backward: Backward, steps: Steps) -> Iterator[None]:
    """Only what it takes to read each loss and count the steps."""
    run = _around(getattr(torch.autograd, private.ENGINE_ENTRY), backward.run, backward.calls)
    with (
        _replaced(torch.autograd, private.ENGINE_ENTRY, run),
        register_optimizer_step_pre_hook(steps.before),
        register_optimizer_step_post_hook(steps.after),
    ):
        yield


@contextmanager
def _replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    original = vars(owner).get(name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if original is None:  # It was inherited.
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def _around(original: Callable[..., Any], replacement: Callable[..., Any], calls: Calls) -> Callable[..., Any]:
    @wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or not calls.active:
            return original(*args, **kwargs)
        return replacement(original, *args, **kwargs)

    setattr(wrapper, OUR_MARK, True)
    return wrapper


def _lifted_backward(calls: Calls) -> Callable[..., None]:
    """Going through the mode would only cost time."""
    original: Callable[..., None] = torch.Tensor.backward

    @wraps(original)
    def backward(*args: Any, **kwargs: Any) -> None:
        if is_dynamo_compiling() or not calls.active:
            return original(*args, **kwargs)
        lifted = calls.lift()
        try:
            return original(*args, **kwargs)
        except RuntimeError as error:
            calls.failed(error, args, backward=True)
            raise
        finally:
            calls.restore(lifted)

    return backward


def _watched_apply(backward: Backward) -> Any:
    """The mode sees what a custom Function does inside, but not the node that stands for it."""
    original = vars(torch.autograd.Function)["apply"]

    def apply(cls: type, *args: Any, **kwargs: Any) -> Any:
        bound = original.__get__(None, cls)  # The kind of descriptor differs between releases.
        if is_dynamo_compiling() or not backward.calls.active or not private.mode_count():
            return bound(*args, **kwargs)
        first, cuts = private.next_sequence_number(), backward.cuts.made
        backward.cuts.unrecorded = ()
        backward.cuts.open_functions += 1
        try:
            result = bound(*args, **kwargs)
        finally:
            backward.cuts.open_functions -= 1
        backward.calls.function_applied(cls.__name__, result, first, cuts)
        return result

    return classmethod(apply)


def _unwatched(calls: Calls, function: Callable[..., Any]) -> Callable[..., Any]:
    def unwatched(*args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling():
            return function(*args, **kwargs)
        lifted = calls.lift()
        try:
            return function(*args, **kwargs)
        finally:
            calls.restore(lifted)

    return unwatched


def _unwatched_compiled(calls: Calls, compiled: Any, *, decorator: bool) -> Any:
    """The compiler would trace the mode into its graphs."""
    if decorator:
        return lambda model: _unwatched_compiled(calls, compiled(model), decorator=False)

    def outside(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if is_dynamo_compiling():
                return function(*args, **kwargs)
            first = private.next_sequence_number()
            result = _unwatched(calls, function)(*args, **kwargs)
            calls.function_applied("torch.compile", result, first, None)
            return result

        return call

    if isinstance(compiled, torch.nn.Module):
        compiled.forward = outside(compiled.forward)
        return compiled
    return compiled if isinstance(compiled, type) else outside(compiled)


def _watched_thread(calls: Calls, thread: threading.Thread) -> Callable[[], None]:
    """Modes belong to a thread."""
    run = thread.run

    def watched() -> None:
        vars(thread).pop("run", None)
        with calls:
            run()

    return watched
