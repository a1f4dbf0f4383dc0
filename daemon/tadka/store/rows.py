"""Reading and writing a session's rows, inside a transaction that the caller holds."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from sqlite3 import Connection

from pydantic import ValidationError

from tadka.store import search
from tadka_protocol import events as e
from tadka_protocol.messages import Usage

LAST_SEQ = "(SELECT max(seq) FROM events WHERE session = sessions.key)"
_STATUS_AFTER: dict[type[e.Event], str] = {
    e.RunStarted: "running",
    e.Question: "waiting",
    e.Answered: "running",
    e.RunFinished: "idle",
}
_LISTED = ("cwd", "title", "model", "parent_session_id")


def key_of(db: Connection, session_id: str) -> int | None:
    found = db.execute("SELECT key FROM sessions WHERE id = ?", (session_id,)).fetchone()
    return found[0] if found else None


def family(db: Connection, session_id: str) -> list[str]:
    """Return a session's id, and those of its sub-agents' sessions at any depth."""
    ids = [session_id]
    for parent in ids:
        found = db.execute("SELECT id FROM sessions WHERE parent_session_id = ?", (parent,))
        ids += [child for (child,) in found.fetchall() if child != session_id]
    return ids


def texts(db: Connection, session_id: str, after: int = 0, before: int | None = None) -> list[str]:
    found = db.execute(
        "SELECT json FROM events JOIN sessions ON sessions.key = session "
        "WHERE id = ? AND seq > ? AND seq < ? ORDER BY seq",
        (session_id, after, min(before or sys.maxsize, sys.maxsize)),
    )
    return [json for (json,) in found.fetchall()]


def readable(json: str | bytes) -> e.Event | None:
    """Return the event, or None if it can't be read. Loading its session reports that."""
    try:
        return e.parse_event(json)
    except ValidationError:
        return None


def events_of_types(
    db: Connection, key: int, types: Iterable[type[e.Event]], after: int = 0
) -> list[e.Event]:
    """Return a session's readable events of some types. No other event is parsed."""
    starts = [_start_of(each) for each in types]
    is_wanted = " OR ".join("json GLOB ?" for _ in starts)
    sql = f"SELECT CAST(json AS BLOB) FROM events WHERE session = ? AND seq > ? AND ({is_wanted})"
    found = db.execute(f"{sql} ORDER BY seq", (key, after, *starts)).fetchall()
    return [event for (json,) in found if (event := readable(json.decode(errors="replace")))]


def last_run(db: Connection, key: int) -> e.RunStatus | None:
    """Return how a session's last run ended, of those that did more than compact."""
    found = db.execute(
        "SELECT json_extract(json, '$.status') FROM events "
        "WHERE session = ? AND json GLOB ? AND json_valid(json) "
        "AND json_extract(json, '$.isCompaction') IS NULL ORDER BY seq DESC LIMIT 1",
        (key, _start_of(e.RunFinished)),
    ).fetchone()
    return found[0] if found else None


def spent_after(db: Connection, key: int, after: int) -> Usage:
    """Add up the requests and the cost after an event. Python would be ten times as slow."""
    requests, priced, cost = db.execute(
        """SELECT count(*), count(cost), total(cost) FROM (
            SELECT json_extract(json, path || '.cost') AS cost FROM (
                SELECT json, iif(json GLOB :message, '$.message.usage', '$.usage') AS path
                FROM events WHERE session = :key AND seq > :after AND instr(json, '"usage":')
            ) WHERE json_valid(json) AND json_extract(json, path || '.requests')
        )""",
        {"key": key, "after": after, "message": _start_of(e.MessageAdded)},
    ).fetchone()
    return Usage(requests=requests, cost=cost if priced == requests else None)


def open_questions(db: Connection, key: int) -> list[e.Question]:
    """Return a session's open questions, the oldest first."""
    (after,) = db.execute("SELECT asked_after FROM sessions WHERE key = ?", (key,)).fetchone()
    asked: dict[str, e.Question] = {}
    for event in events_of_types(db, key, (e.Question, e.Answered, e.RunFinished), after):
        if isinstance(event, e.Question):
            asked[event.question_id] = event
        elif isinstance(event, e.Answered):
            asked.pop(event.question_id, None)
        else:
            asked.clear()
    return [*asked.values()]


def _start_of(kind: type[e.Event]) -> str:
    """Return a pattern for the stored events of a type. Tadka writes `type` first."""
    return f'{{"type":"{kind.model_fields["type"].default}"*'


def insert_session(db: Connection, session_id: str, status: str, created: float | None) -> int:
    sql = "INSERT INTO sessions (id, status, created, updated) VALUES (?, ?, ?, ?)"
    key = db.execute(sql, (session_id, status, created or time.time(), time.time())).lastrowid
    assert key is not None
    return key


def insert_events(db: Connection, key: int, events: Sequence[e.Event]) -> None:
    db.executemany(
        "INSERT INTO events (session, seq, json) VALUES (?, ?, ?)",
        [(key, event.seq, event.model_dump_json()) for event in events],
    )


def changes_listing(event: e.Event) -> bool:
    if type(event) is e.Configured:
        return any(getattr(event, name) is not None for name in (*_LISTED, "worktree"))
    return type(event) in _STATUS_AFTER


def index(db: Connection, key: int, events: Iterable[e.Event]) -> None:
    texts = ((search.to_index(search.searchable(event)), event.seq) for event in events)
    db.executemany(
        "INSERT INTO search (rowid, text) SELECT key, ? FROM events WHERE session = ? AND seq = ?",
        [(text, key, seq) for text, seq in texts if text],
    )


def catch_up(db: Connection, key: int, latest: Sequence[e.Event] = ()) -> None:
    """Update the index and the list for the events that were put off, and then for `latest`."""
    behind = db.execute(
        "SELECT json FROM events WHERE session = :key AND seq < :first "
        "AND seq > (SELECT last_seq FROM sessions WHERE key = :key) ORDER BY seq",
        {"key": key, "first": latest[0].seq if latest else sys.maxsize},
    )
    events = [event for (json,) in behind.fetchall() if (event := readable(json))]
    if events := [*events, *latest]:
        index(db, key, events)
        summarize(db, key, events)


def summarize(db: Connection, key: int, events: Sequence[e.Event]) -> None:
    """Bring the session's row in the list of sessions up to date."""
    row: dict[str, object] = {"updated": events[-1].time or time.time(), "last_seq": events[-1].seq}
    for event in events:
        if status := _STATUS_AFTER.get(type(event)):
            row["status"] = status
        if type(event) is e.RunStarted:
            row |= {"prompted": event.time, "asked_after": event.seq}
        elif type(event) is e.RunFinished and not event.is_compaction:
            row["outcome"] = event.status
        elif type(event) in (e.Merged, e.Discarded):
            row["outcome"] = event.type
        elif type(event) is e.Configured:
            if event.forked_from:
                row["prompted"] = None
            row |= {name: v for name in _LISTED if (v := getattr(event, name)) is not None}
            if event.cwd or event.worktree:
                row["worktree"] = event.worktree and event.worktree.model_dump_json()
    _update(db, key, row)
    if row.get("status") != "idle" and any(type(x) in (e.Question, e.Answered) for x in events):
        if asked := open_questions(db, key):  # An answer may leave other questions open.
            _update(db, key, {"status": "waiting", "asked_after": (asked[0].seq or 1) - 1})
        else:
            _update(db, key, {"asked_after": events[-1].seq})


def _update(db: Connection, key: int, row: Mapping[str, object]) -> None:
    columns = ", ".join(f"{name} = ?" for name in row)
    db.execute(f"UPDATE sessions SET {columns} WHERE key = ?", (*row.values(), key))


def remove_some(db: Connection, key: int, limit: int) -> bool:
    """Remove part of a session, and return whether any of it is left."""
    events = db.execute("SELECT key FROM events WHERE session = ? LIMIT ?", (key, limit)).fetchall()
    db.executemany("DELETE FROM search WHERE rowid = ?", events)
    db.executemany("DELETE FROM events WHERE key = ?", events)
    one = "SELECT rowid FROM artifacts WHERE session = ? LIMIT 1"
    if events or db.execute(f"DELETE FROM artifacts WHERE rowid IN ({one})", (key,)).rowcount:
        return True
    db.execute("DELETE FROM sessions WHERE key = ?", (key,))
    return False
