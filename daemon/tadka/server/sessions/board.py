"""The board: the sessions that run, wait or have just ended. Those that need the user are first."""

import asyncio
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from tadka.server.sessions.figures import STEP_WIDTH, Figures
from tadka.server.sessions.hub import Hub
from tadka.server.sessions.inbox import open_runs
from tadka.server.sessions.live import LiveSession
from tadka.server.sessions.projects import is_in_project
from tadka.server.sessions.stored import named_project
from tadka.store.listing import Ended
from tadka.workspace.git.status import present_branch
from tadka.workspace.paths import repository
from tadka_protocol import events as e
from tadka_protocol import methods as m
from tadka_protocol.board import STOPPED_SHORT, cells
from tadka_protocol.text import harmless, one_line

ENDED_SECONDS, UNFINISHED_SECONDS = 3600, 7 * 24 * 3600
"""How long an ended session stays, and how long if it stopped short or its worktree is unmerged."""
MAX_ENDED = 50
"""The most that stay of each of those two kinds."""
_BEFORE_REQUEST = (e.RunStarted, e.MessageAdded, e.ToolFinished, e.Answered, e.Compacted)
"""The events after which the model is asked."""


async def list_board(hub: Hub, params: m.OverviewParams) -> m.Board:
    """Return the board's rows, in the order in which to show them."""
    project = await named_project(hub, params.cwd)
    active = await open_runs(hub, project)
    # A run that ends between the two looks is in both, and the second look is the later.
    found = {info.session_id: (info, asked) for info, asked in active}
    found |= {info.session_id: (info, []) for info in await _ended(hub, project)}
    for live in hub.open.values():  # A worktree is being set up even before the first prompt.
        if live.agent.worktree_setup.step and live.state.session_id not in found:
            info = live.info()
            if project is None or is_in_project(info, project):
                found[info.session_id] = info, []
    lives = {session_id: hub.open[session_id] for session_id in found if session_id in hub.open}
    stored = [info for session_id, (info, _) in found.items() if session_id not in lives]
    figures = await hub.figures.of_stored(stored)
    figures |= {session_id: await hub.figures.of_open(live) for session_id, live in lives.items()}
    branches = await asyncio.to_thread(_branches, [info for info, _ in found.values()])
    rows = []
    for session_id, (info, asked) in found.items():
        rows.append(row := _row(info, asked, figures[session_id], lives.get(session_id)))
        row.branch = info.worktree.branch if info.worktree else branches.get(info.cwd) or None
    worded = {row.session_id: cells(row.model_dump(mode="json")) for row in rows}
    return m.Board(sessions=sorted(rows, key=_place), cells=worded)


async def _ended(hub: Hub, project: list[Path] | None) -> list[m.SessionInfo]:
    """Return the sessions whose last run has ended, as far as they stay on the board."""
    under = None if project is None else [str(top) for top in project]
    unstored = [
        live.info()
        for live in hub.open.values()
        if (live.session.unstored_ending or not live.recorded) and live.session.status == "idle"
    ]

    def read() -> Iterable[m.SessionInfo]:
        for seconds, only_unfinished in ((ENDED_SECONDS, False), (UNFINISHED_SECONDS, True)):
            wanted = Ended(time.time() - seconds, MAX_ENDED, only_unfinished, under)
            listed = hub.store.ended(wanted)
            for info in unstored:
                is_unfinished = info.last_run in STOPPED_SHORT or info.worktree
                is_recent = info.prompted_at and info.updated_at > wanted.since
                if is_recent and (is_unfinished or not only_unfinished):
                    listed.append(info)
            listed = [info for info in listed if project is None or is_in_project(info, project)]
            yield from sorted(listed, key=lambda info: info.updated_at)[-MAX_ENDED:]

    return await asyncio.to_thread(list, read())


def _branches(listed: list[m.SessionInfo]) -> dict[str, str]:
    folders = {info.cwd for info in listed if not info.worktree}
    tops = {folder: top for folder in folders if (top := repository(Path(folder)))}
    return {folder: harmless(present_branch(top) or "") for folder, top in tops.items()}


def _row(
    info: m.SessionInfo, asked: list[e.Question], figures: Figures, live: LiveSession | None
) -> m.BoardRow:
    state, step, since = figures.state(info), figures.ending, None
    if asked:
        step = asked[0].title
    elif live and (setting_up := live.agent.worktree_setup.step):
        state, step = "running", setting_up
    elif info.status != "idle":
        step, since = _present_step(live) if live else ("It runs in another process", None)
    elif live and (unstored := live.session.unstored_ending) and unstored.error:
        step = unstored.error.message
    run_id = asked[0].run_id if asked else None
    if live and live.state.run:
        run_id = live.state.run.id
    added, removed = figures.lines or (None, None)
    known: dict[str, Any] = dict(info, state="done" if state == "completed" else state)
    return m.BoardRow(
        **known,
        needs_user=state == "waiting" or state in STOPPED_SHORT,
        run_id=run_id,
        step=one_line(step, STEP_WIDTH),
        step_started_at=since,
        added=added,
        removed=removed,
        cost=figures.cost,
        check=None if figures.check is None else "passed" if figures.check.passed else "failed",
    )


def _present_step(live: LiveSession) -> tuple[str, float | None]:
    """Say what a running session does at this moment, and since when."""
    state = live.state
    calls = [call for outer in state.calls.values() for call in (*outer.inner.values(), outer)]
    for call in (state.run and state.run.checking, *calls):
        if call and call.started and not call.result:
            return call.started.title, call.started.time
    sizes = {each.kind: len(each.text) for each in live.log.drafts() if not each.call_id}
    step = "Waiting for the model"
    if size := sum(sizes.values()):
        step = f"{'Writing' if 'text' in sizes else 'Thinking'} ({size:,} characters)"
    tasks = [task.subject for task in state.tasks.values() if task.status == "in_progress"]
    times = (event.time for event in reversed(state.history) if isinstance(event, _BEFORE_REQUEST))
    return " · ".join([step, *tasks[:1]]), next(times, None)


def _place(row: m.BoardRow) -> tuple[int, float, str]:
    """Sort by group, and then by a time that stays the same while a row is in its group."""
    if row.status == "idle":
        group = 1 if row.needs_user else 4 if row.state in ("merged", "discarded") else 3
        return group, -(row.prompted_at or 0), row.session_id
    return 0 if row.needs_user else 2, row.created_at, row.session_id
