"""`gradclinic export`: a lesson as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from ...errors import UserError
from ...saving import require_writable, save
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
        try:
            require_writable(file)  # Before the recording, which takes a while.
            with recording() as (recorder, on_progress):
                html = lesson_html(chosen, recorder, on_progress).encode()
            save(file, html)
        except OSError as error:
            raise UserError(f"Cannot write {file}: {error.strerror}.") from None
        print(f"Wrote {file} ({len(html) / 1e6:.1f} MB).")
