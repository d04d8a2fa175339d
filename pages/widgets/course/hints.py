"""A lesson's hints. Each is sent only once it has been asked for."""

import msgspec
from msgspec.structs import replace

from engine.course import Lesson
from engine.course.progress import Entry
from engine.render.prose import prose

from ..common.learner import Learner
from ..server.actions import Action, action


class Hints(msgspec.Struct):
    """The hints seen so far, as HTML."""

    seen: list[str]
    total: int
    reveal: Action[int, list[str]]  # Takes how many are wanted.


def hints_data(lesson: Lesson, learner: Learner, entry: Entry) -> Hints:
    hints = lesson.hints if learner.hints_open else []

    def seen(entry: Entry) -> list[str]:
        # An imported count opens no hint that the host's record lacks.
        count = min(entry.hints, learner.record.get(lesson.id).hints) if learner.record else entry.hints
        return [prose(hint) for hint in hints[:count]]

    def reveal(count: int) -> list[str]:
        wanted = min(count, len(hints))
        if learner.record and wanted > 0:
            learner.record.count_hints(lesson.id, wanted)
        return seen(learner.store.change(lesson.id, lambda now: replace(now, hints=max(now.hints, wanted))))

    return Hints(seen(entry), len(hints), action(f"hints/{lesson.id}", int, reveal))
