"""A script as the workbench lists it: highlighted, and with its fixes as a diff."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape, unescape
from itertools import takewhile
from operator import eq
from typing import Literal, NamedTuple

from pygments.lexers.python import PythonLexer
from pygments.token import Token, is_token_subtype

from ..records import Record

MAX_HIGHLIGHTED = 200_000  # Characters. A longer script is listed plain, and without a diff.
MAX_INDENT = 40
MAX_COMPARED = 10
STYLES = (
    (Token.Keyword, "k"),
    (Token.Operator.Word, "k"),
    (Token.String, "s"),
    (Token.Number, "m"),
    (Token.Comment, "c"),
    (Token.Name.Function, "d"),
    (Token.Name.Class, "d"),
)


class Line(NamedTuple):
    number: int | None  # None for a line that a fix removed.
    change: Literal["", "+", "-"]
    indent: int  # Apart from the text, so that a long line can wrap under itself.
    html: str
    setup: bool
    inserted: tuple[int, int] | None = None  # Where an added line differs from a removed one, in UTF-16 units.


class Listing(Record):
    name: str
    text: str
    lines: list[Line]


def listing(name: str, source: str, original: str | None = None, setup: Sequence[tuple[int, int]] = ()) -> Listing:
    """`setup` holds the first and last line of each stretch to keep folded."""
    new = _highlight(source)

    def present(change: Literal["", "+"], start: int, end: int) -> list[Line]:
        numbers = range(start + 1, end + 1)
        return [Line(n, change, *new[n - 1], any(first <= n <= last for first, last in setup)) for n in numbers]

    if original is None or original == source or len(source) > MAX_HIGHLIGHTED:
        return Listing(name, source, present("", 0, len(new)))
    old = _highlight(original)
    # A block that only moved sideways, into a `with`, is shown once.
    matcher = SequenceMatcher(None, [html for _, html in old], [html for _, html in new], autojunk=False)
    lines: list[Line] = []
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        if tag == "equal":
            for before, at in zip(old[old_start:old_end], range(start, end), strict=True):
                lines += present("" if before == new[at] else "+", at, at + 1)
        else:
            removed = [Line(None, "-", *line, False) for line in old[old_start:old_end] if line[1]]
            lines += removed + [_added(line, removed) for line in present("+", start, end)]
    return Listing(name, source, lines)


def _added(line: Line, removed: list[Line]) -> Line:
    """A fix is often one word in a long line, so that word is pointed out."""
    if not line.html:
        return line._replace(change="")
    new = _words(line)
    for old in map(_words, removed[:MAX_COMPARED]):
        head = _alike(old, new)
        tail = _alike(old[head:][::-1], new[head:][::-1])
        start, end = (len("".join(new[:count]).encode("utf-16-le")) // 2 for count in (head, len(new) - tail))
        if start < end and head + tail >= 0.7 * len(old):
            return line._replace(inserted=(start, end))
    return line


def _words(line: Line) -> list[str]:
    return re.findall(r"\w+|\W", unescape(re.sub("<[^>]*>", "", line.html)))


def _alike(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(eq, one, other)))


@lru_cache(maxsize=64)
def _highlight(source: str) -> list[tuple[int, str]]:
    """Each line's indentation, and the rest of it as HTML."""
    text = source.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n"
    plain = len(text) > MAX_HIGHLIGHTED
    tokens = [(0, Token.Text, text)] if plain else PythonLexer().get_tokens_unprocessed(text)
    lines = [""]
    for _, kind, value in tokens:
        style = next((style for family, style in STYLES if is_token_subtype(kind, family)), None)
        for index, piece in enumerate(value.split("\n")):
            if index:
                lines.append("")
            if piece := escape(piece if lines[-1] else piece.lstrip(" \t"), quote=False):
                lines[-1] += f'<span class="{style}">{piece}</span>' if style else piece
    widths = (len(line) - len(line.lstrip(" ")) for line in text.expandtabs(4).split("\n"))
    return [(min(width, MAX_INDENT) if html else 0, html) for width, html in zip(widths, lines[:-1], strict=False)]
