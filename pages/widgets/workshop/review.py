"""A learner's attempt, run again: for the host, or without the name for the room."""

import time

import streamlit as st

from engine.course import Lesson
from engine.render.lesson_view import attempt_view
from engine.render.view import Heading, Link, waiting_view
from engine.workshop import Answer
from engine.workshop.anonymous import Anonymiser

from ..common.workbench import PATIENCE, Shown, bench_data, follow, recall, remember
from ..server import services
from ..server.mount import mount, refuse
from . import hosting


def review() -> None:
    answer, lesson, name = _asked()
    history = hosting.room().history(answer.learner, answer.lesson)
    heading = Heading(name, lesson.title, links=[Link("Back to the board", f"./host?exercise={lesson.id}")])
    bench = bench_data(_run(answer, lesson, hidden=None), heading=heading)
    mount("workshop/review", {"bench": bench, "attempt": answer.id, "history": history})


def preview() -> None:
    """What `project` would show, for the host to read first."""
    answer, lesson, name = _asked()
    heading = Heading("Preview", lesson.title, links=[Link("Back to the board", f"./host?exercise={lesson.id}")])
    mount(
        "workshop/preview",
        {"bench": bench_data(_run(answer, lesson, hidden=name), heading=heading), "attempt": answer.id},
    )


def project() -> None:
    answer, lesson, name = _asked()
    if st.session_state.get("projected") != answer.id:  # Once, so that the host can open the poll again.
        hosting.give_away(lesson.id)
        st.session_state.projected = answer.id
    run = _run(answer, lesson, hidden=name)
    data: dict[str, object] = {
        "title": f"From the room: {lesson.title}",
        "exit": "./projector",
        "toggles": [],
        "sides": [{"asked": [], "chosen": [], "run": run.json, "training": None}],
        "warmth": None,
        "notices": [],
        "waiting": time.time() if run.outcome == "waiting" else None,
    }
    mount("workshop/projected", data)


def _asked() -> tuple[Answer, Lesson, str]:
    room, asked = hosting.room(), st.query_params["attempt"]
    answer = room.answer(int(asked)) if asked.isdecimal() and len(asked) < 16 else None
    if not answer:
        refuse("No such attempt", "It may have been removed with its learner.", [Link("Back to the board", "./host")])
        st.stop()
    return answer, services.course().get(answer.lesson), dict(room.learners()).get(answer.learner, "Host")


def _run(answer: Answer, lesson: Lesson, hidden: str | None) -> Shown:
    key = ("attempt", answer.id, hidden, lesson.edition)
    if shown := recall(key):
        return shown
    owner = services.owner("review" if hidden is None else "projector")
    handed = follow(key, lambda: hosting.grader().replay(answer, owner))
    attempt = handed.wait(PATIENCE)
    source = attempt.source if attempt else answer.source
    if hidden is not None:
        anonymiser = Anonymiser(hidden, source, lesson.source)
        source, attempt = anonymiser.script(source), attempt and anonymiser.attempt(attempt)
    if not attempt:
        return Shown.of(waiting_view(source, handed.place(), original=lesson.source))
    return remember(key, attempt_view(lesson, attempt))
