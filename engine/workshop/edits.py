"""What a learner changed in a script, and the script without their name."""

import ast
import difflib
import re
from functools import lru_cache

from ..parsing import parse

MAX_LINES = 2000  # Comparing takes quadratic time at worst.
MAX_CONTEXT = 3
_STRING_OR_COMMENT = re.compile(r"""#.*|(\"\"\"|''')[\s\S]*?(?:\1|\Z)|(["'])(?:\\.|[^\\\n])*?(?:\2|$)""", re.MULTILINE)


def edit_of(original: str, source: str) -> str:
    """Removed and added lines, each after its sign. The same for answers that differ only in layout and comments."""
    old, new = _original(original), _statements(source)
    if old is None or new is None or len(new) > MAX_LINES:
        return ""
    changes: list[str] = []
    for tag, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            changes += [f"-{line}" for line in old[old_start:old_end]] + [f"+{line}" for line in new[start:end]]
        elif changes and end < len(new) and end - start <= MAX_CONTEXT:  # Shows what a line was moved past.
            changes += [f" {line}" for line in new[start:end]]
    return "\n".join(changes)


def _statements(source: str) -> list[str] | None:
    try:
        tree = parse(source)
        if ast.get_docstring(tree) is not None:
            del tree.body[0]
        return [line for line in ast.unparse(tree).split("\n") if line]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


_original = lru_cache(maxsize=64)(_statements)


def without_name(source: str, name: str) -> str:
    """With each word of the name starred out in comments and strings. Lines and columns stay where they are."""
    words = [re.escape(word) for word in re.findall(r"\w{2,}", name)]
    if not words:
        return source
    named = re.compile(rf"(?<![a-z])(?:{'|'.join(words)})(?![a-z])", re.IGNORECASE)
    return _STRING_OR_COMMENT.sub(lambda text: named.sub(lambda word: "*" * len(word[0]), text[0]), source)
