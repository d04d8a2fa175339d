"""Which lines of the user's files are running."""

import linecache
import os
import sys
from collections.abc import Iterator
from itertools import islice
from types import CodeType, FrameType

from ...modules import is_library
from ...records import Job, Site
from .. import torch_private
from ..model.events import RunningModule

_DEEPEST_STACK = 8  # Recursive models would otherwise make a site for every path through the recursion.


class UserFiles(dict[str, bool]):
    """Whether a file name is the user's, as opposed to Python's, an installed package's or ours."""

    def __missing__(self, file: str) -> bool:
        generated = file.startswith("<") and not file.startswith("<ipython-input")
        foreign = generated or "torchinductor" in file or is_library(file)
        self[file] = not foreign and bool(linecache.getlines(file))
        return self[file]


class Sites:
    """Numbers each place in the user's files, together with the calls that led to it."""

    def __init__(self, job: Job) -> None:
        # A module such as pytest or torchrun only launches the user's code.
        self._main_files = [] if job.module and is_library(job.path) else [job.file]
        self._job = job
        self.is_user_file = UserFiles({name: True for file in self._main_files for name in (file, job.path or file)})
        self.all: list[Site] = []
        self.outermost: CodeType | None = None  # If known, the walk up the stack can end there.
        self._indices: dict[Site, int] = {}
        self._by_stack: dict[tuple[int, ...], int | None] = {}
        # Holding the code keeps the ids in `_by_stack` from being reused.
        self._positions: dict[int, tuple[CodeType, list[tuple[int | None, ...]]]] = {}

    def here(self, innermost: FrameType | None = None) -> int | None:
        """The site of the running stack. This is on the path of every traced call."""
        frame: FrameType | None = innermost or sys._getframe(1)
        is_user_file = self.is_user_file
        stack: tuple[int, ...] = ()
        while frame is not None:
            code = frame.f_code
            if is_user_file[code.co_filename]:
                stack += (id(code), frame.f_lasti)
                if code is self.outermost:
                    break
            frame = frame.f_back
        stack = stack[: 2 * _DEEPEST_STACK]
        if stack not in self._by_stack:
            frames = list(islice(self.user_frames(innermost), _DEEPEST_STACK))
            self._by_stack[stack] = self.of_stack([(frame.f_code, frame.f_lasti) for frame in reversed(frames)])
        return self._by_stack[stack]

    def user_frames(self, innermost: FrameType | None = None) -> Iterator[FrameType]:
        frame: FrameType | None = innermost or sys._getframe()
        while frame is not None:
            if self.is_user_file[frame.f_code.co_filename]:
                yield frame
            frame = frame.f_back

    def running_module(self, *, within_library: bool) -> RunningModule | None:
        """The innermost module. `within_library` asks only for one that the user's line called."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if frame.f_code is torch_private.MODULE_CALL:
                module = frame.f_locals["self"]
                return RunningModule(id(module), type(module).__name__)
            if within_library and self.is_user_file[frame.f_code.co_filename]:
                return None
            frame = frame.f_back
        return None

    def of_error(self, error: BaseException) -> int | None:
        if isinstance(error, SyntaxError) and error.filename and self.is_user_file[error.filename]:
            return self._index(Site(self._name(error.filename), error.lineno or 1, "<module>"))
        stack = []
        entry = error.__traceback__
        while entry is not None:
            if self.is_user_file[entry.tb_frame.f_code.co_filename]:
                stack.append((entry.tb_frame.f_code, entry.tb_lasti))
            entry = entry.tb_next
        return self.of_stack(stack[-_DEEPEST_STACK:])

    def of_stack(self, outermost_first: list[tuple[CodeType, int]]) -> int | None:
        index = None
        for code, offset in outermost_first:
            if id(code) not in self._positions:
                self._positions[id(code)] = code, list(code.co_positions())
            line, end_line, column, end_column = self._positions[id(code)][1][max(offset, 0) // 2]
            span = None
            if line and end_line and column is not None and end_column is not None:
                span = (line, end_line, column, end_column)
            file = self._name(code.co_filename)
            index = self._index(Site(file, line or code.co_firstlineno, code.co_name, span, index))
        return index

    def at_line(self, code: CodeType, line: int) -> int:
        """A site for a line that made no torch call."""
        return self._index(Site(code.co_filename, line, code.co_name))

    def _index(self, site: Site) -> int:
        if site not in self._indices:
            self._indices[site] = len(self.all)
            self.all.append(site)
        return self._indices[site]

    def _name(self, file: str) -> str:
        """The script's code has an absolute path, as under `python`. Sites use the name that the user gave."""
        is_main = self._job.path and os.path.normpath(file) == os.path.normpath(self._job.path)
        return self._job.file if is_main else file

    def sources(self) -> dict[str, str]:
        files = [*self._main_files, *(site.file for site in self.all)]
        return {file: source_of(file) for file in dict.fromkeys(files)}


def source_of(file: str) -> str:
    return "".join(linecache.getlines(file))


def register_source(file: str, source: str) -> None:
    """Make tracebacks and sites show this text, whatever is on disk."""
    lines = [line + "\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[file] = (len(source), None, lines, file)
