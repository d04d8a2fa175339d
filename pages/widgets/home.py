"""The home page: what this is, and the lessons by chapter."""

from collections.abc import Collection

from . import services
from .lessons import lesson_href
from .shell import mount, setup


def home(solved: Collection[str] = ()) -> None:
    setup()
    course = services.course()
    chapters = [
        {
            "title": title,
            "lessons": [
                {"title": each.title, "summary": each.summary, "href": lesson_href(each), "solved": each.id in solved}
                for each in lessons
            ],
        }
        for title, lessons in course.chapters.items()
    ]
    notices = [f"Lesson {id} cannot be loaded. {reason}" for id, reason in course.broken.items()]
    mount("home", {"chapters": chapters, "notices": notices + services.sandbox().gaps()})
