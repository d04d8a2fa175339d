"""gradclinic's engine. `watch` is public; every module in this package is internal."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .watching import watch

__all__ = ["watch"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command and the sandbox do not pay for it.
    if name != "watch":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .watching import watch

    return watch
