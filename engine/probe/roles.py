"""What a torch function can do that matters to us, told from its name."""

from enum import Enum, auto
from typing import Any


class Role(Enum):
    IGNORED = auto()
    READS = auto()
    WRITES = auto()
    NORMALISES = auto()  # May change running statistics, without a version bump.
    ESCAPES = auto()
    BACKWARD = auto()
    READS_GRAD = auto()
    GETS_DATA = auto()
    SETS_DATA = auto()
    SETS_REQUIRES_GRAD = auto()
    SWITCHES_GRAD = auto()


SHARING = ("numpy", "__array__", "__dlpack__")
_ROLES = {
    **dict.fromkeys(
        ("size", "dim", "numel", "stride", "is_contiguous", "is_floating_point", "is_complex"), Role.IGNORED
    ),
    **dict.fromkeys(("__len__", "__hash__", "__bool__", "__repr__", "__format__", "__deepcopy__"), Role.IGNORED),
    **dict.fromkeys(("_record_function_enter_new", "untyped_storage", "data_ptr", "register_hook"), Role.IGNORED),
    **dict.fromkeys(("item", "tolist", "__float__", *SHARING), Role.ESCAPES),
    **dict.fromkeys(("get T", "get mT", "get H", "get mH", "get real", "get imag"), Role.READS),
    **dict.fromkeys(("__setitem__", "__ipow__", "__ifloordiv__", "embedding", "embedding_bag"), Role.WRITES),
    **dict.fromkeys(("__iand__", "__ior__", "__ixor__", "__ilshift__", "__irshift__", "__imod__"), Role.WRITES),
    **dict.fromkeys(("__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__"), Role.WRITES),
    **dict.fromkeys(("backward", "grad"), Role.BACKWARD),
    **dict.fromkeys(("requires_grad_", "set requires_grad"), Role.SETS_REQUIRES_GRAD),
    "batch_norm": Role.NORMALISES,
    "get grad": Role.READS_GRAD,
    "get data": Role.GETS_DATA,
    "set data": Role.SETS_DATA,
    "_set_grad_enabled": Role.SWITCHES_GRAD,
}


class Roles(dict[Any, tuple[Role, str]]):
    """Each torch function's role and name."""

    def __missing__(self, function: Any) -> tuple[Role, str]:
        name = str(getattr(function, "__name__", ""))
        if name in ("__get__", "__set__", "__delete__"):
            name = f"{name.strip('_')} {getattr(function.__self__, '__name__', '')}"
            self[function] = _ROLES.get(name, Role.IGNORED), name.partition(" ")[2]
        else:
            # An operator or function from outside torch could write to anything.
            foreign = not str(getattr(function, "__module__", None) or "torch").startswith("torch") or "." in name
            writes = foreign or (name.endswith("_") and not name.endswith("__"))
            self[function] = _ROLES.get(name, Role.WRITES if writes else Role.READS), name
        return self[function]
