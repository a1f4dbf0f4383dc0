"""Finds the hunks that wait in an editor's file, whichever client started their session."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tadka.kernel.errors import TadkaError
from tadka.server.review import listing
from tadka.server.review.steps import to_undo
from tadka.server.rpc.connection import Connection
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.live import LiveSession
from tadka_protocol.events import Changed, Reviewed
from tadka_protocol.methods import SessionInfo
from tadka_protocol.review import FileHunks

MAX_SESSIONS, MAX_AGE = 5, 24 * 3600
"""Nobody may ever review a session, so only the latest few count, and only for so many seconds."""


@dataclass
class FileReview:
    """What there is to review in one file."""

    session_id: str = ""
    """The latest session that has hunks in the file."""
    file: FileHunks | None = None
    last_step: Reviewed | None = None
    """The latest keep or revert in the file, if it can still be taken back."""


class HunkFinder:
    def __init__(self, hub: Hub, client: Connection, own_sessions: set[str]) -> None:
        self._hub, self._client, self._own_sessions = hub, client, own_sessions
        self._changed: dict[str, tuple[int, set[Path]]] = {}
        """The files that each session had changed at an event. It spares loading the others."""

    async def in_file(self, path: Path) -> FileReview:
        found, steps = FileReview(), []
        for info in await self._sessions_around(path):
            seen_at, changed = self._changed.get(info.session_id, (0, set()))
            if seen_at == info.last_seq and path not in changed:
                continue
            with suppress(TadkaError):  # Another process has it, or it was just deleted.
                async with self._hub.use(info.session_id) as live:
                    if path not in self._changed_by(live):
                        continue
                    name = live.checkpoints.name_of(path)
                    undoable = to_undo(live.state.history)
                    if undoable and any(each.path == name for each in undoable[0].files):
                        steps.append(undoable[0])
                    if not found.file:
                        waiting = await listing.changes(live.checkpoints, self._client.env, [name])
                        found.file = next((f for f in waiting.files if f.path == name), None)
                        found.session_id = info.session_id
        found.last_step = max(steps, key=lambda step: step.time or 0, default=None)
        return found

    async def _sessions_around(self, path: Path) -> list[SessionInfo]:
        """List the recent sessions whose folder holds a file, the latest first."""
        hub, folders = self._hub, [str(folder) for folder in path.parents]
        stored = []
        with suppress(TadkaError):  # Whatever else uses a broken store says so.
            stored = await asyncio.to_thread(hub.store.sessions, folders=folders, limit=100)
        loaded = [live.info() for live in hub.open.values() if live.state.history]
        every = {info.session_id: info for info in (*stored, *loaded)}
        recent = [
            info
            for info in every.values()
            if info.cwd in folders and info.prompted_at and not info.parent_session_id
            if info.session_id in self._own_sessions or time.time() - info.updated_at < MAX_AGE
        ]
        return sorted(recent, key=lambda info: -(info.prompted_at or 0))[:MAX_SESSIONS]

    def _changed_by(self, live: LiveSession) -> set[Path]:
        state = live.state
        seen_at, paths = self._changed.get(state.session_id, (0, set()))
        for event in state.history[seen_at:]:
            if isinstance(event, Changed):
                paths.update(live.checkpoints.path_of(change.path) for change in event.changes)
        self._changed[state.session_id] = state.last_seq, paths
        return paths
