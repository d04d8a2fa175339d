"""Cheaper ways through the calls that every training step makes.

Each notes exactly what the ordinary way would. Whatever is unusual takes the ordinary way.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.nn import Module
from torch.optim import Optimizer

from . import private
from .calls import Calls
from .private import mode_count, next_sequence_number
from .state import State
from .steps import Steps
from .stock import stock_layers


def module_call(original: Callable[..., Any], state: State, calls: Calls) -> Callable[..., Any]:
    """Between samples, runs stock layers with the mode lifted, and notes them as one call."""

    @wraps(original)
    def call(module: Module, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or state.closely or not mode_count() or not calls.active:
            return original(module, *args, **kwargs)
        layers = stock_layers(module)
        if layers is None or not calls.lift():
            return original(module, *args, **kwargs)
        first = next_sequence_number()
        try:
            result = original(module, *args, **kwargs)
        except RuntimeError as error:
            calls.failed(error, (*args, *kwargs.values()), backward=False)
            raise
        finally:
            private.push_mode(calls)
        if type(result) is Tensor and (end := next_sequence_number()) != first:
            calls.built_one(result, first, end, sys._getframe(1))
        else:
            weights = [weight for layer in layers for weight in private.own_parameters(layer).values()]
            calls.guarded(calls.computed, type(module).__name__, (*args, *kwargs.values(), *weights), result, first)
        return result

    return call


def functional_dispatch(original: Callable[..., Any], calls: Calls) -> Callable[..., Any]:
    """Torch hands the calls of torch.nn.functional to a mode by a long way round, which ours does not need."""

    @wraps(original)
    def dispatch(function: Callable[..., Any], tensors: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or not calls.lift():
            return original(function, tensors, *args, **kwargs)
        try:
            return calls.__torch_function__(function, (), args, kwargs)
        finally:
            private.push_mode(calls)

    return dispatch


def optimizer_step(original: Callable[..., Any], calls: Calls, steps: Steps) -> Callable[..., Any]:
    """Lifts the mode before torch's profiler marks, which come ahead of the step hooks and cost more than they do."""

    @wraps(original)
    def step(optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or args or kwargs or not calls.active or not calls.lift():
            return original(optimizer, *args, **kwargs)
        try:
            return steps.take(original, optimizer, sys._getframe(1))
        finally:
            private.push_mode(calls)

    return step
