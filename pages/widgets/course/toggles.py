"""A lesson with its toggles."""

import streamlit as st
from msgspec.structs import replace

from engine.course import Lesson, compose
from engine.render.lesson_view import lesson_toggles
from engine.render.view import Heading

from ..common.learner import Learner, hints_data
from ..common.workbench import bench_data
from ..server.mount import mount, visit
from .links import mode_href
from .runs import lesson_run, lesson_training


def explore(lesson: Lesson, fixes: tuple[str, ...], learner: Learner, heading: Heading) -> None:
    # Following a link to the answer is not solving the lesson.
    arrival = st.session_state.get("arrival")
    if not arrival or arrival[0] != visit():
        st.session_state.arrival = (visit(), fixes)
    elif arrival[1] != fixes:
        st.session_state.arrival = (visit(), None)

    run = lesson_run(lesson, fixes)
    entry = learner.entry(lesson.id)
    if run.outcome == "correct" and st.session_state.arrival[1] is None and not entry.solved:
        learner.store.change(lesson.id, lambda now: replace(now, solved=True))
    training = lesson_training(lesson, compose(lesson, fixes)) if run.runs else None
    toggles = lesson_toggles(lesson)
    bench = bench_data(run, heading=heading, toggles=toggles, training=training, notices=learner.notices())
    exercise = mode_href(lesson, "exercise", fixes) if run.outcome == "correct" and not entry.passed else None
    mount("course/toggles", {"bench": bench, "hints": hints_data(lesson, learner, entry), "exercise": exercise})
