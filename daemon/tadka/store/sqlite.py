"""The `Store` on SQLite: logs, artifacts, the list of sessions and its full-text index."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from tadka.kernel.errors import Busy, NotFound, StoreError
from tadka.kernel.seams import Artifact
from tadka.kernel.state import State
from tadka.store import locks, search
from tadka.store.database import Database
from tadka_protocol.address import home_folder
from tadka_protocol.events import (
    Answered,
    Configured,
    Event,
    Question,
    RunFinished,
    RunStarted,
    parse_event,
)
from tadka_protocol.methods import SessionInfo

_STATUS_AFTER: dict[type[Event], str] = {
    RunStarted: "running",
    Question: "waiting",
    Answered: "running",
    RunFinished: "idle",
}
_LISTED = ("cwd", "title", "model")


class SqliteStore:
    """Sessions in one file, which processes may share. By default it is the daemon's own."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = Path(path or Path(home_folder(), "sessions.db")).expanduser().resolve()
        self._database = Database(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def claim(self, session_id: str) -> AbstractContextManager[None]:
        return locks.claim(self.path.with_name(f"{self.path.name}-locks"), session_id)

    def append(
        self, session_id: str, events: Sequence[Event], artifacts: Mapping[str, Artifact]
    ) -> None:
        first, last = events[0], events[-1]
        row: dict[str, object] = {"updated": last.time or time.time(), "last_seq": last.seq}
        with self._database.writing() as db:
            found = db.execute("SELECT key, last_seq FROM sessions WHERE id = ?", (session_id,))
            key, last_seq = found.fetchone() or (None, 0)
            if first.seq != last_seq + 1:
                raise Busy(
                    f"The session {session_id} was changed or deleted by another process. "
                    "Load it again."
                )
            if key is None:
                key = db.execute(
                    "INSERT INTO sessions (id, created, updated) VALUES (?, ?, 0)",
                    (session_id, first.time or time.time()),
                ).lastrowid
            for event in events:
                stored = db.execute(
                    "INSERT INTO events (session, seq, json) VALUES (?, ?, ?)",
                    (key, event.seq, event.model_dump_json()),
                )
                if text := search.indexed(search.searchable(event)):
                    db.execute(
                        "INSERT INTO search (rowid, text) VALUES (?, ?)", (stored.lastrowid, text)
                    )
                if status := _STATUS_AFTER.get(type(event)):
                    row["status"] = status
                elif isinstance(event, Configured):
                    row |= {name: value for name in _LISTED if (value := getattr(event, name))}
            for artifact_id, artifact in artifacts.items():
                db.execute(
                    "INSERT OR IGNORE INTO artifacts VALUES (?, ?, ?, ?)",
                    (key, artifact_id, artifact.media_type, artifact.data),
                )
            columns = ", ".join(f"{name} = ?" for name in row)
            db.execute(f"UPDATE sessions SET {columns} WHERE key = ?", (*row.values(), key))

    def load(self, session_id: str) -> State:
        """A stored session's state."""
        if not (events := self.events(session_id)):
            raise NotFound(f"There is no session {session_id!r}. `tadka sessions` lists them.")
        return State.fold(session_id, events)

    def events(self, session_id: str, after: int = 0) -> list[Event]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT json FROM events JOIN sessions ON sessions.key = session "
                "WHERE id = ? AND seq > ? ORDER BY seq",
                (session_id, after),
            ).fetchall()
        try:
            return [parse_event(json) for (json,) in rows]
        except ValidationError as error:
            raise StoreError(
                f"The session {session_id} holds an event that this Tadka can't read "
                f"({error.errors()[0]['msg']}). Upgrade Tadka, or delete the session."
            ) from error

    def artifact(self, session_id: str, artifact_id: str) -> Artifact:
        if found := self.artifacts(session_id, artifact_id):
            return found[artifact_id]
        raise NotFound(f"This session has no artifact {artifact_id!r}. Use an id from its events.")

    def artifacts(self, session_id: str, only: str | None = None) -> dict[str, Artifact]:
        with self._database.reading() as db:
            rows = db.execute(
                "SELECT a.id, media_type, data FROM artifacts a JOIN sessions s ON s.key = session "
                "WHERE s.id = :session AND a.id = coalesce(:only, a.id)",
                {"session": session_id, "only": only},
            )
            return {name: Artifact(media_type, data) for name, media_type, data in rows}

    def sessions(
        self,
        *,
        session_id: str | None = None,
        cwd: str | None = None,
        status: str | None = None,
        query: str | None = None,
        before: tuple[float, str] | None = None,
        limit: int = -1,
    ) -> list[SessionInfo]:
        """Sessions, the most recently changed first; `before` is an `updated_at` and an id."""
        terms = {f"term{n}": search.term(word) for n, word in enumerate(search.words(query or ""))}
        wanted = {"id": session_id, "cwd": cwd, "status": status}
        where = [f"{name} = :{name}" for name, value in wanted.items() if value is not None]
        where += ["(updated, id) < (:updated, :before)"] if before else []
        hits = "SELECT session{} FROM search(:{}) JOIN events ON events.key = search.rowid"
        where += [f"key IN ({hits.format('', name)})" for name in list(terms)[1:]]
        source = "NULL FROM sessions"
        if terms:
            last_hits = hits.format(", max(events.key) AS hit", "term0") + " GROUP BY session"
            source = f"hit FROM sessions JOIN ({last_hits}) ON session = key"
        updated, before_id = before or (0, "")
        with self._database.reading() as db:
            rows = db.execute(
                f"SELECT id, cwd, title, model, status, created, updated, last_seq, {source} "
                f"WHERE {' AND '.join(where) or 1} ORDER BY updated DESC, id DESC LIMIT :limit",
                {**wanted, **terms, "updated": updated, "before": before_id, "limit": limit},
            ).fetchall()

            def snippet(hit: int) -> str:
                sql = "SELECT snippet(search, 0, '', '', '…', 16) FROM search(?) WHERE rowid = ?"
                return search.shown(db.execute(sql, (terms["term0"], hit)).fetchone()[0])

            return [
                SessionInfo(
                    session_id=name,
                    cwd=cwd,
                    title=title,
                    model=model,
                    status=status,
                    created_at=created,
                    updated_at=updated,
                    last_seq=last_seq,
                    snippet=hit and snippet(hit),
                )
                for name, cwd, title, model, status, created, updated, last_seq, hit in rows
            ]

    def delete(self, session_id: str) -> None:
        """Remove a session with its artifacts. The caller holds its claim."""
        with self._database.writing() as db:
            db.execute(
                "DELETE FROM search WHERE rowid IN (SELECT events.key FROM events "
                "JOIN sessions ON sessions.key = session WHERE id = ?)",
                (session_id,),
            )
            db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))

    def scrub(self) -> None:
        """Clear the index and the journal of what was deleted, in steps that let writes through."""
        pages, merging = -100, True  # A negative count starts a merge of the whole index.
        while merging:
            with self._database.writing() as db:
                before = db.total_changes
                db.execute("INSERT INTO search (search, rank) VALUES ('merge', ?)", (pages,))
                pages, merging = 100, db.total_changes - before > 1
            time.sleep(0.001)
        self._database.empty_journal()
