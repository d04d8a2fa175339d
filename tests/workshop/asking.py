from msgspec.structs import replace

from engine.course import Course, Prediction


def asking(lesson, choices, answer=1):
    """A course of this lesson alone, with these choices in its question."""
    return Course([replace(lesson, prediction=Prediction(question="Which?", choices=choices, answer=answer))], {})
