import pytest

from engine.course import Examiner, load_course
from engine.course.starter import start_lesson


@pytest.fixture(scope="session")
def course():
    return load_course()


@pytest.fixture(scope="session")
def examiner(sandbox):
    return Examiner(sandbox)


@pytest.fixture
def folder(tmp_path):
    """A new lesson, as `author new` writes it."""
    start_lesson(tmp_path / "stars")
    return tmp_path / "stars"


@pytest.fixture
def rewrite(folder):
    def rewrite(file, old, new):
        text = (folder / file).read_text(encoding="utf-8")
        assert old in text
        (folder / file).write_text(text.replace(old, new, 1), encoding="utf-8")

    return rewrite
