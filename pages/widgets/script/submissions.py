"""What one tab hands in to Your script: a paste, or an upload."""

import re
from contextlib import suppress
from dataclasses import dataclass

from engine.course.progress import MAX_DRAFT
from engine.decoding import decode
from engine.errors import UserError
from engine.reading import Script, read_text

from ..server.actions import Handlers, message

PASTED_NAME = "train.py"
MAX_NAME = 80


@dataclass(frozen=True)
class Submission:
    serial: int
    name: str
    text: str | None  # What the editor holds, or None for a file that cannot be shown there.
    content: Script | UserError
    uploaded: bool


class Intake:
    """Written by the inbox's thread, and read by the page's."""

    def __init__(self) -> None:
        self.latest: Submission | None = None
        self._stopping = False
        self._upload: Script | None = None
        self._serial = 0
        self._visit = 0

    def open(self, visit: int, draft: str | None) -> None:
        """A page opens with results only if they are for the text in the editor, which a reset can change."""
        if visit != self._visit and self.latest and self.latest.text != draft:
            self.latest = self._upload = None
        self._visit = visit

    def handlers(self) -> Handlers:
        return {"run": self._run, "upload": self._take_file, "stop": self._stop}

    def take_stop(self) -> bool:
        stopping, self._stopping = self._stopping, False
        return stopping

    def _run(self, body: bytes) -> dict[str, object]:
        text, upload = message(body, str), self._upload
        if upload and upload.source == text:  # Unedited, it keeps its cells and its encoding.
            return self._accept(upload.name, text, upload)
        name = self.latest.name if self.latest and self.latest.name.endswith(".py") else PASTED_NAME
        return self._accept(name, text, _read(text, name))

    def _take_file(self, body: bytes) -> dict[str, object]:
        """The file's name as JSON, a line break, and its bytes."""
        head, _, data = body.partition(b"\n")
        name = re.sub(r"[\0-\x1f\x7f/\\]", "_", message(head, str))[-MAX_NAME:] or PASTED_NAME
        content = _read(data, name)
        if isinstance(content, Script):
            self._upload = content
            return self._accept(name, content.source, content)
        text = None
        if len(data) <= MAX_DRAFT and not name.endswith(".ipynb"):
            with suppress(UserError):  # Shown if it is text, so that its syntax error can be mended here.
                text = re.sub(r"\r\n?", "\n", decode(data, name).text) or None
        return self._accept(name, text, content)

    def _stop(self, _body: bytes) -> dict[str, object]:
        self._stopping = True
        return {"serial": self.latest.serial if self.latest else 0}

    def _accept(self, name: str, text: str | None, content: Script | UserError) -> dict[str, object]:
        self._serial = serial = self._serial + 1
        self.latest, self._stopping = Submission(serial, name, text, content, content is self._upload), False
        return {"serial": serial, "text": text}


def _read(text: str | bytes, name: str) -> Script | UserError:
    try:
        return read_text(text, name)
    except UserError as error:
        return error
