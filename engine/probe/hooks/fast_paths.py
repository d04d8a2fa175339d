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

from .. import torch_private
from ..model.cuts import Cuts
from ..model.state import State
from ..torch_private import mode_count, next_sequence_number
from .builtin_layers import ATTENTION, attention_in_inference, builtin_layers
from .function_mode import FunctionMode
from .optimizer import OptimizerHooks


def module_call(original: Callable[..., Any], state: State, cuts: Cuts, mode: FunctionMode) -> Callable[..., Any]:
    """Runs some modules with the mode lifted, and notes each as one call.

    They are torch.nn's own layers between samples, and attention layers that would take their fast path.
    """

    @wraps(original)
    def call(self: Module, /, *args: Any, **kwargs: Any) -> Any:
        module = self  # Torch's profiler reads `self` from this frame, and crashes if there is none.
        if is_dynamo_compiling() or not mode_count() or not mode.active:
            return original(module, *args, **kwargs)
        if torch_private.is_transforming():  # An ONNX export names its inputs after the variables of the calling frame.
            return mode.without(original, module, *args, **kwargs)
        layers = None if state.full_tracing else builtin_layers(module)
        if layers is None and isinstance(module, ATTENTION):
            layers = mode.guarded(attention_in_inference, module)
        if layers is None or not mode.lift():
            return original(module, *args, **kwargs)
        first = next_sequence_number()
        try:
            result = original(module, *args, **kwargs)
            if cuts.unrecorded and not kwargs and cuts.repeats_in_layers(args, layers, result, sys._getframe(1)):
                return result
        except RuntimeError as error:
            mode.failed(error, (*args, *kwargs.values()), backward=False)
            raise
        finally:
            torch_private.push_mode(mode)
        if type(result) is Tensor and (end := next_sequence_number()) != first:
            mode.built_one(result, first, end, sys._getframe(1))
        else:
            weights = [weight for layer in layers for weight in torch_private.own_parameters(layer).values()]
            mode.guarded(mode.computed, type(module).__name__, (*args, *kwargs.values(), *weights), result, first)
        return result

    return call


def functional_dispatch(original: Callable[..., Any], mode: FunctionMode) -> Callable[..., Any]:
    """Calls the mode directly from torch.nn.functional, without torch's search for tensor subclasses."""

    @wraps(original)
    def handle_torch_function(function: Callable[..., Any], tensors: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or not mode.lift():
            return original(function, tensors, *args, **kwargs)
        try:
            return mode.__torch_function__(function, (), args, kwargs)
        finally:
            torch_private.push_mode(mode)

    return handle_torch_function


def optimizer_step(original: Callable[..., Any], mode: FunctionMode, steps: OptimizerHooks) -> Callable[..., Any]:
    """Lifts the mode before torch's profiler marks, which come ahead of the step hooks and cost more than they do."""

    @wraps(original)
    def step(optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        if is_dynamo_compiling() or args or kwargs or not mode.active or not mode.lift():
            return original(optimizer, *args, **kwargs)
        try:
            return steps.take(original, optimizer, sys._getframe(1))
        finally:
            torch_private.push_mode(mode)

    return step
