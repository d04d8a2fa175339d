"""The reference page's table and glossary."""

import time
import tomllib
from functools import cache
from pathlib import Path

from engine.course import Lesson
from engine.grading.fix_table import Fixes, FixTable, Result, common_fixes
from engine.render.prose import prose

from ..common.learner import Learner
from ..common.workbench import PATIENCE
from ..server import services
from ..server.mount import mount
from .runs import lesson_href


def reference(learner: Learner) -> None:
    """The table gives every answer away, so it waits until the learner's solutions are open."""
    lessons = services.course().lessons if learner.solutions_open else []
    results = _table().fill(lessons, PATIENCE)
    rows = [
        {
            "chapter": lesson.chapter,
            "title": lesson.title,
            "kind": lesson.kind,
            "cells": [_cell(lesson, fixes, result) for fixes, result in row.items()],
        }
        for lesson, row in zip(lessons, results, strict=True)
    ]
    waiting = time.time() if any(None in row.values() for row in results) else None
    mount(
        "course/reference",
        {"columns": common_fixes(lessons), "rows": rows, "glossary": _glossary(), "waiting": waiting},
    )


def _cell(lesson: Lesson, fixes: Fixes, result: Result | None) -> dict[str, object]:
    label = " + ".join(lesson.fixes[fix].label for fix in fixes) or "No fix"
    return {"fixes": fixes, "label": label, "href": lesson_href(lesson, fixes), "result": result}


@cache
def _table() -> FixTable:
    return FixTable(services.examiner())


@cache
def _glossary() -> list[tuple[str, str]]:
    terms = tomllib.loads((Path(__file__).parents[2] / "glossary.toml").read_text("utf-8"))
    return [(prose(term), prose(meaning)) for term, meaning in terms.items()]
