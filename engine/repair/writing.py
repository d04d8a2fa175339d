"""Puts a repair into the user's files: all of them or none, each with a backup."""

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

from ..errors import UserError
from ..reading import Script, read_script
from .results import Repair


def write_repair(script: Script, repair: Repair, sources: dict[str, str]) -> list[tuple[str, Path]]:
    """`sources` are the files as the search saw them. Gives each file that was changed, and its backup."""
    edits = [(script, repair.source)] if _differ(script.source, repair.source) else []
    for path, source in repair.modules:
        module = read_script(path)
        if _differ(module.source, sources[path]):
            raise _changed(path)
        edits.append((module, source))
    contents = [(one, Path(one.name).resolve(), one.encode(source)) for one, source in edits]
    staged: list[Path] = []
    written: list[tuple[Script, Path, Path]] = []
    try:
        for one, file, data in contents:
            if not os.access(file, os.W_OK) and file.exists():
                raise UserError(f"{one.name} is read-only, so nothing was written.")
            staged.append(_stage(file, data) if file.is_file() else file)
        if moved := [one for one, file, _ in contents if not file.is_file() or file.read_bytes() != one.original]:
            raise _changed(moved[0].name)
        for (one, file, _), new in zip(contents, staged, strict=True):
            backup = _back_up(file, one.original)
            new.replace(file)
            written.append((one, file, backup))
    except OSError as error:
        for _, file, backup in written:
            backup.replace(file)
        raise UserError(f"The repair could not be written: {error.strerror}. No file was changed.") from None
    finally:
        for leftover in set(staged) - {file for _, file, _ in contents}:
            leftover.unlink(missing_ok=True)
    return [(one.name, backup) for one, _, backup in written]


def _differ(one: str, other: str) -> bool:
    return one.rstrip("\n") != other.rstrip("\n")


def _changed(name: str) -> UserError:
    return UserError(f"{name} changed while the repairs were being tried, so nothing was written. Run fix again.")


def _stage(file: Path, data: bytes) -> Path:
    """A finished copy in the same folder, so that putting it in place is one atomic rename."""
    descriptor, name = tempfile.mkstemp(prefix=f".{file.name}.", dir=file.parent)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(descriptor)
        shutil.copymode(file, name)
    except OSError:
        Path(name).unlink()
        raise
    return Path(name)


def _back_up(file: Path, original: bytes) -> Path:
    """An earlier backup is never replaced."""
    names = (file.with_name(f"{file.name}.bak{number or ''}") for number in count())
    backup = next(name for name in names if not os.path.lexists(name))
    _stage(file, original).replace(backup)
    return backup
