"""The reference page's table and glossary."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from engine.course import Lesson
from engine.grading.fix_table import Fixes, FixTable, Result, common_fixes
from engine.render.prose import prose

from ..common.learner import Learner
from ..common.workbench import PATIENCE
from ..server import services
from ..server.mount import mount
from .runs import lesson_href


class FixCell(msgspec.Struct):
    """A lesson with some fixes. It has no result until it has run."""

    fixes: Fixes
    label: str
    href: str
    result: Result | None


class FixRow(msgspec.Struct):
    """A lesson's row of the table."""

    chapter: str
    title: str
    kind: str | None
    cells: list[FixCell]


class ReferencePage(msgspec.Struct):
    """The table, and the glossary as HTML."""

    columns: list[str]
    rows: list[FixRow]
    glossary: list[tuple[str, str]]


def reference(learner: Learner) -> None:
    """The table gives every answer away, so it waits until the learner's solutions are open."""
    lessons = services.course().lessons if learner.solutions_open else []
    results = _table().fill(lessons, PATIENCE)
    rows = [
        FixRow(lesson.chapter, lesson.title, lesson.kind, [_cell(lesson, *each) for each in row.items()])
        for lesson, row in zip(lessons, results, strict=True)
    ]
    poll = 0.1 if any(None in row.values() for row in results) else None
    mount("course/reference", ReferencePage(common_fixes(lessons), rows, _glossary()), poll=poll)


def _cell(lesson: Lesson, fixes: Fixes, result: Result | None) -> FixCell:
    label = " + ".join(lesson.fixes[fix].label for fix in fixes) or "No fix"
    return FixCell(fixes, label, lesson_href(lesson, fixes), result)


@cache
def _table() -> FixTable:
    return FixTable(services.examiner())


@cache
def _glossary() -> list[tuple[str, str]]:
    terms = tomllib.loads((Path(__file__).parents[2] / "glossary.toml").read_text("utf-8"))
    return [(prose(term), prose(meaning)) for term, meaning in terms.items()]
