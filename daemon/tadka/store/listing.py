"""The queries that list and search sessions."""

import json
from collections.abc import Mapping, Sequence
from sqlite3 import Connection
from typing import NamedTuple

from tadka.store import rows, search
from tadka.store.rows import LAST_SEQ
from tadka_protocol.events import Question, Worktree
from tadka_protocol.methods import SessionInfo

_COLUMNS = {
    "id": "session_id",
    **{name: name for name in ("cwd", "title", "model", "status")},
    LAST_SEQ: "last_seq",
    "nullif(parent_session_id, '')": "parent_session_id",
    **{name: f"{name}_at" for name in ("created", "updated", "prompted")},
}
_ORIGIN = "json_extract(worktree, '$.origin')"
_FOLDERS = "(SELECT value FROM json_each(:folders))"
# SQLite uses the indexes `open_runs` and `unfinished` only for these very conditions.
_IS_OPEN = "status IN ('running', 'waiting')"
_IS_UNFINISHED = (
    "(outcome IN ('failed', 'limit', 'interrupted') "
    "OR (worktree NOT NULL AND outcome NOT IN ('merged', 'discarded')))"
)
_IS_UNDER_A_FOLDER = (
    "(:folders IS NULL OR EXISTS (SELECT 1 FROM json_each(:folders) "
    f"WHERE instr(coalesce({_ORIGIN}, cwd) || '/', rtrim(value, '/') || '/') = 1))"
)


class Ended(NamedTuple):
    """Which sessions to list of those whose last run has ended."""

    since: float
    limit: int
    only_unfinished: bool
    """Whether to list only those that stopped short, or have a worktree that was not merged."""
    under: Sequence[str] | None
    """The folders, of which one must hold the place where a session was started."""


def select(
    db: Connection,
    wanted: Mapping[str, str | None],
    folders: Sequence[str] | None,
    words: Sequence[str],
    before: tuple[float, str] | None,
    limit: int,
) -> list[SessionInfo]:
    """Return the sessions that have the wanted value in each column, and hold all the words.

    Args:
        folders: A session must work in one of these, or in a worktree that was made from one.
    """
    terms = {f"term{n}": search.term(word) for n, word in enumerate(words)}
    where = [f"{name} = :{name}" for name, value in wanted.items() if value is not None]
    where += ["status NOT IN ('adding', 'deleted')"]
    if folders is not None:
        where += [f"(cwd IN {_FOLDERS} OR {_ORIGIN} IN {_FOLDERS})"]
    if before:
        where += ["(updated, id) < (:updated, :before)"]
    # A session must hold every term. Its snippet comes from its last hit for the first term.
    hits = "SELECT session{} FROM search(:{}) JOIN events ON events.key = search.rowid"
    where += [f"key IN ({hits.format('', name)})" for name in list(terms)[1:]]
    source = "NULL FROM sessions"
    if terms:
        last_hits = hits.format(", max(events.key) AS hit", "term0") + " GROUP BY session"
        source = f"hit FROM sessions JOIN ({last_hits}) ON session = key"
    updated, before_id = before or (0, "")
    page = {"folders": json.dumps(folders), "updated": updated, "before": before_id, "limit": limit}
    return _sessions(db, source, where, {**wanted, **terms, **page})


def with_open_run(db: Connection) -> list[SessionInfo]:
    """Return the root sessions that run or wait."""
    source = "NULL FROM sessions INDEXED BY open_runs"
    return _sessions(db, source, [_IS_OPEN, "parent_session_id = ''"], {"limit": -1})


def ended(db: Connection, wanted: Ended) -> list[SessionInfo]:
    """Return root sessions that were prompted, and have no open run."""
    where = ["parent_session_id = ''", "updated > :since", "status = 'idle'", "prompted NOT NULL"]
    source = "NULL FROM sessions"
    if wanted.only_unfinished:
        source, where = f"{source} INDEXED BY unfinished", [*where, _IS_UNFINISHED]
    folders = None if wanted.under is None else json.dumps(wanted.under)
    values = {"since": wanted.since, "limit": wanted.limit, "folders": folders}
    return _sessions(db, source, [*where, _IS_UNDER_A_FOLDER], values)


def open_questions(db: Connection, session_ids: Sequence[str]) -> dict[str, list[Question]]:
    """Return each session's open questions, the oldest first."""
    keys = ((session_id, rows.key_of(db, session_id)) for session_id in session_ids)
    return {session_id: rows.open_questions(db, key) if key else [] for session_id, key in keys}


def _sessions(
    db: Connection, source: str, where: list[str], values: Mapping[str, object]
) -> list[SessionInfo]:
    """Run a query whose `source` begins with the hit of a search. The latest session is first."""
    found = db.execute(
        f"SELECT {', '.join(_COLUMNS)}, key, worktree, {source} "
        f"WHERE {' AND '.join(where)} ORDER BY updated DESC, id DESC LIMIT :limit",
        values,
    )
    listed = []
    for *row, key, worktree, hit in found.fetchall():
        listed.append(info := SessionInfo(**dict(zip(_COLUMNS.values(), row, strict=True))))
        if info.status == "idle" and info.prompted_at:
            info.last_run = rows.last_run(db, key)
        if worktree:
            info.worktree = Worktree.model_validate_json(worktree)
        if hit:
            sql = "SELECT snippet(search, 0, '', '', '…', 16) FROM search(?) WHERE rowid = ?"
            snippet = db.execute(sql, (values["term0"], hit)).fetchone()
            info.snippet = search.from_index(snippet[0] or "") if snippet else ""
    return listed
