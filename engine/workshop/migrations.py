"""The database's formats. A new database goes through every step, and an older one through those that it lacks."""

from sqlite3 import Connection

from . import keys
from .names import numbered

_LEARNER = "learner INTEGER NOT NULL REFERENCES learners ON DELETE CASCADE"


def _to_1(connection: Connection) -> None:
    for statement in (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE learners (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, token_sha256 BLOB UNIQUE,"
        " joined REAL NOT NULL)",
        f"CREATE TABLE entries ({_LEARNER}, lesson TEXT NOT NULL, solved INTEGER NOT NULL, passed INTEGER NOT NULL,"
        " prediction INTEGER, hints INTEGER NOT NULL, draft TEXT, other_drafts TEXT NOT NULL,"
        " PRIMARY KEY (learner, lesson))",
        f"CREATE TABLE attempts (id INTEGER PRIMARY KEY AUTOINCREMENT, {_LEARNER}, lesson TEXT NOT NULL,"
        " submitted REAL NOT NULL, outcome TEXT, reason TEXT NOT NULL DEFAULT '', edit TEXT NOT NULL DEFAULT '',"
        " source TEXT NOT NULL)",
        "CREATE INDEX attempts_by_learner ON attempts (learner, lesson, outcome, submitted)",
    ):
        connection.execute(statement)


def _to_2(connection: Connection) -> None:
    """Each browser gets a token of its own, each learner a resume code, and the host's records leave `entries`."""
    execute = connection.execute
    for statement in (
        f"CREATE TABLE browsers (token_sha256 BLOB PRIMARY KEY, {_LEARNER})",
        "INSERT INTO browsers SELECT token_sha256, id FROM learners WHERE token_sha256 IS NOT NULL",
        "CREATE TABLE polls (lesson TEXT PRIMARY KEY, answer INTEGER, closed INTEGER NOT NULL DEFAULT 0)",
        f"CREATE TABLE host_records ({_LEARNER}, lesson TEXT NOT NULL, vote INTEGER,"
        " hints INTEGER NOT NULL DEFAULT 0, saw_solution INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (learner, lesson))",
        "INSERT INTO host_records SELECT learner, lesson, nullif(prediction, 0), hints, solved FROM entries",
        # SQLite cannot drop a unique column, so the table is made again.
        "CREATE TABLE new_learners (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL,"
        " shown_name TEXT NOT NULL, resume_code TEXT UNIQUE, joined REAL NOT NULL)",
        "INSERT INTO sqlite_sequence SELECT 'new_learners', seq FROM sqlite_sequence WHERE name = 'learners'",
    ):
        execute(statement)
    shown: list[str] = []
    for id, name, joined in execute("SELECT id, name, joined FROM learners WHERE id != 0 ORDER BY id").fetchall():
        shown.append(numbered(name, shown))
        code = keys.new_key(keys.RESUME_GROUPS)
        execute("INSERT INTO new_learners VALUES (?, ?, ?, ?, ?)", (id, name, shown[-1], code, joined))
    execute("INSERT INTO new_learners SELECT id, name, name, NULL, joined FROM learners WHERE id = 0")
    execute("DROP TABLE learners")
    execute("ALTER TABLE new_learners RENAME TO learners")
    for (token,) in execute("SELECT value FROM settings WHERE name = 'host_token'").fetchall():
        execute("INSERT INTO browsers VALUES (?, 0)", (keys.digest(token),))
    execute("DELETE FROM settings WHERE name = 'host_token'")


def _to_3(connection: Connection) -> None:
    """A poll keeps its choices, so that votes can follow an edit. They are filled in when its lesson is next loaded."""
    connection.execute("ALTER TABLE polls ADD COLUMN choices TEXT")
    connection.execute(
        f"CREATE TABLE set_aside ({_LEARNER}, lesson TEXT NOT NULL, field TEXT NOT NULL, choice TEXT NOT NULL,"
        " PRIMARY KEY (learner, lesson, field))"
    )


STEPS = (_to_1, _to_2, _to_3)
FORMAT = len(STEPS)
