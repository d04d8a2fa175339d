"""`gradclinic export`: a lesson as one HTML file."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ...errors import UserError
from .lessons import LessonArgument, LessonsOption, course_for


def register(app: typer.Typer) -> None:
    @app.command()
    def export(
        context: typer.Context,
        lesson: LessonArgument,
        file: Annotated[Path, typer.Argument(help="The HTML file to write.")],
        lessons: LessonsOption = None,
    ) -> None:
        """Record a lesson as one HTML file that needs no server, network or torch."""
        from ...lesson_export import lesson_html
        from ..recording import recording

        chosen = course_for(context, lessons).get(lesson)
        if file.is_dir():
            raise UserError(f"{file} is a folder. Name a file, such as {file / chosen.id}.html.")
        draft = file.with_name(f".{file.name}.{os.getpid()}")  # So that a failure leaves an earlier file whole.
        try:
            draft.touch()  # Before the recording, which takes a while.
            with recording() as (recorder, on_progress):
                html = lesson_html(chosen, recorder, on_progress)
            draft.write_text(html, "utf-8")
            draft.replace(file)
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}.") from None
        finally:
            if os.path.exists(draft):  # noqa: PTH110  Path.exists raises where the folder may not be read.
                draft.unlink()
        print(f"Wrote {file} ({file.stat().st_size / 1e6:.1f} MB).")
