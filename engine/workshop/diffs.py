"""What a learner changed in a script."""

import difflib
from collections.abc import Collection
from functools import lru_cache

from ..course.statements import statements

MAX_LINES = 2000  # Comparing takes quadratic time at worst.
MAX_CONTEXT = 3


def edit_of(original: str, source: str, crashed_at: Collection[int] = ()) -> str:
    """Removed and added lines, each after its sign.

    The same for answers that differ only in layout, comments and prints. A print on a line that crashed is kept.
    """
    old, new = _original(original), statements(source, crashed_at)
    if old is None or new is None or len(new) > MAX_LINES:
        return ""
    changes: list[str] = []
    for tag, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            changes += [f"-{line}" for line in old[old_start:old_end]] + [f"+{line}" for line in new[start:end]]
        elif changes and end < len(new) and end - start <= MAX_CONTEXT:  # Shows what a line was moved past.
            changes += [f" {line}" for line in new[start:end]]
    return "\n".join(changes)


_original = lru_cache(maxsize=64)(statements)
