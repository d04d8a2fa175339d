"""The lines that a learner picks in a challenge, and what they have found by them."""

from .edits import span_of
from .schema import Block, Lesson, Suspect


def lines_of(lesson: Lesson, suspect: Suspect) -> list[int]:
    """Counted from 1."""
    return sorted({line + 1 for anchor in suspect.lines for line in span_of(lesson.source, Block(find=anchor)).lines()})
