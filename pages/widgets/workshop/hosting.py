"""What a workshop's sessions share. `gradclinic workshop` passes its settings through the environment."""

import gc
import os
from collections import Counter
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from functools import cache
from pathlib import Path

from engine.course import Lesson
from engine.workshop import Grader, Room, Visitor
from engine.workshop.exposure import require_confinement

from ..server import routes as server
from ..server import services

NOT_IN = "You are not in this workshop. Reload the page to join."

present: Counter[int] = Counter()  # Each learner's open tabs.


def active() -> bool:
    return bool(os.environ.get("GRADCLINIC_WORKSHOP"))


def address() -> str:
    return os.environ.get("GRADCLINIC_ADDRESS", "")


@cache
def room() -> Room:
    """First called as the server starts, before any session's thread."""
    return Room(Path(os.environ["GRADCLINIC_WORKSHOP"]))


@cache
def grader() -> Grader:
    return Grader(room(), services.examiner(), services.course)


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    with room():
        services.served().prepare_with(room().follow)
        async with server.lifespan(app):
            if os.environ.get("GRADCLINIC_PUBLIC"):  # A cluster may have changed since the command looked.
                require_confinement(services.sandbox().gaps())
            with closing(grader()):
                warm_up()
                gc.freeze()  # Or each full collection would walk through every library that is loaded.
                gc.set_threshold(50_000)  # A trace is many small objects, and none is in a cycle.
                yield


def exercises() -> list[Lesson]:
    """The plan's lessons, without any that can no longer be loaded."""
    lessons = {lesson.id: lesson for lesson in services.course().everything}
    return [lessons[exercise.lesson] for exercise in room().plan.exercises if exercise.lesson in lessons]


def missing_exercises() -> list[str]:
    loaded = {lesson.id for lesson in exercises()}
    return [exercise.lesson for exercise in room().plan.exercises if exercise.lesson not in loaded]


def close_vote(lesson: str) -> None:
    """Close a lesson's poll because the room has seen its answer. In an empty room, the host is only rehearsing."""
    if room().learners():
        room().close_poll(lesson)


def warm_up() -> None:
    for lesson in exercises():
        services.examiner().warm_up(lesson)


def cookie_name(*, host: bool) -> str:
    """Browsers share cookies between ports, so each room has its own names."""
    return f"gradclinic-{room().id}-{'host' if host else 'learner'}"


def token(cookies: Mapping[str, str]) -> str:
    """The token that identifies a browser. If it has both the host's and a learner's, the host's wins."""
    tokens = (cookies.get(cookie_name(host=host), "") for host in (True, False))
    return next(filter(room().identify, tokens), "")


def identify(cookies: Mapping[str, str]) -> Visitor | None:
    return room().identify(token(cookies))
