"""Bytes to text, remembering how to go back."""

import codecs
import io
import re
import tokenize
from dataclasses import dataclass

from ..errors import UserError

MAX_SOURCE_BYTES = 1_000_000
MAX_SOURCE_LINES = 30_000
MAX_NOTEBOOK_BYTES = 50_000_000  # Mostly outputs. Its code has the same limit as a script.

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_FORMATS = (
    (b"PK\x03\x04", "a zip archive, such as a saved model or a Word document"),
    (b"%PDF-", "a PDF"),
    (b"\x89PNG", "a picture"),
    (b"\xff\xd8\xff", "a picture"),
    (b"{\\rtf", "rich text (RTF)"),
)


@dataclass(frozen=True)
class Encoding:
    codec: str = "utf-8"
    mark: bytes = b""
    note: str = ""  # For the user, when `python` itself would have refused the file.

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(self.codec)


def check_size(code: str, name: str) -> None:
    if len(code.encode()) > MAX_SOURCE_BYTES or max(code.count("\n"), code.count("\r")) > MAX_SOURCE_LINES:
        raise too_large(name)


def too_large(name: str) -> UserError:
    return UserError(
        f"{name} is too large. The limits are {MAX_SOURCE_BYTES // 10**6} MB and {MAX_SOURCE_LINES:,} lines of code, "
        f"and {MAX_NOTEBOOK_BYTES // 10**6} MB for a notebook with its outputs. Move data to a file of its own."
    )


def decode(data: bytes, name: str) -> tuple[str, Encoding]:
    for signature, what in _FORMATS:
        if data.startswith(signature):
            raise UserError(f"{name} is {what}, not Python source. Give the training script as plain text.")
    for encoding in _candidates(data):
        try:
            text = data.removeprefix(encoding.mark).decode(encoding.codec)
            text.encode()  # Some codecs let lone surrogates through.
        except (ValueError, LookupError):
            continue
        if "\0" not in text:
            return text, encoding
    raise UserError(f"{name} is binary or damaged, not Python source. Give the training script as plain text.")


def _candidates(data: bytes) -> list[Encoding]:
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return [Encoding(codec, mark, f"Read as {codec[:6].upper()}.")]
    if re.fullmatch(rb"(?:[\t\n\r -~]\0)+", data[:8]):
        return [Encoding("utf-16-le", note="Read as UTF-16.")]
    if re.fullmatch(rb"(?:\0[\t\n\r -~])+", data[:8]):
        return [Encoding("utf-16-be", note="Read as UTF-16.")]
    mark = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    guess = "The file is not UTF-8, so it was read as {}."
    return [
        Encoding("utf-8" if mark else _declared(data), mark),
        Encoding("utf-8", mark, "The file does not match its coding line, so it was read as UTF-8."),
        Encoding("cp1252", mark, guess.format("Windows-1252")),
        Encoding("latin-1", mark, guess.format("Latin-1")),
    ]


def _declared(data: bytes) -> str:
    """The encoding that a coding line names."""
    # tokenize wants the first two lines in UTF-8, which `python` does not when they declare something else.
    head = re.sub(rb"\r\n?", b"\n", data[:4096]).decode("ascii", "replace").encode()
    try:
        codec = tokenize.detect_encoding(io.BytesIO(head).readline)[0]
        # A coding line that was legible as ASCII cannot be right about UTF-16.
        return codec if "#\n".encode(codec) == b"#\n" else "utf-8"
    except (SyntaxError, LookupError, ValueError):
        return "utf-8"
