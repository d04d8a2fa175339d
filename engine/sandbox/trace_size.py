"""Refuse a trace that is too large to diagnose quickly. A script can forge one of any size."""

import msgspec

from ..records import Trace
from .limits import MB, Limits

# Well above what the probe writes. The rules search the source for each item of the short lists.
_LONGEST = {
    **dict.fromkeys(("damage", "holders", "cuts", "shares", "unchecked", "replaced", "repeated_draws"), 30),
    "facts": 100,
    **dict.fromkeys(("update_kinds", "losses", "events"), 2_000),
    **dict.fromkeys(("nodes", "parameters", "inferred", "optimizers", "routes"), 10_000),
}
_MOST_ITEMS = 1_000_000
_NOT_EXPLAINED = ("gradients", "curves")


def oversized(trace: Trace, limits: Limits) -> bool:
    items, characters = 0, sum(map(len, trace.sources.values()))
    pending: list[msgspec.Struct] = [trace]
    while pending and items <= _MOST_ITEMS:
        record = pending.pop()
        for name in record.__struct_fields__:
            value = getattr(record, name)
            if isinstance(value, str):
                characters += len(value)
            elif isinstance(value, msgspec.Struct):
                pending.append(value)
            elif isinstance(value, list) and value and name not in _NOT_EXPLAINED:
                items += len(value)
                if len(value) > _LONGEST.get(name, _MOST_ITEMS):
                    return True
                pending += value if isinstance(value[0], msgspec.Struct) else ()
    return items > _MOST_ITEMS or characters > 2 * limits.job_mb * MB
