"""Reads the values of tensors, with one wait for the device at most."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from .tensors import storage_of


def is_readable(value: object) -> bool:
    """Whether it is an ordinary floating-point tensor. Reading a subclass could run the user's code, or communicate."""
    return (
        isinstance(value, Tensor)
        and type(value) in (Tensor, torch.nn.Parameter)
        and value.is_floating_point()
        and value.element_size() > 1
        and value.layout is torch.strided
        and not (value.is_meta or value.is_nested)
        and value.untyped_storage().nbytes() > 0
    )


def total(tensor: Tensor) -> Tensor:
    """A sum that is not finite if any element is not. It is much quicker than isfinite, and does not wait."""
    return tensor.detach().sum(dtype=torch.float32 if tensor.element_size() == 2 else None)


def are_finite(totals: Sequence[Tensor]) -> list[bool]:
    if len(totals) > 1 and len({(one.device, one.dtype) for one in totals}) == 1:
        return list(map(math.isfinite, torch.stack(list(totals)).tolist()))
    return [math.isfinite(one.item()) for one in totals]


def is_finite(tensor: Tensor) -> bool:
    if tensor.numel() == 1:
        return math.isfinite(tensor.item())
    return math.isfinite(total(tensor).item()) or bool(tensor.detach().isfinite().all())


def all_finite(values: Sequence[object]) -> bool:
    tensors = [one for one in values if isinstance(one, Tensor) and is_readable(one)]
    return all(are_finite([total(one) for one in tensors])) or all(map(is_finite, tensors))


def nan_or_inf(tensor: Tensor) -> Literal["NaN", "inf"]:
    return "NaN" if tensor.detach().isnan().any() else "inf"


def is_zero(tensor: Tensor) -> bool:
    """False if it has no values, like a meta tensor."""
    if (storage := storage_of(tensor)) is not None and storage.device.type == "meta":
        return False
    return not (tensor.coalesce().values() if tensor.is_sparse else tensor).count_nonzero()
