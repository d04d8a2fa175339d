"""What a release stored opens whole. The files in format-N/ are never edited: a new format gets a new folder."""

import sqlite3
from contextlib import closing
from pathlib import Path

from engine.course import compose, excluded_by, load_lesson, setup_lines
from engine.course.progress import Entry, MemoryStore, ProgressFile
from engine.course.transfer import import_progress
from engine.workshop import HOST, Answer, Exercise, Plan, Room, Visitor

STORED = Path(__file__).parent / "format-1"
ENTRY = Entry(solved=True, passed=True, prediction=2, hints=1, draft="x = 'é'\n", other_drafts=("older = 1\n",))
PROGRESS = {"rnn-state": ENTRY, "/script": Entry(draft="import torch\n")}


def restore(name, folder):
    with closing(sqlite3.connect(folder / f"{name}.sqlite")) as database:
        database.executescript((STORED / f"{name}.sql").read_text("utf-8"))
    return folder


def test_progress(tmp_path):
    assert ProgressFile(restore("progress", tmp_path)).entries() == PROGRESS


def test_exported_progress():
    import_progress(store := MemoryStore(), (STORED / "progress.json").read_bytes())
    assert store.entries() == PROGRESS


def test_a_workshop(tmp_path):
    with Room(restore("workshop", tmp_path)) as room:
        assert (room.join_code, room.host_key) == ("AAAA-BBBB", "CCCC-DDDD")
        assert room.identify("the host's cookie") == HOST
        assert room.identify("the learner's cookie") == Visitor(1, "Learner Ü")
        assert room.plan == Plan((Exercise("rnn-state", hints=True),), whole_course=True)
        assert room.entries(1).entries() == {"rnn-state": ENTRY}
        assert room.answer(1) == Answer(1, 1, "rnn-state", 1001, "raises", "It raised.", "wrong = 1\n")
        assert [answer.source for answer in room.ungraded()] == ["waiting = 1\n"]
        assert room.accept(1, "rnn-state", "next = 1\n").id == 3


def test_a_lesson():
    lesson = load_lesson(STORED / "lesson")
    assert compose(lesson, lesson.solutions[0]) == (
        "sixth = 6\nfirst = 10\nif first:\n    before = 0\n    third = 3\nif True:\n    fourth = 4\n    fifth = 5\n"
    )
    assert compose(lesson, ["text"]).startswith("first = 11\n")
    assert compose(lesson, ["other"]).endswith("sixth = 6\nfirst = 1\n")
    assert (setup_lines(lesson), list(excluded_by(lesson, ["other"]))) == ([(1, 2)], ["text", "blocks"])
    assert (lesson.story, lesson.explanation, lesson.hints) == ("The story.", "The explanation.", ["Hint"])
    assert (lesson.kind, lesson.pattern, lesson.steps, lesson.order) == ("freed-graph", "carried", 3, 7)
    assert (lesson.prediction.answer, lesson.notes[0].verdict) == (2, "leaks")
