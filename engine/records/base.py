"""What all records share."""

from collections.abc import Iterable, Sized

import msgspec


class Record(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


def check_indices(indices: Iterable[int | None], into: Sized, what: str) -> None:
    """A script can write to the pipe that carries its trace, so no reference is trusted."""
    size = len(into)
    if any(index is not None and not 0 <= index < size for index in indices):
        raise ValueError(f"reference to a {what} that does not exist")
