"""Run every set of a lesson's fixes beforehand, so that no click in a lecture waits."""

import threading

import msgspec

from engine.course import Lesson, compose, fix_sets
from engine.judging import job_for

from ..common.workbench import recall, remember
from ..course.runs import fixed_view, view_key
from ..server import services

OWNER = "warming"


class Warmth(msgspec.Struct):
    done: int
    total: int
    failed: int = 0


_warmth: dict[object, Warmth] = {}
_turn = threading.Lock()  # One lesson at a time, however many pages ask.


def warming(lesson: Lesson, *, start: bool) -> Warmth | None:
    """How far the lesson's warming has come, if it was ever started."""
    key = view_key(lesson, ())
    if start and key not in _warmth:
        sets = fix_sets(lesson)
        warmth = Warmth(0, len(sets))
        if _warmth.setdefault(key, warmth) is warmth:
            threading.Thread(target=_warm, args=(lesson, sets, warmth), daemon=True).start()
    return _warmth.get(key)


def _warm(lesson: Lesson, sets: list[tuple[str, ...]], warmth: Warmth) -> None:
    # Training takes seconds, so it is warmed only for the fixes that the lesson has something to say about.
    taught = [set(ids) for ids in (*lesson.solutions, *(ids for note in lesson.notes for ids in note.when))]
    with _turn:
        try:
            for fixes in sets:
                key = view_key(lesson, fixes)
                if not (shown := recall(key)):
                    attempt = services.examiner().submit(lesson, fixes=fixes, owner=OWNER).wait()
                    if not attempt or attempt.run.cancelled:  # The server is closing.
                        return
                    shown = remember(key, fixed_view(lesson, attempt, fixes))
                if shown.runs and set(fixes) in taught:
                    services.sandbox().run(job_for(lesson, compose(lesson, fixes), train=True), owner=OWNER, long=True)
                warmth.failed += shown.outcome == "problem"
                warmth.done += 1
        finally:
            warmth.failed += warmth.total - warmth.done
            warmth.done = warmth.total
