"""Which lines of a file feed another, judged by names alone: torch cannot follow a value that has left it."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence


def lines_feeding(nodes: Sequence[ast.AST], line: int) -> set[int]:
    """This line's statement, those that set or fill a variable that it reads, and so on back."""
    given: defaultdict[str, list[ast.expr]] = defaultdict(list)
    pending = []
    for targets, value in _flows(nodes):
        for name in (name for target in targets for name in _written(target)):
            given[name].append(value)
        if line in _lines(value):
            pending.append(value)
    found: set[int] = set()
    while pending:
        value = pending.pop()
        found.update(_lines(value))
        for part in ast.walk(value):
            if isinstance(part, ast.Name | ast.Attribute):
                pending += given.pop(next(_written(part)), ())
    return found


def _flows(nodes: Sequence[ast.AST]) -> Iterator[tuple[Sequence[ast.expr], ast.expr]]:
    for node in nodes:
        match node:
            case ast.Assign(targets, value):
                yield targets, value
            case ast.AugAssign(target, _, value) | ast.AnnAssign(target, _, value) | ast.For(target, value) if value:
                yield [target], value
            case ast.Expr(ast.Call(ast.Attribute(receiver)) as call):  # Such as `kept.append(x)`.
                yield [receiver], call
            case ast.Expr(value) | ast.Return(value) if value:
                yield [], value


def _written(target: ast.expr) -> Iterator[str]:
    match target:
        case ast.Name(name) | ast.Attribute(_, name):
            yield name
        case ast.Subscript(whole) | ast.Starred(whole):
            yield from _written(whole)
        case ast.Tuple(parts) | ast.List(parts):
            for part in parts:
                yield from _written(part)


def _lines(value: ast.expr) -> range:
    return range(value.lineno, (value.end_lineno or value.lineno) + 1)
