import sqlite3
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from engine.course.progress import Entry
from engine.errors import UserError
from engine.workshop import HOST, Brake, Exercise, Plan, Room, keys
from engine.workshop import room as limits


def join(room, name):
    return room.identify(room.join(name)).id


def test_everything_is_there_after_a_restart(tmp_path):
    plan = Plan((Exercise("b", hints=True), Exercise("a", solution=True)))
    entry = Entry(solved=True, prediction=2, hints=1, draft="x = 'é\0'", other_drafts=("y", "z"))
    with Room(tmp_path) as first:
        token = first.join("One")
        first.entries(1).change("a", lambda _: entry)
        first.replan(lambda _: plan)
        answer = first.accept(1, "a", "pass")
    with Room(tmp_path) as second:
        assert (second.join_code, second.host_key, second.plan) == (first.join_code, first.host_key, plan)
        assert (second.identify(token), second.identify(first.host_token)) == ((1, "One"), HOST)
        assert second.entries(1).entries() == {"a": entry}
        assert second.ungraded() == [answer]
    assert token.encode() not in (tmp_path / "workshop.sqlite").read_bytes()


def test_deleted_keys_are_made_anew(tmp_path):
    with Room(tmp_path) as first:
        token = first.join("One")
        first.database.read("DELETE FROM settings WHERE name IN ('join_code', 'host_key', 'host_token')")
    with Room(tmp_path) as second:
        assert not {first.join_code, first.host_key} & {second.join_code, second.host_key}
        assert (second.identify(first.host_token), second.identify(token)) == (None, (1, "One"))


def test_rooms_share_no_key(room, tmp_path):
    with Room(tmp_path / "other") as other:
        assert not {room.id, room.join_code, room.host_key} & {other.id, other.join_code, other.host_key}
        assert other.identify(room.host_token) is other.identify(room.join("One")) is None


def test_a_name_proves_nothing(room):
    room.entries(join(room, "One")).change("a", lambda entry: replace(entry, draft="mine"))
    assert room.entries(join(room, "one")).entries() == {}
    assert not room.identify(room.join("Host")).host
    assert [name for _, name in room.learners()] == ["One", "one (2)", "Host"]
    assert [room.identify(text) for text in ("", "One", "1", room.join_code, "\ud800")] == [None] * 5


@pytest.mark.parametrize(("typed", "kept"), [(" a \n\t b ", "a b"), ("\u202eab\0", "ab"), ("a\u200cb", "a\u200cb")])
def test_a_name_is_one_plain_line(room, typed, kept):
    assert room.identify(room.join(typed)).name == kept


@pytest.mark.parametrize(("typed", "cause"), [(" \u200b\u200d", "Type your name"), ("x" * 61, "at most 60")])
def test_a_bad_name_is_refused(room, typed, cause):
    with pytest.raises(UserError, match=cause):
        room.join(typed)
    assert room.learners() == []


def test_one_visitor_cannot_grow_the_room_without_end(room, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEARNERS", 1)
    monkeypatch.setattr(limits, "MAX_ATTEMPTS", 1)
    learner = join(room, "One")
    with pytest.raises(UserError, match="is full"):
        room.join("Two")
    with pytest.raises(UserError, match="at most 100,000 characters"):
        room.accept(learner, "a", "#" * 100_001)
    room.accept(learner, "a", "pass")
    with pytest.raises(UserError, match="limit of 1 attempts"):
        room.accept(learner, "a", "pass")


def test_a_removed_learner_is_gone_with_their_work(room):
    token = room.join("One")
    answer = room.accept(1, "a", "pass")
    room.remove(1)
    room.grade(answer, "correct", "", "")
    assert room.identify(token) is room.answer(answer.id) is None
    with pytest.raises(UserError, match="no longer in this workshop"):
        room.accept(1, "a", "pass")
    assert join(room, "Two") == 2


def test_no_change_is_lost_between_threads(room):
    entries = room.entries(join(room, "One"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: entries.change("a", lambda entry: replace(entry, hints=entry.hints + 1)), range(200)))
    assert entries.entries()["a"].hints == 200


def test_a_full_disk_is_named_and_acknowledges_nothing(room):
    learner = join(room, "One")
    room.database.read("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk.
    with pytest.raises(UserError, match="disk is full, so this was not saved"):
        room.accept(learner, "a", "#" * 50_000)
    assert "disk is full" in room.database.problem
    assert room.ungraded() == []
    room.database.read("PRAGMA max_page_count = 10000")
    assert [room.accept(learner, "a", "#" * 50_000)] == room.ungraded()
    assert room.database.problem is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes.")
def test_only_the_host_can_read_the_files(room):
    folder = room.database.path.parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}
    assert "workshop.sqlite-wal" in modes
    assert set(modes.values()) == {0o600}


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("PRAGMA user_version = 2", "newer gradclinic"), ("CREATE TABLE t (x)", "not a workshop's"), (None, "not a data")],
)
def test_a_database_that_is_not_ours_is_left_as_it_is(tmp_path, statement, cause):
    path = tmp_path / "workshop.sqlite"
    if statement:
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    else:
        path.write_text("Some notes.\n" * 100)
    before = path.read_bytes()
    with pytest.raises(UserError, match=cause):
        Room(tmp_path)
    assert path.read_bytes() == before


def test_a_folder_serves_one_workshop_at_a_time(room):
    with pytest.raises(UserError, match="Another workshop is running"):
        Room(room.database.path.parent)


def test_keys_forgive_case_and_spacing_only():
    assert keys.matches(" abcd 2345 ", "ABCD-2345")
    assert not any(keys.matches(typed, "ABCD-2345") for typed in ("", "-", "ABCD", "ABCD-23456", "ÄBCD-2345"))


def test_wrong_guesses_slow_every_answer_and_lock_nobody_out():
    now = 0
    brake = Brake(lambda: now)
    assert brake.delay(right=True) == 0
    delays = [brake.delay(right=False) for _ in range(100)]
    assert delays == sorted(delays)
    assert (delays[0], delays[-1], brake.delay(right=True)) == (0.25, 3, 3)
    now = 61
    assert brake.delay(right=True) == 0
