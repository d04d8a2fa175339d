import re

import pytest

from engine.course import Examiner, compose, load_course
from engine.course.starter import start_lesson


@pytest.fixture(scope="session")
def course():
    return load_course()


@pytest.fixture(scope="session")
def examiner(sandbox):
    return Examiner(sandbox)


@pytest.fixture
def edited(course):
    """A lesson and its script, with some fixes and then pairs of a pattern and its replacement."""

    def edited(lesson_id, fixes, *edits):
        lesson = course.get(lesson_id)
        source = compose(lesson, fixes.split())
        for pattern, new in zip(edits[::2], edits[1::2], strict=True):
            source, count = re.subn(pattern, new, source)
            assert count, pattern
        return lesson, source

    return edited


@pytest.fixture
def grade(edited, examiner):
    def grade(*description):
        lesson, source = edited(*description)
        return examiner.examine(lesson, source=source)

    return grade


@pytest.fixture
def folder(tmp_path):
    """A new lesson, as `author new` writes it."""
    start_lesson(tmp_path / "stars")
    return tmp_path / "stars"


@pytest.fixture
def rewrite(folder):
    def rewrite(file, old, new):
        text = (folder / file).read_text(encoding="utf-8")
        assert old in text
        (folder / file).write_text(text.replace(old, new, 1), encoding="utf-8")

    return rewrite
