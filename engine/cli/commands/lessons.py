"""gradclinic lessons"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..output import PATH, console, json_flag, print_json

if TYPE_CHECKING:
    from ...course import Course

lesson_argument = click.argument("lesson_id", metavar="LESSON")
lessons_option = click.option(
    "--lessons", "extra", metavar="DIR", type=PATH, help="Also load your own lesson, or a folder of them."
)


@click.command()
@lessons_option
@json_flag
def lessons(extra: Path | None, as_json: bool) -> None:
    """List the lessons and their fixes."""
    from ...render.terminal import printable

    course = course_for(extra)
    for reason in course.broken.values():
        print(f"gradclinic: left out a lesson. {printable(reason)}", file=sys.stderr)
    if as_json:
        rows = [
            {"id": x.id, "title": x.title, "fixes": list(x.fixes), "solutions": x.solutions} for x in course.lessons
        ]
        print_json(lessons=rows, challenges=[{"id": x.id, "title": x.title} for x in course.challenges])
        return
    out = console()
    width = max((len(lesson.id) for lesson in course.everything), default=0)
    for chapter, members in course.chapters.items():
        out.print(printable(chapter), style="bold")
        for lesson in members:
            out.print(f"  {lesson.id:<{width}}  {printable(lesson.title)}")
            detail = "challenge" if lesson.challenge else f"fixes: {', '.join(lesson.fixes) or 'none'}"
            out.print(f"  {'':<{width}}  {detail}", style="dim")
        out.print()
    out.print("Try one: gradclinic run LESSON [--fix ID]...")


def course_for(extra: Path | None) -> "Course":
    """--lessons may come before the command's name or after it."""
    from ...course import load_course

    return load_course(extra or click.get_current_context().find_root().params.get("extra"))
