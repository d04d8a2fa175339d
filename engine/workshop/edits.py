"""What a learner changed in a script."""

import ast
import difflib
import re
from collections.abc import Collection
from functools import lru_cache

from ..parsing import parse

MAX_LINES = 2000  # Comparing takes quadratic time at worst.
MAX_CONTEXT = 3
_PRINTING = re.compile(r"(?:\w+\.)?p?print|(?:logging|logger|log)\.\w+|(?:sys\.std(?:out|err)|tqdm)\.write")


def edit_of(original: str, source: str, crashed_at: Collection[int] = ()) -> str:
    """Removed and added lines, each after its sign.

    The same for answers that differ only in layout, comments and prints. A print on a line that crashed is kept.
    """
    old, new = _original(original), _statements(source, crashed_at)
    if old is None or new is None or len(new) > MAX_LINES:
        return ""
    changes: list[str] = []
    for tag, old_start, old_end, start, end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if tag != "equal":
            changes += [f"-{line}" for line in old[old_start:old_end]] + [f"+{line}" for line in new[start:end]]
        elif changes and end < len(new) and end - start <= MAX_CONTEXT:  # Shows what a line was moved past.
            changes += [f" {line}" for line in new[start:end]]
    return "\n".join(changes)


class _WithoutPrints(ast.NodeTransformer):
    """Also drops docstrings, and any block that only prints."""

    def __init__(self, kept_lines: Collection[int]) -> None:
        self._kept_lines = kept_lines

    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        prints = isinstance(node.value, ast.Call) and _PRINTING.fullmatch(ast.unparse(node.value.func))
        return None if (prints or isinstance(node.value, ast.Constant)) and not self._kept(node) else node

    def visit_If(self, node: ast.If | ast.For | ast.With) -> ast.stmt | None:
        self.generic_visit(node)
        return node if node.body or getattr(node, "orelse", None) or self._kept(node) else None

    visit_For = visit_With = visit_If

    def _kept(self, node: ast.stmt) -> bool:
        return any(node.lineno <= line <= (node.end_lineno or 0) for line in self._kept_lines)


def _statements(source: str, kept_lines: Collection[int] = ()) -> list[str] | None:
    try:
        tree = _WithoutPrints(kept_lines).visit(parse(source))
        return [line for line in ast.unparse(tree).split("\n") if line]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


_original = lru_cache(maxsize=64)(_statements)
