"""The host's board, and what the host can change from it."""

import time
from typing import Annotated, Literal

import msgspec
import streamlit as st
from msgspec.structs import replace

from engine.course import Lesson
from engine.render.prose import prose
from engine.workshop import Exercise, Plan, read_board
from engine.workshop.board import votes, wrong_fixes

from . import hosting, services
from .inbox import inbox, message
from .shell import mount

RowId = Annotated[int, msgspec.Meta(ge=1, le=2**53)]


def dashboard() -> None:
    room, course, lessons = hosting.room(), services.course(), hosting.exercises()
    board = read_board(room)
    switches = {exercise.lesson: exercise for exercise in room.plan.exercises}
    chosen = next((each for each in lessons if each.id == st.query_params.get("exercise")), next(iter(lessons), None))
    notices = [room.database.problem] if room.database.problem else []
    notices += [f"Lesson {id} cannot be loaded. {reason}" for id, reason in course.broken.items()]
    data = {
        "inbox": inbox("plan", {"pick": _pick, "move": _move, "switch": _switch, "course": _course, "remove": _remove}),
        "now": time.time(),  # Unchanged data would not be delivered.
        "address": hosting.address(),
        "code": room.join_code,
        "notices": notices + services.sandbox().gaps(),
        "catalogue": {title: [(each.id, each.title) for each in own] for title, own in course.chapters.items()},
        "wholeCourse": room.plan.whole_course,
        "exercises": [
            {"title": each.title, "switches": switches[each.id], "standings": board.standings.get(each.id, {})}
            for each in lessons
            if each.id in switches
        ],
        "learners": [(id, name, hosting.present[id] > 0) for id, name in board.learners],
        "chosen": chosen and {"lesson": chosen.id, "fixes": wrong_fixes(room, chosen.id), "poll": poll(chosen)},
    }
    mount("board", data)


def poll(lesson: Lesson) -> dict[str, object] | None:
    if not (asked := lesson.prediction):
        return None
    return {
        "question": prose(asked.question),
        "choices": [prose(choice) for choice in asked.choices],
        "votes": votes(hosting.room(), lesson.id, len(asked.choices)),
        "answer": asked.answer,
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
