"""Gives every trial the same bytes on its standard input."""

import os
import tempfile
import threading
from contextlib import suppress

from .limits import MB

_CHUNK = 1 << 16


class SharedInput:
    """Reads a file descriptor once, keeps what it read, and sends that to each trial from the start.

    It reads on only when a trial's pipe has taken all that came before, so an endless input costs one pipe's worth.
    Only daemon threads wait for input, so a pipe that nobody writes to or closes holds nothing up.
    """

    def __init__(self, source: int) -> None:
        self.error: str | None = None  # Why some of the input could not be kept.
        self._source = source
        self._kept = tempfile.SpooledTemporaryFile(16 * MB)  # noqa: SIM115
        self._size = 0
        self._is_reading = self._has_ended = self._is_closed = False
        self._changed = threading.Condition()
        self._start: int | None = None
        with suppress(OSError):  # A pipe has no position.
            self._start = os.lseek(source, 0, os.SEEK_CUR)

    def send_to(self, pipe: int, stop: threading.Event) -> None:
        """In the background, write the input to `pipe` until it ends or `stop` is set. Then close `pipe`."""
        threading.Thread(target=self._send, args=(pipe, stop), name="sandbox-input", daemon=True).start()

    def close(self) -> None:
        """A file is wound back, for whichever command reads it next."""
        with self._changed, suppress(OSError):
            self._is_closed = True
            self._kept.close()
            if self._start is not None and not self._is_reading:
                os.lseek(self._source, self._start, os.SEEK_SET)

    def _send(self, pipe: int, stop: threading.Event) -> None:
        with suppress(OSError), open(pipe, "wb", buffering=0) as stream:
            sent = 0
            while chunk := self._chunk_at(sent, stop):
                sent += stream.write(chunk)

    def _chunk_at(self, position: int, stop: threading.Event) -> bytes:
        with self._changed:
            while not (stop.is_set() or self._is_closed):
                if position < self._size:
                    self._kept.seek(position)
                    return self._kept.read(_CHUNK)
                if self._has_ended:
                    break
                if not self._is_reading:
                    self._is_reading = True
                    threading.Thread(target=self._read_on, name="sandbox-input", daemon=True).start()
                self._changed.wait(0.1)
        return b""

    def _read_on(self) -> None:
        chunk = b""
        with suppress(OSError):  # It is closed, or open only for writing, as under nohup.
            chunk = os.read(self._source, _CHUNK)
        with self._changed:
            try:
                self._kept.seek(self._size)
                self._kept.write(chunk)
                self._kept.flush()
                self._size += len(chunk)
            except (OSError, ValueError) as error:  # The disk is full, or the sandbox has closed.
                self.error, chunk = str(error), b""
            self._is_reading, self._has_ended = False, not chunk
            self._changed.notify_all()
