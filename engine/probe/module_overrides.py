"""Imports `Job.modules` from their text, leaving the files and their cached bytecode alone."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType

from ..records import Job
from .sources import register_source


def import_folder(job: Job) -> str:
    """What `python` puts first in sys.path."""
    return str(Path.cwd() if job.module else Path(job.file).resolve().parent)


class _Loader(SourceFileLoader):
    source = ""

    def get_code(self, fullname: str) -> CodeType:
        register_source(self.path, self.source)
        return compile(self.source, self.path, "exec", dont_inherit=True)


class _Finder:
    def __init__(self, job: Job) -> None:
        self._sources = {Path(path).resolve(): source for path, source in job.modules}
        self._names = {path.parent.name if path.stem == "__init__" else path.stem for path in self._sources}
        self._folder = import_folder(job)

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        name = fullname.rpartition(".")[2]
        for folder in (path or [self._folder, *sys.path]) if name in self._names else ():
            for file in (Path(folder, name, "__init__.py"), Path(folder, f"{name}.py")):
                if (source := self._sources.get(file.resolve())) is not None:
                    loader = _Loader(fullname, str(file.absolute()))
                    loader.source = source
                    return spec_from_file_location(fullname, loader.path, loader=loader)
        return None


@contextmanager
def overlaid(job: Job) -> Iterator[None]:
    finder = _Finder(job)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
