"""The room: its keys, its plan, its learners and their answers."""

import hmac
import secrets
import time
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec

from ..errors import UserError
from ..records import Verdict
from . import keys
from .database import Database
from .entries import Entries
from .plan import Plan

MAX_NAME = 60
MAX_LEARNERS = 2000
MAX_ANSWER = 100_000  # Characters.
MAX_ATTEMPTS = 500  # By one learner at one lesson.
JOINERS = "\u200c\u200d"  # Invisible, but some scripts and emoji need them.

Outcome = Verdict | Literal["no-verdict", "stopped"]


class Visitor(NamedTuple):
    id: int
    name: str

    @property
    def host(self) -> bool:
        return self.id == 0


HOST = Visitor(0, "Host")


class Answer(NamedTuple):
    """An attempt, as it is kept."""

    id: int
    learner: int
    lesson: str
    submitted: float
    outcome: Outcome | None  # None until it is graded.
    reason: str
    source: str


_ANSWERS = f"SELECT {', '.join(Answer._fields)} FROM attempts"


class Room:
    """Made in the folder if it is not there yet. Any thread may call any method."""

    def __init__(self, folder: Path) -> None:
        self.database = Database(folder)
        fresh = {
            "id": secrets.token_hex(4),
            "join_code": keys.new_key(keys.JOIN_GROUPS),
            "host_key": keys.new_key(keys.HOST_GROUPS),
            "host_token": secrets.token_urlsafe(32),
            "plan": msgspec.json.encode(Plan()).decode(),
        }
        try:
            with self.database.writing() as connection:
                connection.executemany("INSERT OR IGNORE INTO settings VALUES (?, ?)", fresh.items())
                connection.execute("INSERT OR IGNORE INTO learners VALUES (?, ?, NULL, ?)", (*HOST, time.time()))
        except UserError:
            self.close()
            raise
        settings: dict[str, str] = dict(self.database.read("SELECT name, value FROM settings"))
        self.id = settings["id"]
        self.join_code = settings["join_code"]
        self.host_key = settings["host_key"]
        self.host_token = settings["host_token"]  # What the host's browser keeps in place of the key.
        self.plan = msgspec.json.decode(settings["plan"], type=Plan)
        self.edition = 0  # Counts the changes that learners' pages must follow.
        learners = self.database.read("SELECT token_sha256, id, name FROM learners WHERE id != ?", HOST.id)
        self._learners = {token: Visitor(id, name) for token, id, name in learners}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def join(self, name: str) -> str:
        """A new learner's token. Names need not differ, and prove nothing."""
        name, token = tidy_name(name), secrets.token_urlsafe(32)
        with self.database.writing() as connection:
            if len(self._learners) >= MAX_LEARNERS:
                raise UserError(f"This workshop is full: it has {MAX_LEARNERS:,} learners.")
            values = (name, keys.digest(token), time.time())
            id = connection.execute("INSERT INTO learners VALUES (NULL, ?, ?, ?)", values).lastrowid
        assert id
        self._learners[keys.digest(token)] = Visitor(id, name)
        return token

    def identify(self, token: str) -> Visitor | None:
        digest = keys.digest(token)  # The time of a look-up by digest says nothing about any token.
        return HOST if hmac.compare_digest(digest, keys.digest(self.host_token)) else self._learners.get(digest)

    def learners(self) -> list[Visitor]:
        """In the order in which they joined. A name that is taken gets a number."""
        taken: set[str] = set()
        found = []
        for id, name in sorted(self._learners.copy().values()):
            shown, number = name, 1
            while shown.casefold() in taken:
                number += 1
                shown = f"{name} ({number})"
            taken.add(shown.casefold())
            found.append(Visitor(id, shown))
        return found

    def remove(self, learner: int) -> None:
        """With all of their work."""
        with self.database.writing() as connection:
            connection.execute("DELETE FROM learners WHERE id = ? AND id != ?", (learner, HOST.id))
        for token, visitor in self._learners.copy().items():
            if visitor.id == learner:
                self._learners.pop(token, None)
        self.edition += 1

    def replan(self, change: Callable[[Plan], Plan]) -> None:
        with self.database.writing() as connection:
            (text,) = connection.execute("SELECT value FROM settings WHERE name = 'plan'").fetchone()
            plan = change(msgspec.json.decode(text, type=Plan))
            connection.execute("REPLACE INTO settings VALUES ('plan', ?)", (msgspec.json.encode(plan).decode(),))
        self.plan = plan
        self.edition += 1

    def entries(self, learner: int) -> Entries:
        return Entries(self.database, learner)

    def accept(self, learner: int, lesson: str, source: str) -> Answer:
        """Once this returns, the answer is on disk."""
        if len(source) > MAX_ANSWER:
            raise UserError(f"An answer can have at most {MAX_ANSWER:,} characters. This one has {len(source):,}.")
        now = time.time()
        with self.database.writing() as connection:
            counting = "SELECT count(*) FROM attempts WHERE learner = ? AND lesson = ?"
            if connection.execute(counting, (learner, lesson)).fetchone()[0] >= MAX_ATTEMPTS:
                raise UserError(f"You have reached the limit of {MAX_ATTEMPTS} attempts at this exercise.")
            inserting = "INSERT INTO attempts (learner, lesson, submitted, source) VALUES (?, ?, ?, ?)"
            id = connection.execute(inserting, (learner, lesson, now, source)).lastrowid
        assert id
        return Answer(id, learner, lesson, now, None, "", source)

    def grade(self, answer: Answer, outcome: Outcome, reason: str, edit: str) -> None:
        with self.database.writing() as connection:
            grading = "UPDATE attempts SET outcome = ?, reason = ?, edit = ? WHERE id = ?"
            if connection.execute(grading, (outcome, reason, edit, answer.id)).rowcount and outcome == "correct":
                connection.execute(
                    "INSERT INTO entries VALUES (?, ?, 0, 1, NULL, 0, NULL, '[]')"
                    " ON CONFLICT (learner, lesson) DO UPDATE SET passed = 1",
                    (answer.learner, answer.lesson),
                )

    def answer(self, id: int) -> Answer | None:
        return next(iter(self._answers("WHERE id = ?", id)), None)

    def last_answer(self, learner: int, lesson: str) -> Answer | None:
        latest = "SELECT max(id) FROM attempts WHERE learner = ? AND lesson = ?"
        return next(iter(self._answers(f"WHERE id = ({latest})", learner, lesson)), None)

    def history(self, learner: int, lesson: str) -> list[tuple[int, Outcome | None]]:
        query = "SELECT id, outcome FROM attempts WHERE learner = ? AND lesson = ? ORDER BY id"
        return self.database.read(query, learner, lesson)

    def ungraded(self) -> list[Answer]:
        return self._answers("WHERE outcome IS NULL ORDER BY id")

    def _answers(self, clause: str, *values: object) -> list[Answer]:
        return [Answer(*row) for row in self.database.read(f"{_ANSWERS} {clause}", *values)]


def tidy_name(typed: str) -> str:
    """One line, with no character that could reorder or hide the text around it."""
    spaced = " ".join(unicodedata.normalize("NFC", typed).split())
    kept = (each for each in spaced if each in JOINERS or unicodedata.category(each) not in ("Cc", "Cf", "Cs"))
    name = "".join(kept).strip(f" {JOINERS}")
    if not name:
        raise UserError("Type your name, so that the host can find your work.")
    if len(name) > MAX_NAME:
        raise UserError(f"A name can have at most {MAX_NAME} characters.")
    return name
