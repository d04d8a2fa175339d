import re

import pytest

from engine.course import compose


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
