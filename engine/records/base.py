"""What all records share."""

from collections.abc import Iterator, Mapping, Sized
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec

# An index into one of a Trace's or a Scene's lists, which the annotation names.
SiteId = Annotated[int, "sites"]
OptimizerId = Annotated[int, "optimizers"]
ParameterId = Annotated[int, "parameters"]
LossId = Annotated[int, "losses"]
NodeId = Annotated[int, "nodes"]
TensorId = Annotated[int, "tensors"]


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Plain data that can cross between processes."""


class Key(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, frozen=True):
    """A record that can be hashed."""


def check_indices(record: msgspec.Struct, lists: Mapping[str, Sized]) -> None:
    """A script can write to the pipe that carries its trace, so no index into these lists is trusted."""
    pending: list[tuple[object, str]] = [(record, "")]
    names = frozenset(lists)
    while pending:
        value, into = pending.pop()
        if isinstance(value, msgspec.Struct):
            pending += [(getattr(value, field), into) for field, into in _fields_to_check(type(value), names)]
        elif isinstance(value, list | tuple):
            pending += [(item, into) for item in value]
        elif into and isinstance(value, int) and not 0 <= value < len(lists[into]):
            raise ValueError(f"an index points outside the {into}")


@cache
def _fields_to_check(kind: Any, lists: frozenset[str]) -> list[tuple[str, str]]:
    """Each field that indexes one of these lists, with the list's name, and with "" each that holds records."""
    hints = get_type_hints(kind, include_extras=True)
    return list({(field, into) for field, hint in hints.items() for into in _targets(hint) if into in {"", *lists}})


def _targets(hint: Any) -> Iterator[str]:
    if get_origin(hint) is Annotated:
        yield from (name for name in hint.__metadata__ if isinstance(name, str))
    elif isinstance(hint, type) and issubclass(hint, msgspec.Struct):
        yield ""
    else:
        yield from (into for part in get_args(hint) for into in _targets(part))
