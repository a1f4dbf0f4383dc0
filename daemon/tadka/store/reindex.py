"""Replacing a damaged search index with an empty one, and filling that from the events."""

import logging
import math
import sqlite3
from contextlib import closing
from pathlib import Path

from tadka.store import files, rows, schema, search, space
from tadka.store.failures import is_damage

_OTHER_TABLES = ("sessions", "events", "artifacts", "holdings", "reindexing", "figures")

logger = logging.getLogger(__name__)


def is_enough(path: Path) -> bool:
    """Return whether all but the index is sound."""
    try:
        with closing(files.connect(path)) as db:
            checks = (db.execute(f"PRAGMA integrity_check({name})") for name in _OTHER_TABLES)
            return all(check.fetchall() == [("ok",)] for check in checks)
    except sqlite3.Error as error:
        if is_damage(error):
            return False
        raise


def start(path: Path) -> None:
    """Replace the index with an empty one. If this is cut short, the next write starts it again."""
    # SQLite can't drop a table whose pages it can't read, but it can be made to forget one.
    with closing(files.connect(path)) as db, db:
        db.execute("BEGIN IMMEDIATE")
        version = db.execute("PRAGMA schema_version").fetchone()[0]
        db.execute("PRAGMA writable_schema = ON")
        db.execute("DELETE FROM sqlite_master WHERE name = 'search' OR name GLOB 'search_*'")
        db.execute(f"PRAGMA schema_version = {version + 1}")
    with closing(files.connect(path)) as db, db:
        try:
            space.rewrite(db, path, math.inf)  # The forgotten pages still hold sessions' words.
        except sqlite3.Error as error:
            logger.warning("The pages of the damaged index stay in %s: %s", path, error)
        db.execute("BEGIN IMMEDIATE")
        db.execute(schema.CREATE_SEARCH.replace("TABLE", "TABLE IF NOT EXISTS"))
        db.execute("DELETE FROM reindexing")
        db.execute("INSERT INTO reindexing SELECT coalesce(max(key), 0) + 1 FROM events")


def is_under_way(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM reindexing").fetchone() is not None


def fill_some(db: sqlite3.Connection, limit: int) -> bool:
    """Index some of the events that the old index held, and return whether more are left."""
    found = db.execute(
        "SELECT events.key, json FROM events CROSS JOIN sessions ON sessions.key = session "
        "WHERE events.key < (SELECT below FROM reindexing) "
        "AND (seq <= last_seq OR status = 'adding') ORDER BY events.key DESC LIMIT ?",
        (limit,),
    ).fetchall()
    if not found:
        db.execute("DELETE FROM reindexing")
        return False
    for key, json in reversed(found):
        if (event := rows.readable(json)) and (text := search.to_index(search.searchable(event))):
            db.execute("REPLACE INTO search (rowid, text) VALUES (?, ?)", (key, text))
    db.execute("UPDATE reindexing SET below = ?", (found[-1][0],))
    return True
