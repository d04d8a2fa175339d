"""The messages between the host and a run: one JSON value a line."""

import math
from typing import Any, TypeVar

import msgspec

from ..records import Progress, Record, Trace
from .limits import Limits

T = TypeVar("T")


class Settings(Record):
    """How a run's process is to be prepared. If a guard named here cannot be applied, no script runs."""

    limits: Limits
    root: str  # Holds every run's scratch folder.
    landlock: bool
    seccomp: bool
    trial_in: str | None
    host: int = 0  # Its process id.


class Message(Record):
    """From a run: `ready`, then `started`, any `progress`, and a `trace` or a `problem`."""

    ready: int | None = None  # Its process id.
    started: bool = False
    progress: Progress | None = None
    trace: Trace | None = None
    gpu: bool = False  # With the trace: whether the script used one.
    problem: str | None = None


def encode(record: msgspec.Struct) -> bytes:
    try:
        data = msgspec.json.encode(record)
        decode(data, type(record))
    except ValueError:  # JSON turned a NaN into null, or cannot encode a string.
        data = msgspec.json.encode(_spell_out(msgspec.to_builtins(record)))
    return data + b"\n"


def decode(data: bytes, kind: type[T]) -> T:
    """Raises ValueError for anything but a valid record."""
    try:
        return msgspec.json.decode(data, type=kind, strict=False)  # Not strict, so that "nan" is a float.
    except (msgspec.MsgspecError, RecursionError) as error:
        raise ValueError(str(error)) from error


def _spell_out(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_spell_out(key): _spell_out(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_out(item) for item in value]
    return value
