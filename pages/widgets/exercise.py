"""A lesson with its toggles hidden: the learner edits the script, and its gradients grade it."""

from dataclasses import dataclass
from functools import partial

import streamlit as st
from msgspec.structs import replace

from engine.course import Attempt, Lesson
from engine.errors import UserError
from engine.reading import read_text
from engine.records import Run
from engine.render.debrief import debrief
from engine.render.lesson_view import attempt_view, lesson_heading
from engine.render.view import Banner, Heading, run_view, waiting_view

from . import services
from .bench import PATIENCE, Shown, bench_data, drop, follow
from .inbox import message
from .learner import Learner, draft_data, hints_data
from .lessons import lesson_run, lesson_training
from .shell import mount


@dataclass
class _Desk:
    """One tab's work on one exercise. The inbox's thread writes only `asked`, and the page's only the rest."""

    asked: tuple[int, str | None] = (0, None)  # The latest press of Run, with its text, or of Stop.
    graded: tuple[int, Shown, str] | None = None  # That press's number, its view, and the source that ran.

    def run(self, body: bytes) -> int:
        self.asked = (self.asked[0] + 1, message(body, str))
        return self.asked[0]

    def stop(self, _body: bytes) -> int:
        self.asked = (self.asked[0] + 1, None)
        return self.asked[0]


def exercise(lesson: Lesson, learner: Learner, heading: Heading | None = None) -> None:
    desk: _Desk = st.session_state.setdefault(f"desk-{lesson.id}", _Desk())
    serial, text = desk.asked
    training = None
    if text is not None:
        run, source = _grade(lesson, learner, desk, serial, text)
        training = lesson_training(lesson, source, auto=False) if run.runs else None
    elif not serial and learner.entry(lesson.id).draft in (None, lesson.source):
        run, text = lesson_run(lesson, ()), lesson.source
    else:  # A stored draft may have come from anywhere, so it waits for a press of Run.
        drop()
        headline = "The run was stopped." if serial else "Your draft is as you left it."
        run = Shown.of(run_view("", None, verdict=Banner("problem", headline, "Press Run to have it judged.")))

    entry = learner.entry(lesson.id)
    heading = replace(heading or lesson_heading(lesson), explanation="")
    data = {
        "bench": bench_data(run, heading=heading, training=training, notices=learner.notices()),
        "draft": draft_data(lesson.id, learner, entry, lesson.source, {"run": desk.run, "stop": desk.stop}),
        "hints": hints_data(lesson, learner, entry),
        "original": lesson.source,
        "ran": text,
        "serial": serial,
        "passed": entry.passed,
        "debrief": debrief(lesson) if entry.passed and learner.solutions_open else None,
    }
    mount("exercise", data, key=f"exercise-{lesson.id}")


def _grade(lesson: Lesson, learner: Learner, desk: _Desk, serial: int, text: str) -> tuple[Shown, str]:
    if desk.graded and desk.graded[0] == serial:
        return desk.graded[1:]
    try:
        source = read_text(text).source
    except UserError as error:
        attempt: Attempt | None = Attempt(text, Run(), problem=str(error))
    else:
        submit = partial(services.examiner().submit, lesson, source=source, owner=services.owner())
        pending = follow((lesson.id, serial), submit)
        if not (attempt := pending.wait(PATIENCE)):
            return Shown.of(waiting_view("", pending.ticket.place())), source
    assert attempt
    drop()
    if attempt.judgement and attempt.judgement.verdict == "correct":
        learner.store.change(lesson.id, lambda entry: replace(entry, passed=True))
    desk.graded = (serial, Shown.of(attempt_view(lesson, attempt)), attempt.source)
    if learner.on_attempt and not attempt.run.cancelled:
        learner.on_attempt(lesson, attempt)
    return desk.graded[1:]
