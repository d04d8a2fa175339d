"""Looks at the user's source where the trace cannot: torch sees no assignment, `append` or `with` block."""

import ast
import threading
from collections.abc import Iterator
from functools import lru_cache

from ..records import Site, Trace

_PARSING = threading.Lock()


def parse(source: str) -> ast.Module:
    """`ast.parse` for a server. In Python 3.11.7, two threads inside it at once can raise SystemError."""
    with _PARSING:
        return ast.parse(source)


@lru_cache(maxsize=16)
def parsed(source: str) -> ast.Module:
    try:
        return parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def contains(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def enclosing(trace: Trace, site: Site) -> Iterator[ast.stmt]:
    """The statements around a site, innermost first."""
    tree = parsed(trace.sources.get(site.file, ""))
    yield from reversed([node for node in ast.walk(tree) if isinstance(node, ast.stmt) and contains(node, site.line)])
