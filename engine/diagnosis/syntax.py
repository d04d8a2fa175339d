"""Looks at the user's source where the trace cannot: torch sees no assignment, `append` or `with` block."""

import ast
from collections.abc import Iterator
from functools import lru_cache

from ..parsing import parse
from ..records import Site, Trace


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
