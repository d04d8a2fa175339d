"""Lessons: load them, apply their fixes, and judge a run by its gradients."""

from .attempts import Attempt, Pending
from .catalog import Course, load_course
from .composer import choose, compose, excluded_by, fix_sets, setup_lines
from .examiner import Examiner
from .judging import job_for, judge
from .loader import load_lesson
from .schema import Fix, Lesson, Note, Prediction

__all__ = [
    "Attempt",
    "Course",
    "Examiner",
    "Fix",
    "Lesson",
    "Note",
    "Pending",
    "Prediction",
    "choose",
    "compose",
    "excluded_by",
    "fix_sets",
    "job_for",
    "judge",
    "load_course",
    "load_lesson",
    "setup_lines",
]
