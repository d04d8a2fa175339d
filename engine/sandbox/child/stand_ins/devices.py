"""Runs a script that asks for a GPU on the CPU.

A move between devices is a copy, and any other `.to()` returns the tensor itself. Autograd bugs depend on which:
`torch.ones(1, requires_grad=True).cuda()` is not a leaf. So each storage remembers which device it would be on.
"""

import contextlib
import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_NOTE = "There is no GPU here, so the script ran on the CPU. Each move between the two was still a copy."
_NO_AMP = " Mixed precision for CUDA was off, so a fault that depends on it is not seen."
_NAMES_A_GPU = re.compile(r"""\.cuda\b|["'](?:cuda|mps)\b|\.to\(\d""")
_TYPES = ("Float", "Double", "Half", "Long", "Int", "Byte", "Bool")


def install(source: str, note: Callable[[str], None]) -> None:
    # The mode slows every call, and a line that asks whether there is a GPU does not need it.
    if not any(_NAMES_A_GPU.search(line) and "is_available" not in line for line in source.split("\n")):
        return
    sentence = _NOTE + _NO_AMP * bool(re.search(r"autocast|GradScaler", source))
    mode = _OnCpu(lambda: note(sentence))
    for name, result in {"synchronize": None, "set_device": None, "get_device_name": "cpu"}.items():
        setattr(torch.cuda, name, lambda *_, result=result, **__: result)
    for name in _TYPES:
        setattr(torch.cuda, f"{name}Tensor", getattr(torch, f"{name}Tensor"))
    set_default_device, load = torch.set_default_device, torch.load
    torch.set_default_device = lambda device: mode.by_default() if _is_gpu(device) else set_default_device(device)
    torch.load = lambda f, map_location=None, **options: load(
        f, None if _is_gpu(map_location) else map_location, **options
    )
    mode.__enter__()  # type: ignore[no-untyped-call]


class _OnCpu(TorchFunctionMode):
    def __init__(self, on_use: Callable[[], None]) -> None:
        super().__init__()
        self._on_use = on_use
        self._used = self._is_default = False

    def by_default(self) -> None:
        self._is_default = True
        self._on_use()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = dict(kwargs or {})
        if func is Tensor.cuda:
            return self._move(args[0], True, (), {})
        if func is Tensor.cpu:
            return self._move(args[0], False, (), {})
        device = kwargs.get("device")
        if func is Tensor.to:
            device = args[1] if args[1:] else device
            # A torch.device("cpu") may be some `x.device` that would have been the GPU.
            if _is_gpu(device) or device == "cpu":
                kwargs.pop("device", None)
                return self._move(args[0], _is_gpu(device), args[2:], kwargs)
        elif _is_gpu(device):
            self._used, kwargs["device"] = True, "cpu"
            self._on_use()
        result = func(*args, **kwargs)
        is_new = self._used and isinstance(result, Tensor | tuple | list)
        if is_new and (device not in (None, "cpu") or (device is None and any(map(_on_gpu, _tensors(args))))):
            _mark(_tensors([result]))
        return result

    def _move(self, tensor: Tensor, to_gpu: bool, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
        if (self._is_default or _on_gpu(tensor)) != to_gpu:
            args, kwargs = args[:2], {**kwargs, "copy": True}
        moved = tensor.to("cpu", *args, **kwargs)
        if to_gpu:
            self._used = True
            self._on_use()
            _mark([moved])
        return moved


def _is_gpu(device: object) -> bool:
    is_named = isinstance(device, str | torch.device) and str(device).startswith(("cuda", "mps"))
    return is_named or type(device) is int


def _tensors(values: Iterable[object]) -> Iterable[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, tuple | list) and value and isinstance(value[0], Tensor):
            yield from _tensors(value)


def _on_gpu(tensor: Tensor) -> bool:
    try:
        return hasattr(tensor.untyped_storage(), "would_be_on_gpu")
    except (RuntimeError, ValueError):  # Sparse and lazy tensors, and those of torch.func, have no storage.
        return False


def _mark(tensors: Iterable[Tensor]) -> None:
    for tensor in tensors:
        with contextlib.suppress(RuntimeError, ValueError):
            vars(tensor.untyped_storage())["would_be_on_gpu"] = True
