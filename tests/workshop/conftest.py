import pytest

from engine.course import load_course
from engine.workshop import Room


@pytest.fixture(scope="session")
def course():
    return load_course()


@pytest.fixture(scope="session")
def lesson(course):
    return course.get("backward-frees")


@pytest.fixture
def room(tmp_path):
    with Room(tmp_path / "room") as made:
        yield made
