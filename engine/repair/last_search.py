"""Keeps the last search, so that `fix --write` after `fix` need not try every edit again."""

import os
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ..records import Job, Record
from ..sandbox.store import RunStore, digest
from .results import Search

MINUTES = 10  # The script may read files elsewhere, whose changes are not seen.
_MOST_FILES = 20_000
_KEY = "last-search"


class _Kept(Record):
    circumstances: str
    time: float
    files: dict[str, int]
    search: Search


def circumstances(job: Job, seconds: int) -> str | None:
    """Changes with the command, the environment, the installed packages and any file around the script."""
    stamps = []
    for root in {Path.cwd(), Path(job.path).parent}:
        for folder, folders, files in os.walk(root):
            folders[:] = [one for one in folders if one != "__pycache__" and not one.startswith(".")]
            stamps += [(path, _changed(path)) for path in (str(Path(folder, name)) for name in files)]
            if len(stamps) > _MOST_FILES:
                return None
    variables = sorted(pair for pair in os.environ.items() if pair[0] not in ("_", "OLDPWD"))
    return digest(job, seconds, repr((Path.cwd(), sorted(stamps), variables)), _changed(sysconfig.get_path("purelib")))


def recall(store: RunStore, now: str | None) -> Search | None:
    kept = store.get(_KEY, _Kept)
    if not kept or kept.circumstances != now or not 0 <= time.time() - kept.time < 60 * MINUTES:
        return None
    if any(_changed(file) != changed for file, changed in kept.files.items()):
        return None
    note = "This is the result of the last search, since no file here has changed. Save the script to search again."
    return replace(kept.search, notes=[*kept.search.notes, note])


def keep(store: RunStore, now: str | None, search: Search) -> None:
    """Only repairs are kept. An all-clear or a failure is always from a new run."""
    if now and search.repairs:
        findings = [finding.without_evidence() for finding in search.findings]
        files = {file: _changed(file) for file in search.sources}
        store.put(_KEY, _Kept(now, time.time(), files, replace(search, findings=findings)))


def _changed(path: str) -> int:
    with suppress(OSError):
        return Path(path).stat().st_mtime_ns
    return 0
