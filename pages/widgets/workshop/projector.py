"""The room's screen: how to join, or how the room voted."""

from types import NoneType

import msgspec

from engine.course import Lesson

from ..server.actions import Action
from ..server.mount import mount
from . import hosting
from .dashboard import POLL, Poll, poll
from .page_access import Participant


class Projector(msgspec.Struct):
    """Without a poll, it shows how to join."""

    address: str
    code: str
    joined: int
    title: str = ""
    poll: Poll | None = None
    close_poll: Action[None, None] | None = None


def projector(host: Participant, lesson: Lesson | None) -> None:
    room = hosting.room()
    data = Projector(hosting.address(), room.join_code, len(room.learners()))
    if lesson:
        data.title, data.poll = lesson.title, poll(lesson)
        data.close_poll = host.action(f"close-poll/{lesson.id}", NoneType, lambda _: room.close_poll(lesson.id))
    mount("workshop/projector", data, poll=POLL)
