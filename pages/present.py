"""The lecturer's view: `/present?lesson=ID&fix=ID`, with `versus=ID` for a second set of fixes beside the first."""

from pages.widgets.common.learner import Learner
from pages.widgets.course.runs import asked_lesson
from pages.widgets.presenting.presentation import presentation
from pages.widgets.server.mount import setup


def show(learner: Learner) -> None:
    lesson = asked_lesson("present")
    setup(lesson.title)
    presentation(lesson, learner)
