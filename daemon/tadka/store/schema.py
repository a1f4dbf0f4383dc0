"""The store's tables, and the steps that bring an earlier format up to date."""

from pathlib import Path
from sqlite3 import Connection

from tadka.kernel.errors import StoreError

CREATE_SEARCH = (
    "CREATE VIRTUAL TABLE search USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2')"
)

# `events` is the truth. `sessions` and `search` are derived from the events up to `last_seq`,
# which lags behind the log only while the status is `running`.
# A session with the status `adding` or `deleted` is hidden, under an id that nobody can name.
_FORMAT_1 = (
    """CREATE TABLE sessions (
        key INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        cwd TEXT NOT NULL DEFAULT '',
        title TEXT NOT NULL DEFAULT '',
        model TEXT NOT NULL DEFAULT '',
        parent_session_id TEXT NOT NULL DEFAULT '',
        status TEXT NOT NULL DEFAULT 'idle',
        created REAL NOT NULL,
        updated REAL NOT NULL,
        prompted REAL,
        last_seq INTEGER NOT NULL DEFAULT 0
    )""",
    "CREATE INDEX sessions_by_time ON sessions (parent_session_id, updated, id)",
    "CREATE INDEX sessions_by_folder ON sessions (cwd, parent_session_id, updated, id)",
    """CREATE TABLE events (
        key INTEGER PRIMARY KEY,
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        json TEXT NOT NULL,
        UNIQUE (session, seq)
    )""",
    """CREATE TABLE artifacts (
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL,
        media_type TEXT NOT NULL,
        data BLOB NOT NULL,
        UNIQUE (session, id)
    )""",
    CREATE_SEARCH,
)

# Sessions share artifacts. `holdings` lists those of each session, the oldest first. The content
# is in `artifacts` once, under one of the sessions that hold it: its `owner`.
#
# This step only adds, and moves no content, so it needs next to no time or room. Triggers keep the
# two tables in step, so that a process of format 1 that still has the file open does no harm.
_FORMAT_2 = (
    """CREATE TABLE holdings (
        key INTEGER PRIMARY KEY,
        session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL,
        owner INTEGER NOT NULL,
        size INTEGER NOT NULL,
        keep_longest INTEGER NOT NULL DEFAULT 0,
        UNIQUE (session, id)
    )""",
    "CREATE INDEX holdings_by_owner ON holdings (owner, id, session)",
    "CREATE INDEX artifacts_by_id ON artifacts (id)",
    """INSERT INTO holdings (session, id, owner, size)
        SELECT session, id, session, length(data) FROM artifacts ORDER BY rowid""",
    """CREATE TRIGGER an_owner_holds_its_artifact AFTER INSERT ON artifacts
    WHEN NOT EXISTS (SELECT 1 FROM holdings WHERE session = new.session AND id = new.id)
    BEGIN
        INSERT INTO holdings (session, id, owner, size)
            VALUES (new.session, new.id, new.session, length(new.data));
    END""",
    """CREATE TRIGGER the_latest_holder_inherits AFTER DELETE ON artifacts
    BEGIN
        DELETE FROM holdings WHERE session = old.session AND id = old.id;
        REPLACE INTO artifacts SELECT session, old.id, old.media_type, old.data FROM holdings
            WHERE owner = old.session AND id = old.id ORDER BY session DESC LIMIT 1;
        UPDATE holdings SET owner =
            (SELECT max(session) FROM holdings WHERE owner = old.session AND id = old.id)
            WHERE owner = old.session AND id = old.id;
    END""",
    # This has a row while `search` is being rebuilt. Events with a key below it are still to do.
    "CREATE TABLE reindexing (below INTEGER NOT NULL)",
)

# What the inbox and the board need, so that they read no whole log. The step itself reads one event
# of each session of the last week. A process of format 2 that still has the file open leaves these
# columns behind. Reading is slower for that, and only `outcome` can be out of date.
_FORMAT_3 = (
    "ALTER TABLE sessions ADD COLUMN worktree TEXT",
    # No question up to this event is open.
    "ALTER TABLE sessions ADD COLUMN asked_after INTEGER NOT NULL DEFAULT 0",
    # The last run's status, or `merged` or `discarded`. It only decides who stays on the board.
    "ALTER TABLE sessions ADD COLUMN outcome TEXT",
    """UPDATE sessions SET outcome = (
        SELECT json_extract(json, '$.status') FROM events
        WHERE session = sessions.key AND json GLOB '{"type":"runFinished"*' AND json_valid(json)
        ORDER BY seq DESC LIMIT 1
    ) WHERE status = 'idle' AND parent_session_id = '' AND prompted NOT NULL
        AND updated > strftime('%s', 'now', '-7 days') + 0""",
    "CREATE INDEX open_runs ON sessions (updated, id) WHERE status IN ('running', 'waiting')",
    """CREATE INDEX unfinished ON sessions (updated, id)
        WHERE outcome IN ('failed', 'limit', 'interrupted')
        OR (worktree NOT NULL AND outcome NOT IN ('merged', 'discarded'))""",
    # What the daemon has worked out for the board. A row may be missing or behind its session.
    """CREATE TABLE figures (
        session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
        json TEXT NOT NULL
    )""",
)

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT = len(_STEPS)


def format_of(db: Connection) -> int:
    """Return the file's format, which is 0 if it is empty."""
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    return found


def known_format(db: Connection, path: Path) -> int:
    """Return the file's format, or refuse one that is too new."""
    if (found := format_of(db)) > FORMAT:
        raise StoreError(
            f"{path} has format {found}, and this Tadka reads up to {FORMAT}. It was left "
            "untouched. Upgrade Tadka, or set TADKA_HOME to another folder."
        )
    return found


def upgrade(db: Connection) -> None:
    """Bring the file up to date in one transaction, so that a crash leaves it as it was."""
    if format_of(db) == FORMAT:
        return
    with db:
        db.execute("BEGIN IMMEDIATE")
        found = format_of(db)  # Another process may have got here first.
        for number, step in enumerate(_STEPS[found:], found + 1):
            for statement in step:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {number}")
