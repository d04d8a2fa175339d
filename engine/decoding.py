"""Bytes to text, for every file that a user gives."""

from typing import NamedTuple

from charset_normalizer import from_bytes

from .errors import UserError


class Decoded(NamedTuple):
    """A file's text, and the codec that it was read with."""

    text: str
    codec: str

    def notes(self, name: str) -> list[str]:
        """Any encoding but UTF-8 may be a wrong guess, so the user is told."""
        if self.codec.startswith("utf_8"):
            return []
        return [
            f"{name} was read as {self.codec.replace('_', '-')}, which may be a wrong guess. "
            "To make sure, save it as UTF-8 with a byte order mark (BOM)."
        ]


def decode(data: bytes, name: str) -> Decoded:
    match = from_bytes(data).best()
    if match is None or "\0" in str(match):
        raise UserError(f"{name} is binary or damaged. Save it as plain text, in UTF-8.")
    if match.encoding in ("ascii", "utf_8"):
        return Decoded(str(match), "utf_8_sig" if match.bom else "utf_8")
    return Decoded(str(match), match.encoding)
