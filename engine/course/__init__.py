"""Lessons: load them, apply their fixes, and judge a run by its gradients."""

from .catalog import Course, load_course
from .composer import choose, compose, excluded_by, fix_sets, setup_lines
from .loader import load_lesson
from .schema import Fix, Lesson, Note, Prediction

__all__ = [
    "Course",
    "Fix",
    "Lesson",
    "Note",
    "Prediction",
    "choose",
    "compose",
    "excluded_by",
    "fix_sets",
    "load_course",
    "load_lesson",
    "setup_lines",
]
