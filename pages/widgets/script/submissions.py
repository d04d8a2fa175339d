"""What one tab hands in to Your script: a paste, or an upload."""

import re
from contextlib import suppress
from dataclasses import dataclass

from engine.course.progress import MAX_DRAFT
from engine.decoding import decode
from engine.errors import UserError
from engine.reading import Script, read_text

from ..server.actions import Upload

PASTED_NAME = "train.py"
MAX_NAME = 80


@dataclass(frozen=True)
class Submitted:
    """A paste or an upload, read as a script or refused."""

    serial: int
    name: str
    text: str | None  # What the editor holds, or None for a file that cannot be shown there.
    content: Script | UserError
    uploaded: bool


class Submissions:
    """One tab's latest submission. Written by an action's thread, and read by the page's."""

    def __init__(self) -> None:
        self.latest: Submitted | None = None
        self._stopping = False
        self._upload: Script | None = None
        self._serial = 0
        self._visit = 0

    def open(self, visit: int, draft: str | None) -> None:
        """A page opens with results only if they are for the text in the editor, which a reset can change."""
        if visit != self._visit and self.latest and self.latest.text != draft:
            self.latest = self._upload = None
        self._visit = visit

    def take_stop(self) -> bool:
        stopping, self._stopping = self._stopping, False
        return stopping

    def run(self, text: str) -> str | None:
        upload = self._upload
        if upload and upload.source == text:  # Unedited, it keeps its cells and its encoding.
            return self._accept(upload.name, text, upload)
        name = self.latest.name if self.latest and self.latest.name.endswith(".py") else PASTED_NAME
        return self._accept(name, text, _read(text, name))

    def upload(self, file: Upload) -> str | None:
        """Returns the text for the editor, if the file can be shown there."""
        name, data = re.sub(r"[\0-\x1f\x7f/\\]", "_", file.name)[-MAX_NAME:] or PASTED_NAME, file.content
        content = _read(data, name)
        if isinstance(content, Script):
            self._upload = content
            return self._accept(name, content.source, content)
        text = None
        if len(data) <= MAX_DRAFT and not name.endswith(".ipynb"):
            with suppress(UserError):  # Shown if it is text, so that its syntax error can be mended here.
                text = re.sub(r"\r\n?", "\n", decode(data, name).text) or None
        return self._accept(name, text, content)

    def stop(self) -> None:
        self._stopping = True

    def _accept(self, name: str, text: str | None, content: Script | UserError) -> str | None:
        self._serial = serial = self._serial + 1
        self.latest, self._stopping = Submitted(serial, name, text, content, content is self._upload), False
        return text


def _read(text: str | bytes, name: str) -> Script | UserError:
    try:
        return read_text(text, name)
    except UserError as error:
        return error
