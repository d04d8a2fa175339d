import pytest

from engine.course import load_course
from engine.course.starter import start_lesson
from engine.grading import Examiner
from engine.sandbox import Limits, Sandbox


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """No test reads or writes the user's progress and recordings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADCLINIC_DATA", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(scope="session")
def sandbox():
    """One warm sandbox for all tests, with time limits that a busy machine does not reach."""
    with Sandbox(limits=Limits(short_seconds=120, long_seconds=400)) as shared:
        yield shared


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
