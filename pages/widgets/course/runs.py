"""A lesson's runs and links, for the pages that show lessons."""

from collections.abc import Hashable, Sequence
from urllib.parse import urlencode

import streamlit as st

from engine.course import Lesson, choose, compose
from engine.errors import UserError
from engine.judging import Attempt, job_for
from engine.recent import Recent
from engine.render.lesson_view import attempt_view, before_fixes, pending_view
from engine.render.listing import listing
from engine.render.view import Before, Link, RunView

from ..common.learner import Learner
from ..common.workbench import EncodedRun, cache_view, cached_view, cancel_run, patience_at, start_once
from ..server import services
from ..server.curve_socket import Training, offer_training
from ..server.mount import refuse, setup

_befores: Recent[Before] = Recent(256)


def lesson_href(lesson: Lesson, fixes: Sequence[str] = (), path: str = "") -> str:
    return f"./{path}?{urlencode({'lesson': lesson.id, 'fix': fixes}, doseq=True)}"


def asked_lesson(path: str = "") -> Lesson:
    """The lesson that the address names. If there is none, the page says so and ends."""
    course = services.course()
    try:
        return course.get(st.query_params.get("lesson", ""))
    except UserError as error:
        setup("No such lesson")
        links = [Link(lesson.title, lesson_href(lesson, path=path)) for lesson in course.lessons]
        refuse("That lesson cannot be opened", str(error), links)
        st.stop()


def asked_fixes(lesson: Lesson, parameter: str = "fix", path: str = "") -> tuple[str, ...]:
    try:
        return choose(lesson, filter(None, st.query_params.get_all(parameter)))
    except UserError as error:
        links = [Link("Open the lesson with no fix", lesson_href(lesson, path=path))]
        refuse("Those fixes cannot be applied", str(error), links)
        st.stop()


def view_key(lesson: Lesson, fixes: tuple[str, ...]) -> Hashable:
    return lesson.edition, fixes


def lesson_run(lesson: Lesson, fixes: tuple[str, ...], learner: Learner, *, slot: str = "run") -> EncodedRun:
    """The judged run with these fixes, or the waiting view."""
    key = view_key(lesson, fixes)
    if shown := cached_view(key):
        cancel_run(slot)
        return shown
    owner = learner.owner(slot)
    pending = start_once(key, lambda: services.examiner().submit(lesson, fixes=fixes, owner=owner), slot=slot)
    listing("", pending.source)  # Fills the highlighter's cache while the script runs.
    attempt = pending.wait(patience_at(pending.ticket.place()))
    if attempt is None:
        return EncodedRun.of(pending_view(lesson, fixes, pending.ticket.place()))
    cancel_run(slot)  # A finished run holds its whole trace.
    return cached_view(key) or cache_view(key, fixed_view(lesson, attempt, fixes))


def fixed_view(lesson: Lesson, attempt: Attempt, fixes: tuple[str, ...]) -> RunView:
    """Laid out like the run with no fix, which is nearly always in the sandbox's cache."""
    before = _befores.get(lesson.edition) if fixes else None
    if fixes and not before and (trace := services.sandbox().run(job_for(lesson, lesson.source)).trace):
        _befores.put(lesson.edition, before := before_fixes(trace))
    return attempt_view(lesson, attempt, fixes, before)


def lesson_training(lesson: Lesson, source: str, owner: str, *, auto: bool = True) -> Training:
    """Training of `source`, drawn over that of the lesson's first solution."""
    reference = job_for(lesson, compose(lesson, lesson.solutions[0]), train=True)
    return offer_training(job_for(lesson, source, train=True), owner, reference, auto=auto)
