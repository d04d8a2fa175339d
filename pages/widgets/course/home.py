"""The home page: what this is, the learner's progress, and the lessons by chapter."""

from engine.course import Lesson
from engine.course.progress import Entry, Store
from engine.course.progress_json import export_progress, import_progress

from ..common.learner import Learner
from ..server import services
from ..server.actions import inbox
from ..server.mount import mount, setup
from .links import entrance


def home(learner: Learner) -> None:
    setup()
    course = services.course()
    entries = learner.store.entries()
    chapters = [
        {"title": title, "lessons": [_card(lesson, entries.get(lesson.id, Entry())) for lesson in lessons]}
        for title, lessons in course.chapters.items()
    ]
    notices = [f"Lesson {id} cannot be loaded. {reason}" for id, reason in course.broken.items()]
    notices += learner.notices() + services.sandbox().gaps()
    mount("course/home", {"chapters": chapters, "notices": notices, "inbox": _progress_inbox(learner.store)})


def _card(lesson: Lesson, entry: Entry) -> dict[str, object]:
    return {
        "title": lesson.title,
        "summary": lesson.summary,
        "href": entrance(lesson, entry),
        "solved": entry.solved or entry.passed,
        "passed": entry.passed,
        "drafted": entry.draft not in (None, lesson.source),
    }


def _progress_inbox(store: Store) -> str:
    handlers = {
        "export": lambda _: export_progress(store),
        "import": lambda data: import_progress(store, data),
        "reset": lambda _: store.clear(),
    }
    return inbox("progress", handlers)
