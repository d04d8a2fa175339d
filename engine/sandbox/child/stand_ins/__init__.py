"""Lets a pasted script run on past what has nothing to do with its gradients: a GPU, workers, its folders, Colab.

These replace, and guard nothing. Each notes what it replaced, and the page shows that.
"""

from pathlib import Path

from . import devices, files, libraries

__all__ = ["install"]


def install(source: str, folder: Path) -> list[str]:
    """For the rest of this process's life. The list fills with sentences for the user as the script runs."""
    notes: list[str] = []

    def note(sentence: str) -> None:
        if sentence not in notes:
            notes.append(sentence)

    files.install(folder, note)
    devices.install(source, note)
    libraries.install(source, note)
    return notes
