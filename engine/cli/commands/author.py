"""gradclinic author new, and gradclinic author verify"""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...errors import UserError
from ...saving import exit_on_signal
from ...words import counted
from ..output import console


def register(app: typer.Typer) -> None:
    author = typer.Typer(help="Write lessons of your own.", no_args_is_help=True)
    author.command()(new)
    author.command()(verify)
    app.add_typer(author, name="author")


def new(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Its name becomes the lesson's id.")]) -> None:
    """Start a lesson, from a small one that works."""
    from ...course.starter import start_lesson
    from ...render.terminal import printable

    start_lesson(folder)
    quoted = printable(shlex.quote(str(folder)))
    print(f"Wrote train.py, lesson.toml and lesson.md in {quoted}.")
    print(f"  Check it: gradclinic author verify {quoted}")
    print(f"  See it:   gradclinic --lessons {quoted}")


def verify(directory: Annotated[Path, typer.Argument(metavar="DIR", help="A lesson, or a folder of them.")]) -> None:
    """Run every combination of fixes, print the verdicts, and check what the lesson claims."""
    from ...course import load_lesson
    from ...course.catalog import lesson_folders
    from ...grading import verifying
    from ...render.terminal import printable
    from ...sandbox import Sandbox
    from ...sandbox.store import RunStore
    from ..judgement import print_verification

    folders = lesson_folders(directory)
    if not folders:
        raise UserError(f"{directory} holds no lesson. Start one with: gradclinic author new {directory / 'NAME'}")
    out, store = console(), RunStore()
    failed: list[list[str]] = []
    with exit_on_signal(), Sandbox() as sandbox:
        for folder in folders:
            try:
                lesson = load_lesson(folder)
                result = verifying.verify(lesson, sandbox, store)
            except UserError as error:
                failed.append([str(error)])
                continue
            if result.table:
                print_verification(out, result)
            failed += [result.problems] if result.problems else []
    for problems in failed:
        print(*(f"error: {printable(problem)}" for problem in problems), sep="\n", file=sys.stderr)
    out.print(f"{len(folders) - len(failed)} of {counted(len(folders), 'lesson')} verified.")
    raise typer.Exit(1 if failed else 0)
