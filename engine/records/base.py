"""What all records share."""

from collections import defaultdict
from collections.abc import Iterable, Sized

import msgspec


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Key(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, frozen=True):
    """A record that can be hashed."""


def check_indices(indices: Iterable[int | None], into: Sized, what: str) -> None:
    """A script can write to the pipe that carries its trace, so no reference is trusted."""
    size = len(into)
    if any(index is not None and not 0 <= index < size for index in indices):
        raise ValueError(f"reference to a {what} that does not exist")


def references(records: list[object]) -> dict[str, list[int]]:
    """Every integer in these records, under the name of its field."""
    found: dict[str, list[int]] = defaultdict(list)
    pending: list[tuple[str, object]] = [("", records)]
    while pending:
        field, value = pending.pop()
        if isinstance(value, msgspec.Struct):
            pending += [(name, getattr(value, name)) for name in value.__struct_fields__ if name != "gradients"]
        elif isinstance(value, list | tuple):
            pending += [(field, item) for item in value]
        elif isinstance(value, int):
            found[field].append(value)
    return found
