"""The host's board, and what the host can change from it."""

import time
from typing import Annotated, Literal

import msgspec
import streamlit as st
from msgspec.structs import replace

from engine.course import Lesson
from engine.errors import UserError
from engine.render.prose import prose
from engine.workshop import Exercise, Plan, read_board
from engine.workshop.board import votes, wrong_fixes

from ..server import services
from ..server.actions import Handlers, message
from ..server.mount import mount
from . import hosting, page_access

RowId = Annotated[int, msgspec.Meta(ge=1, le=2**53)]


def dashboard() -> None:
    room, course = hosting.room(), services.course()
    board, planned = read_board(room), room.plan.exercises
    lessons = {lesson.id: lesson for lesson in course.lessons}
    ids = [exercise.lesson for exercise in planned]
    chosen = next((id for id in ids if id == st.query_params.get("exercise")), next(iter(ids), None))
    missing = hosting.missing_exercises()
    notices = ([room.database.problem] if room.database.problem else []) + services.served().problems()
    notices += [
        f"The exercise {id} is not among this server's lessons, so learners do not get it. Its results are kept. "
        "Start the workshop again with --lessons and its folder."
        for id in missing
        if id not in course.broken
    ]
    catalogue = {title: [(each.id, each.title) for each in own] for title, own in course.chapters.items()}
    data = {
        "inbox": page_access.host_inbox("plan", _HANDLERS),
        "now": time.time(),  # Unchanged data would not be delivered.
        "address": hosting.address(),
        "code": room.join_code,
        "notices": notices + services.sandbox().gaps(),
        "catalogue": catalogue | ({"Cannot be loaded": [(id, id) for id in missing]} if missing else {}),
        "wholeCourse": room.plan.whole_course,
        "exercises": [
            {
                "title": lessons[id].title if id in lessons else id,
                "missing": id not in lessons,
                "switches": switches,
                "standings": board.standings.get(id, {}),
            }
            for id, switches in zip(ids, planned, strict=True)
        ],
        "learners": [(id, name, hosting.present[id] > 0) for id, name in board.learners],
        "chosen": chosen and {"lesson": chosen, "fixes": wrong_fixes(room, chosen), "poll": poll(lessons.get(chosen))},
    }
    mount("workshop/dashboard", data)


def poll(lesson: Lesson | None) -> dict[str, object] | None:
    if not lesson or not (asked := lesson.prediction):
        return None
    return {
        "question": prose(asked.question),
        "choices": [prose(choice) for choice in asked.choices],
        "votes": votes(hosting.room(), lesson.id, len(asked.choices)),
        "answer": asked.answer,
        "closed": hosting.room().poll_closed(lesson.id),
    }


# Each message names one change, so that two of the host's tabs do not undo each other.


def _pick(body: bytes) -> None:
    lesson, wanted = message(body, tuple[str, bool])
    added = (Exercise(services.course().get(lesson).id),) if wanted else ()

    def change(plan: Plan) -> Plan:
        others = tuple(each for each in plan.exercises if each.lesson != lesson)
        return plan if wanted and others != plan.exercises else replace(plan, exercises=others + added)

    hosting.room().replan(change)
    hosting.warm_up()


def _move(body: bytes) -> None:
    lesson, by = message(body, tuple[str, Literal[-1, 1]])

    def change(plan: Plan) -> Plan:
        places = {each: at + 1.5 * by * (each.lesson == lesson) for at, each in enumerate(plan.exercises)}
        return replace(plan, exercises=tuple(sorted(places, key=places.__getitem__)))

    hosting.room().replan(change)


def _switch(body: bytes) -> None:
    lesson, what, on = message(body, tuple[str, Literal["hints", "solution"], bool])

    def change(plan: Plan) -> Plan:
        exercises = (replace(each, **{what: on}) if each.lesson == lesson else each for each in plan.exercises)
        return replace(plan, exercises=tuple(exercises))

    hosting.room().replan(change)


def _course(body: bytes) -> None:
    on = message(body, bool)
    hosting.room().replan(lambda plan: replace(plan, whole_course=on))


def _remove(body: bytes) -> None:
    hosting.room().remove(message(body, RowId))


def _close_poll(body: bytes) -> None:
    lesson, closed = message(body, tuple[str, bool])
    hosting.room().close_poll(services.course().get(lesson).id, closed)


def _resume_code(body: bytes) -> str:
    """Sent only when it is asked for, since others may see the board."""
    if not (code := hosting.room().resume_code(message(body, RowId))):
        raise UserError("That learner has been removed.")
    return code


def _new_code(body: bytes) -> str:
    hosting.room().replace_code(message(body, RowId))
    return _resume_code(body)


_HANDLERS: Handlers = {
    "pick": _pick,
    "move": _move,
    "switch": _switch,
    "course": _course,
    "remove": _remove,
    "close-poll": _close_poll,
    "resume-code": _resume_code,
    "new-code": _new_code,
}
