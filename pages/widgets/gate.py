"""The gate in front of every page of a workshop. It decides afresh on each rerun, from the browser's cookie."""

from collections.abc import Sequence

import streamlit as st

from engine.course import Lesson
from engine.errors import UserError
from engine.render.view import Link
from engine.workshop import Exercise, Handed, Plan, Visitor

from . import hosting
from .learner import Learner
from .shell import Page, asked_page, mount, refuse, setup

FOR_LEARNERS = ("", "reference")
# The repair search would solve any exercise that is pasted into it.
WITH_THE_WHOLE_COURSE = ("course", "script")
# Any other page is the host's.

TO_EXERCISES = [Link("Your exercises", "./")]


def navigate(pages: Sequence[Page]) -> None:
    """Draw the top bar, and run the page that the address names if this visitor may see it."""
    current = asked_page(pages)
    path, room = current.url_path, hosting.room()
    edition, plan = room.edition, room.plan
    who = hosting.identify(st.context.cookies)
    if st.session_state.get("visitor") != who:
        st.session_state.clear()
    links = [Link(page.label, f"./{page.path}") for page in pages if page.label and _may_open(who, page.path, plan)]
    bar = {"links": links, "current": f"./{path}"}
    mount("room", {"bar": bar, "name": who and who.name, "host": who and who.host, "edition": edition})

    if who and _may_open(who, path, plan):
        _seat(who, path)
        try:
            current.run()
        except UserError as error:
            refuse("This page cannot be shown", str(error), TO_EXERCISES)
    elif who and path in WITH_THE_WHOLE_COURSE:
        setup("Not open yet")
        refuse("Not open yet", "This page gives solutions away, so it waits for the host to open it.", TO_EXERCISES)
    else:
        for_host = path not in FOR_LEARNERS + WITH_THE_WHOLE_COURSE
        setup("Host" if for_host else "Join")
        mount("door", {"host": for_host, "joined": bool(who)}, key=f"door-{for_host}")


def visitor(*, host: bool = False) -> Visitor:
    """Whom the gate let in. The page ends here if that is nobody or, with `host`, anybody else."""
    who: Visitor | None = st.session_state.get("visitor")
    if not who or (host and not who.host):
        st.stop()
    return who


def access(who: Visitor, lesson: str) -> Exercise | None:
    return (Plan(whole_course=True) if who.host else hosting.room().plan).access(lesson)


def _may_open(who: Visitor | None, path: str, plan: Plan) -> bool:
    return who is not None and (who.host or path in FOR_LEARNERS + WITH_THE_WHOLE_COURSE * plan.whole_course)


def _seat(who: Visitor, path: str) -> None:
    room, grader = hosting.room(), hosting.grader()

    def hand_in(lesson: Lesson, text: str) -> Handed:
        if not access(who, lesson.id):
            raise UserError("The host has closed this exercise.")
        return grader.hand_in(who.id, lesson.id, text)

    def last_attempt(lesson: Lesson) -> tuple[str, Handed] | None:
        if handed := grader.waiting(who.id).get(lesson.id):
            return handed.answer.source, handed
        answer, entry = room.last_answer(who.id, lesson.id), room.entries(who.id).entries().get(lesson.id)
        if answer and entry and answer.source == entry.draft and answer.outcome not in ("stopped", "no-verdict"):
            return answer.source, grader.replay(answer, f"{who.id}/replay")
        return None

    # One exercise's switches open that exercise alone, not a page that covers every lesson.
    opened = access(who, "" if path else st.query_params.get("lesson", "")) or Exercise("")
    st.session_state.visitor = who
    st.session_state.owner = str(who.id)
    st.session_state.learner = Learner(room.entries(who.id), opened.hints, opened.solution, hand_in, last_attempt)
