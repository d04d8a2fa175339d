"""A script may save to any path, and read it back. The file goes into the run's scratch folder."""

import builtins
import functools
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch

from ..overlay import WRITING

_NOTE = "The script saves into folders that are not here. Those files went to a scratch folder, and were thrown away."
_DEVICES = ("/dev", "/proc", os.devnull)
_mkdir, _stat = os.mkdir, os.stat


class _Scratch:
    """Maps each path outside the folder to one inside it."""

    def __init__(self, folder: Path, note: Callable[[str], None]) -> None:
        self._folder, self._note = folder, note
        self._in_use = False

    def to_read(self, path: str) -> str | Path:
        if not self._in_use:
            return path
        name, inside = self._locate(path)
        # A folder that really exists keeps its own entries, such as /usr.
        is_ours = inside != name and _exists(inside) and not (_is_folder(inside) and _exists(name))
        return inside if is_ours else path

    def to_make(self, path: str) -> str | Path:
        name, inside = self._locate(path)
        self._in_use |= inside != name
        for parent in reversed(inside.parents):
            if not _exists(parent):
                _mkdir(parent)
        return path if inside == name else inside

    def to_write(self, path: str) -> str | Path:
        name, inside = self._locate(path)
        if inside != name or not _exists(name.parent):
            self._note(_NOTE)
        return self.to_make(path)

    def to_enter(self, path: str) -> str | Path:
        if _exists(found := self.to_read(path)):
            return found
        _mkdir(found := self.to_make(path))
        return found

    def _locate(self, path: str) -> tuple[Path, Path]:
        name = Path(os.path.abspath(path))  # noqa: PTH100 (resolve() would come back here)
        if name.is_relative_to(self._folder) or path == os.devnull or any(map(name.is_relative_to, _DEVICES)):
            return name, name
        return name, self._folder.joinpath(".elsewhere", name.drive.strip(":\\"), *name.parts[1:])


def _exists(path: str | Path) -> bool:
    try:
        return bool(_stat(path))
    except (OSError, ValueError):
        return False


def _is_folder(path: Path) -> bool:
    return _exists(f"{path}{os.sep}.")


def install(folder: Path, note: Callable[[str], None]) -> None:
    scratch = _Scratch(folder, note)
    read, write = scratch.to_read, scratch.to_write
    real_open, real_os_open = io.open, os.open
    writing_open, reading_open = (_moved(real_open, file=locate) for locate in (write, read))
    writing_os_open, reading_os_open = (_moved(real_os_open, path=locate) for locate in (write, read))

    @functools.wraps(real_open)
    def open_file(file: Any, mode: str = "r", *args: Any, **options: Any) -> Any:
        return (writing_open if set(mode) & set("wax") else reading_open)(file, mode, *args, **options)

    def open_descriptor(path: Any, flags: int, *args: Any, **options: Any) -> Any:
        return (writing_os_open if flags & WRITING else reading_os_open)(path, flags, *args, **options)

    builtins.open = io.open = open_file
    os.open = open_descriptor
    for name in ("stat", "lstat", "access", "listdir", "scandir", "remove", "unlink", "rmdir"):
        setattr(os, name, _moved(getattr(os, name), path=read))
    for name in ("rename", "replace"):
        setattr(os, name, _moved(getattr(os, name), src=read, dst=write))
    for name in ("chmod", "utime"):  # The kernel refuses them here, and shutil.copy calls them.
        setattr(os, name, lambda *_, **__: None)
    os.mkdir, os.chdir = _moved(os.mkdir, path=scratch.to_make), _moved(os.chdir, path=scratch.to_enter)
    torch.save = torch.serialization.save = _moved(torch.save, obj=None, f=write)
    numpy.savetxt = _moved(numpy.savetxt, fname=write)


def _moved(function: Callable[..., Any], /, **places: Callable[[str], str | Path] | None) -> Callable[..., Any]:
    """`places` has the function's first parameters in order, each with where a path that it is given now is."""

    def move(name: str, value: Any) -> Any:
        locate = places.get(name)
        if not locate or not isinstance(value, str | os.PathLike) or not (path := os.fsdecode(value)):
            return value
        return value if (found := locate(path)) == path else str(found)

    @functools.wraps(function)
    def moved(*args: Any, **options: Any) -> Any:
        if any(value is not None for name, value in options.items() if name.endswith("dir_fd")):
            return function(*args, **options)
        first = map(move, places, args)
        return function(*first, *args[len(places) :], **{name: move(name, value) for name, value in options.items()})

    return moved
