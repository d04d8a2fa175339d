"""The gate in front of every page of a workshop. It decides afresh on each rerun, from the browser's cookie."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import streamlit as st

from engine.course import Lesson
from engine.errors import UserError
from engine.render.view import Link
from engine.workshop import Exercise, Plan, QueuedAnswer, Visitor

from ..common.learner import Learner
from ..server import services
from ..server.actions import Handlers, inbox
from ..server.mount import Page, asked_page, mount, refuse, setup
from . import hosting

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
    token = hosting.token(st.context.cookies)
    who = room.identify(token)
    if st.session_state.get("token") != token:
        st.session_state.clear()
        st.session_state.token = token
    links = [Link(page.label, f"./{page.path}") for page in pages if page.label and _may_open(who, page.path, plan)]
    bar = {"links": links, "current": f"./{path}"}
    visitor = who and {"id": who.id, "name": who.name, "host": who.host, "resumeCode": room.resume_code(who.id)}
    presenting = _presenting() if who and who.host and path == "present" else None
    mount("workshop/nav_bar", {"bar": bar, "visitor": visitor, "edition": edition, "presenting": presenting})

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
        mount("workshop/sign_in", {"host": for_host, "joined": bool(who)}, key=f"door-{for_host}")


def visitor(*, host: bool = False) -> Visitor:
    """Whom the gate let in. The page ends here if that is nobody or, with `host`, anybody else."""
    who: Visitor | None = st.session_state.get("visitor")
    if not who or (host and not who.host):
        st.stop()
    return who


def access(who: Visitor, lesson: str) -> Exercise | None:
    return (Plan(whole_course=True) if who.host else hosting.room().plan).access(lesson)


def host_inbox(name: str, handlers: Handlers) -> str:
    """An inbox that closes when this browser is signed out."""
    check = _signed_in()

    def checked(handler: Callable[[bytes], object], body: bytes) -> object:
        check()
        return handler(body)

    return inbox(name, {verb: partial(checked, handler) for verb, handler in handlers.items()})


def _signed_in() -> Callable[[], None]:
    """For a page's handlers. They outlast a Leave in another tab, and the browser may then be somebody else's."""
    token = st.session_state.token

    def check() -> None:
        if not hosting.room().identify(token):
            raise UserError(hosting.NOT_IN)

    return check


def _presenting() -> str | None:
    """An inbox to tell when a fix or the verdict is shown, which the presentation view keeps in the browser."""
    lesson = st.query_params.get("lesson")
    if not any(each.id == lesson for each in services.course().lessons):
        return None
    return host_inbox(f"presenting-{lesson}", {"give-away": lambda _: hosting.give_away(str(lesson))})


def _may_open(who: Visitor | None, path: str, plan: Plan) -> bool:
    return who is not None and (who.host or path in FOR_LEARNERS + WITH_THE_WHOLE_COURSE * plan.whole_course)


def _seat(who: Visitor, path: str) -> None:
    room, grader, check = hosting.room(), hosting.grader(), _signed_in()

    def hand_in(lesson: Lesson, text: str) -> QueuedAnswer:
        check()
        if not access(who, lesson.id):
            raise UserError("The host has closed this exercise.")
        return grader.hand_in(who.id, lesson.id, text)

    def last_attempt(lesson: Lesson) -> tuple[str, QueuedAnswer] | None:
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
    store, record = room.entries(who.id, check), None if who.host else room.host_record(who.id, check)
    st.session_state.learner = Learner(store, opened.hints, opened.solution, hand_in, last_attempt, record)
    if record and opened.solution:
        with suppress(UserError):  # A full disk must not close the page, and takes no vote either.
            record.see_solutions(_solutions_on(path))


def _solutions_on(path: str) -> list[str]:
    """The lessons whose solution this page holds, once it is open. A question holds none until it is answered."""
    lessons = [lesson.id for lesson in services.course().lessons]
    if path == "reference":
        return lessons
    asks = st.query_params.get("mode") == "predict" and "fix" not in st.query_params
    return [] if asks else [id for id in lessons if id == st.query_params.get("lesson")]
