"""The text of the files that run, which may differ from what is on disk."""

import linecache

from ..records import Job


def source_of(file: str) -> str:
    return "".join(linecache.getlines(file))


def register_source(file: str, source: str) -> None:
    """Make tracebacks and sites show this text, whatever is on disk."""
    lines = [line + "\n" for line in source.removesuffix("\n").split("\n")]
    linecache.cache[file] = (len(source), None, lines, file)


def register_script(job: Job) -> None:
    for name in {job.file, job.path or job.file}:
        register_source(name, job.source)
