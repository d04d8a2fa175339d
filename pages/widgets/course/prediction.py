"""A lesson's story and script, and a question to answer before the run is seen."""

from collections.abc import Sequence

from msgspec.structs import replace

from engine.course import Lesson
from engine.errors import UserError
from engine.render.listing import listing
from engine.render.prose import prose
from engine.render.view import Link

from ..common.learner import Learner
from ..server.actions import inbox, message
from ..server.mount import mount
from ..workshop import hosting
from .runs import lesson_href


def prediction(lesson: Lesson, learner: Learner, *, reveal: bool = True, links: Sequence[Link] = ()) -> None:
    """The first answer stands. Without `reveal` it is a vote, which can be changed until it is closed."""
    asked, record = lesson.prediction, learner.record
    if not asked:
        return

    def answer(body: bytes) -> None:
        choice = message(body, int)
        if not 0 <= choice <= len(asked.choices):
            raise UserError("That is not one of the choices.")
        if record and choice:
            hosting.keep_right_choices()
            if not record.vote(lesson.id, choice, change=not reveal) and not reveal:
                raise UserError("The vote is closed.")
        learner.store.change(
            lesson.id, lambda now: now if now.prediction and (reveal or not choice) else replace(now, prediction=choice)
        )

    chosen = (record.get(lesson.id).vote if record and not reveal else learner.entry(lesson.id).prediction) or 0
    chosen = chosen if chosen <= len(asked.choices) else 0  # The lesson may have been edited since.
    if record and chosen and reveal:
        record.see_solutions([lesson.id])
    data = {
        "inbox": inbox(f"prediction-{lesson.id}", {"answer": answer}),
        "chapter": lesson.chapter,
        "title": lesson.title,
        "links": links,
        "notices": learner.notices(),
        "story": prose(lesson.story),
        "script": listing("train.py", lesson.source),
        "question": prose(asked.question),
        "choices": [prose(choice) for choice in asked.choices],
        "chosen": chosen,
        "closed": record is not None and not record.may_vote(lesson.id),
        "answer": {"choice": asked.answer, "why": prose(asked.why)} if chosen and reveal else None,
        "onward": lesson_href(lesson) if reveal else None,
    }
    mount("course/prediction", data, key=f"prediction-{lesson.id}")
