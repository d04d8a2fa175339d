"""Progress as a JSON file, to take to another machine."""

import json
from functools import partial
from typing import Annotated

import msgspec

from ..errors import UserError
from .progress import FORMAT, Entry, Store, merged

MAX_ENTRIES = 1000
_REMEDY = "Nothing was imported. Choose a file that Export made."

Key = Annotated[str, msgspec.Meta(min_length=1, max_length=255)]


class _Exported(msgspec.Struct, forbid_unknown_fields=True):
    format: Annotated[int, msgspec.Meta(ge=1)]
    progress: Annotated[dict[Key, Entry], msgspec.Meta(max_length=MAX_ENTRIES)]


def export_progress(store: Store) -> str:
    exported = _Exported(FORMAT, dict(sorted(store.entries().items())))
    return msgspec.json.format(msgspec.json.encode(exported)).decode() + "\n"


def import_progress(store: Store, data: bytes) -> int:
    """Add a file's progress to the store's, and count its entries. Those of lessons that are not here are kept too."""
    entries = _parse(data)
    for key, entry in entries.items():
        store.change(key, partial(merged, other=entry))
    return len(entries)


def _parse(data: bytes) -> dict[str, Entry]:
    try:
        # The standard parser tells UTF-8, -16 and -32 apart, with or without a byte order mark.
        found = json.loads(data, object_pairs_hook=_once_each)
        version = found.get("format") if isinstance(found, dict) else None
        if type(version) is int and version > FORMAT:
            raise UserError("That file is from a newer gradclinic. Nothing was imported. Upgrade to read it.")
        return msgspec.json.decode(msgspec.json.encode(found), type=_Exported).progress
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON at line {error.lineno}, column {error.colno}" if data.strip() else "it is empty"
    except UnicodeError:
        cause = "it is not UTF-8 text"
    except RecursionError:
        cause = "it is nested too deeply"
    except (ValueError, OverflowError) as error:
        cause = str(error)[:200]
    raise UserError(f"That is not a progress file: {cause}. {_REMEDY}")


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found: dict[str, object] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {key!r} appears twice")
        found[key] = value
    return found
