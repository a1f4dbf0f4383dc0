"""Listing, exporting and importing sessions, which methods and slash commands both do."""

import asyncio
import os
import sys
from pathlib import Path

from tadka.kernel.errors import UsageError
from tadka.kernel.session import Env
from tadka.server.changes.denials import denied_copies
from tadka.server.sessions.details import details_of
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.paths import absolute_path, existing_folder
from tadka.server.sessions.projects import Place, place_of_start, project_folders, started_in
from tadka.store import export, markdown, search
from tadka.workspace.project import place_in_project
from tadka.workspace.worktrees.record import worktree_at
from tadka_protocol import methods as m
from tadka_protocol.events import Config, Event

PAGE_BYTES = 4_000_000


async def list_sessions(hub: Hub, params: m.ListParams) -> m.Sessions:
    """Return a page of the stored and the unrecorded sessions, the latest first."""
    place = await place_of(hub, params)
    before = _parse_cursor(params.cursor) if params.cursor else None
    stored = await asyncio.to_thread(
        lambda: hub.store.sessions(
            parent_session_id=params.parent_session_id,
            folders=place.folders() if place else None,
            query=params.query,
            before=before,
            limit=params.limit + 1,
        )
    )
    words = search.words((params.query or "").casefold())
    for live in hub.open.values():
        if live.recorded or params.parent_session_id:
            continue
        info = live.info()
        if place and not place.has(info, place_of_start(info)):
            continue
        text = "\n".join(map(search.searchable, live.state.history if words else ())).casefold()
        if all(word in text for word in words) and (before is None or _sort_key(info) < before):
            stored.append(info)
    page = sorted(stored, key=_sort_key, reverse=True)[: params.limit]
    cursor = "{!r}/{}".format(*_sort_key(page[-1])) if len(stored) > params.limit else None
    await hub.recover(page)
    for info in page:
        # An open session knows better: it may have changed while the store was read.
        if (current := hub.open.get(info.session_id)) is not None:
            info.status, info.last_run = current.session.status, current.info().last_run
    return m.Sessions(sessions=page, next_cursor=cursor)


async def place_of(hub: Hub, params: m.ListParams) -> Place | None:
    """Return the folder whose sessions to list, if one is named."""
    if not params.cwd:
        return None
    folder = await _folder(hub, params.cwd)
    return Place(folder, await asyncio.to_thread(place_in_project, folder), params.started_here)


async def named_project(hub: Hub, cwd: str | None) -> list[Path] | None:
    """Return the top folders of the project whose sessions to show, if a folder is named."""
    return await asyncio.to_thread(project_folders, await _folder(hub, cwd)) if cwd else None


async def _folder(hub: Hub, cwd: str) -> Path:
    """Resolve a folder. A removed worktree's stands for the folder that it was made from."""
    folder = absolute_path(cwd, "cwd")
    if not os.path.isdir(folder):  # noqa: ASYNC240
        for info in await asyncio.to_thread(hub.store.sessions, cwd=str(folder), limit=1):
            return Path(started_in(info))
    return folder


def _sort_key(info: m.SessionInfo) -> tuple[float, str]:
    return info.updated_at, info.session_id


def _parse_cursor(cursor: str) -> tuple[float, str]:
    updated, _, session_id = cursor.partition("/")
    try:
        return float(updated), session_id
    except ValueError:
        raise UsageError("`cursor` must be the `nextCursor` of an earlier page.") from None


async def history_page(hub: Hub, params: m.HistoryParams) -> m.History:
    """Return the events before a cursor, as many as fit a page."""
    session_id, end = params.session_id, min(params.before or sys.maxsize, sys.maxsize) - 1
    events: list[Event] = []
    if session_id not in hub.open:  # Loading the whole session for each page would be quadratic.
        events = await asyncio.to_thread(hub.store.events, session_id, end - params.limit, end + 1)
    if not events or events[-1].seq != end:  # The last page, or a session that is not stored.
        events = (await hub.read(session_id)).history[:end][-params.limit :]
    page: list[Event] = []
    size = 0
    while events and size < PAGE_BYTES:
        page.append(events.pop())
        size += len(page[-1].model_dump_json())
    return m.History(events=page[::-1], has_more=bool(page) and page[-1].seq != 1)


async def export_session(hub: Hub, params: m.ExportParams, env: Env) -> None:
    """Export a session: as Markdown if the path ends in .md, and else as a folder."""
    target = absolute_path(params.path, "path")
    state = await hub.read(params.session_id)
    events, config = state.history.copy(), state.config

    def write() -> None:
        if not params.path.endswith(".md"):
            denied = denied_copies(state, events, hub.home, env)
            allowed = {k: v for k, v in hub.artifacts(state).items() if k not in denied}
            export.write(events, config, allowed, target)
            return
        text = markdown.render(events, config)
        try:
            with open(params.path, "x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            raise UsageError(f"{params.path} is in the way. Name a new file.") from None
        except OSError as error:
            raise UsageError(f"Can't write {target}: {error.strerror}. Name another.") from None

    await asyncio.to_thread(write)


async def import_session(hub: Hub, params: m.ImportParams) -> m.Imported:
    """Import a folder that an export wrote."""
    source = absolute_path(params.path, "path")
    cwd = existing_folder(params.cwd) if params.cwd else None
    session_id, warnings = await asyncio.to_thread(export.read, hub.store, source, set(hub.open))
    async with hub.use(session_id) as live:
        worktree = worktree_at(cwd or live.cwd)
        live.log.configure(Config(cwd=str(cwd) if cwd else None, worktree=worktree))
        hub.announce(live.info())
        if reason := details_of(live).read_only:
            warnings.append(reason)
    return m.Imported(session_id=session_id, warnings=warnings)
