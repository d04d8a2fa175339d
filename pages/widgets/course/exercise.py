"""A lesson with its toggles hidden: the learner edits the script, and its gradients grade it."""

import dataclasses
import threading
from dataclasses import dataclass
from functools import partial

import msgspec
import streamlit as st
from msgspec.structs import replace

from engine.course import Lesson
from engine.course.progress import Store
from engine.grading.submission import Submission
from engine.judging import Attempt
from engine.recent import Recent
from engine.render.debrief import debrief
from engine.render.lesson_view import attempt_view, lesson_heading
from engine.render.view import Banner, Heading, RunView, run_view, waiting_view

from ..common.learner import HandIn, Learner, draft_data, hints_data
from ..common.workbench import Shown, bench_data, drop, patience_at
from ..server import services
from ..server.actions import Handlers, message
from ..server.mount import mount, visit
from .runs import lesson_run, lesson_training, view_key

_CONFIRMING_PATIENCE = 4  # Seconds that a rerun waits for a final verdict, while the first is on the page.
_debriefs: Recent[msgspec.Raw] = Recent(4 << 20, len)


@dataclass
class _Press:
    """A press of Run, with its text, or of Stop or Start over."""

    serial: int
    text: str | None = None
    handed: Submission | None = None  # Let go once it is graded, since it holds a whole trace.
    graded: tuple[Shown, str] | None = None  # With the source that ran.
    stopped: bool = False


@dataclass
class _Desk:
    """One tab's work on one exercise. Its methods run in the inbox's thread."""

    press: _Press
    visit: int = 0

    def run(self, lesson: Lesson, hand_in: HandIn, body: bytes) -> int:
        text = message(body, str)
        earlier, self.press = self.press.handed, _Press(self.press.serial + 1, text, hand_in(lesson, text))
        if earlier and earlier is not self.press.handed:
            earlier.cancel()
        return self.press.serial

    def stop(self, _body: bytes) -> int:
        return self.forget(stopped=True)

    def forget(self, stopped: bool = False) -> int:
        handed, self.press = self.press.handed, _Press(self.press.serial + 1, stopped=stopped)
        if handed:
            handed.cancel()
        return self.press.serial


def _hand_in(store: Store, lesson: Lesson, text: str) -> Submission:
    """Graded in a thread, so that a pass is recorded even if the tab is closed while it is being confirmed."""
    grading, examiner = Submission(text), services.examiner()
    owner = f"answer-{id(grading)}"

    def grade() -> None:
        attempt = grading.judge(examiner, lambda: lesson, owner)
        if attempt.unconfirmed:
            grading.publish(attempt)
            attempt = grading.confirm(attempt, examiner, owner)
        try:
            if attempt.passed:
                store.change(lesson.id, lambda entry: replace(entry, passed=True))
        finally:
            grading.publish(attempt)

    threading.Thread(target=grade, name="grader", daemon=True).start()
    return grading


def exercise(lesson: Lesson, learner: Learner, heading: Heading | None = None) -> None:
    desk = _desk(lesson, learner)
    press, training = desk.press, None
    ran = press.text
    if not press.stopped and ran is None and learner.entry(lesson.id).draft in (None, lesson.source):
        run, ran = lesson_run(lesson, ()), lesson.source
    else:
        drop()
        run, source = _grade(lesson, learner, press)
        training = lesson_training(lesson, source, auto=False) if run.runs else None

    entry = learner.entry(lesson.id)
    heading = replace(heading or lesson_heading(lesson), explanation="")
    hand_in = learner.hand_in or partial(_hand_in, learner.store)
    handlers: Handlers = {
        "run": partial(desk.run, lesson, hand_in),
        "stop": desk.stop,
        "forget": lambda _: desk.forget(),
    }
    data = {
        "bench": bench_data(
            run, heading=heading, training=training, notices=learner.notices(), goes_on=bool(press.handed)
        ),
        "draft": draft_data(lesson.id, learner, entry, lesson.source, handlers),
        "hints": hints_data(lesson, learner, entry),
        "original": lesson.source,
        "ran": ran,
        "serial": press.serial,
        "passed": entry.passed,
        "debrief": _debrief(lesson) if entry.passed and learner.solutions_open else None,
    }
    mount("course/exercise", data, key=f"exercise-{lesson.id}")


def _debrief(lesson: Lesson) -> msgspec.Raw:
    key = view_key(lesson, ())
    if (kept := _debriefs.get(key)) is None:
        kept = msgspec.Raw(msgspec.json.encode(debrief(lesson)))
        _debriefs.put(key, kept)
    return kept


def _desk(lesson: Lesson, learner: Learner) -> _Desk:
    """A page opens with a verdict only if it is on the text in the editor, which a reset or another tab can change."""
    desk: _Desk = st.session_state.setdefault(f"desk-{lesson.id}", _Desk(_Press(0)))
    if desk.visit != visit():
        draft = learner.entry(lesson.id).draft
        text = lesson.source if draft is None else draft
        if desk.press.text != text:
            last = learner.last_attempt(lesson) if learner.last_attempt else None
            desk.press = _Press(desk.press.serial, *last) if last and last[0] == text else _Press(desk.press.serial)
        desk.visit = visit()
    return desk


def _grade(lesson: Lesson, learner: Learner, press: _Press) -> tuple[Shown, str]:
    handed, first = press.handed, press.graded  # An overtaken rerun may still be waiting here too.
    if not handed and press.graded:
        return press.graded
    if not handed:  # A stored draft may have come from anywhere, so it waits for a press of Run.
        headline = "The run was stopped." if press.stopped else "Your draft is as you left it."
        return Shown.of(run_view("", None, verdict=Banner("problem", headline, "Press Run to have it judged."))), ""
    if not (attempt := handed.final(_CONFIRMING_PATIENCE) if first else handed.wait(patience_at(handed.place()))):
        return first or (Shown.of(waiting_view("", handed.place())), "")
    press.graded = Shown.of(_answer_view(lesson, learner, attempt)), attempt.source
    press.handed = handed if attempt.unconfirmed else None
    return press.graded


def _answer_view(lesson: Lesson, learner: Learner, attempt: Attempt) -> RunView:
    judgement = attempt.judgement
    if judgement and judgement.verdict != "correct" and not learner.solutions_open:  # A note may give the fix away.
        attempt = dataclasses.replace(attempt, judgement=replace(judgement, note=""))
    view = attempt_view(lesson, attempt)
    if attempt.unconfirmed:
        view.verdict.headline, view.id = "so far. The rest of the run is being checked.", f"{view.id}-so-far"
    return view
