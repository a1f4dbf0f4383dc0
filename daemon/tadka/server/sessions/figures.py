"""What the board and the attempts' report show of a session: its outcome, cost, check and lines.

They are worked out from the log, and kept with the number of its last event: in memory while the
session is open, and in the store. So a session that has not changed costs the board nothing.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from pydantic import ValidationError

from tadka.kernel.errors import TadkaError
from tadka.kernel.state.artifact import Artifact
from tadka.server.changes.lines import Lines, needs_files, session_lines
from tadka.server.sessions.live import LiveSession
from tadka.store import SqliteStore
from tadka_protocol import events as e
from tadka_protocol.errors import RunError
from tadka_protocol.messages import Usage
from tadka_protocol.methods import SessionInfo
from tadka_protocol.model import Model
from tadka_protocol.text import one_line

STEP_WIDTH = 200
_MANY_FILES, _REVIEW_FIRST_SECONDS = 500, 5
"""A count of so many files waits this long, or it would slow the list that opens their review."""
_NEEDED = (
    e.RunStarted,
    e.RunFinished,
    e.Checked,
    e.Changed,
    e.Rewound,
    e.Reviewed,
    e.Merged,
    e.Discarded,
)

logger = logging.getLogger(__name__)


class Figures(Model):
    """A session's figures, as of the event `last_seq`."""

    last_seq: int = 0
    outcome: str | None = None
    """`merged` or `discarded`, if that became of its work after its last run."""
    ending: str = ""
    """One line on how its last run ended, or on what became of its work."""
    error: RunError | None = None
    check: e.CheckResult | None = None
    """The latest outcome of its last run's check, unless that work was taken back."""
    cost: float | None = None
    lines: Lines | None = (0, 0)
    lines_seq: int = 0
    """The last event that could change `lines`."""

    def state(self, info: SessionInfo) -> str:
        """Return `running` or `waiting`, or else what became of the last run."""
        if info.status != "idle":
            return info.status
        return self.outcome or info.last_run or "interrupted"


class FigureKeeper:
    """Gives sessions' figures, and works out only those that are out of date."""

    def __init__(self, store: SqliteStore) -> None:
        self._store = store
        self._of_open: WeakKeyDictionary[LiveSession, Figures] = WeakKeyDictionary()
        self._turns: WeakKeyDictionary[LiveSession, asyncio.Lock] = WeakKeyDictionary()
        self._turn_of_stored = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closing = asyncio.Event()

    async def of_open(self, live: LiveSession) -> Figures:
        """Return an open session's figures."""
        async with self._turns.setdefault(live, asyncio.Lock()):
            known = self._of_open.get(live)
            if known is None or known.last_seq != live.state.last_seq:
                history, usage = live.state.history.copy(), live.state.usage
                known = await asyncio.to_thread(self._from_memory, live, history, usage, known)
                self._of_open[live] = known
            return known

    async def of_stored(self, listed: Sequence[SessionInfo]) -> dict[str, Figures]:
        """Return stored sessions' figures by id. None of the sessions is loaded."""
        async with self._turn_of_stored:
            return await asyncio.to_thread(self._from_store, listed)

    def count_soon(self, live: LiveSession, files: int) -> None:
        """Count a session's lines in the background, after a run that changed so many files."""

        async def count() -> None:
            if files > _MANY_FILES:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), _REVIEW_FIRST_SECONDS)
            await self.of_open(live)

        if needs_files(live.state.results.values()):
            self._tasks.add(task := asyncio.create_task(count()))
            task.add_done_callback(self._tasks.discard)

    async def finished(self) -> None:
        self._closing.set()
        await asyncio.gather(*self._tasks)

    def _from_memory(
        self, live: LiveSession, history: list[e.Event], usage: Usage, known: Figures | None
    ) -> Figures:
        session_id, events = live.state.session_id, [x for x in history if type(x) in _NEEDED]
        try:
            known = known or _parse(self._store.figures([session_id]).get(session_id))
            figures = _work_out(events, usage, known, live.cwd, live.log.artifact)
        except TadkaError as error:
            logger.warning("Can't count the lines of %s: %s", session_id, error)
            return Figures(last_seq=len(history), lines=None)
        figures.last_seq = len(history)
        if live.recorded and live.state.status != "running":
            self._store.keep_figures({session_id: figures.model_dump_json()})
        return figures

    def _from_store(self, listed: Sequence[SessionInfo]) -> dict[str, Figures]:
        kept = self._store.figures([info.session_id for info in listed])
        found = {info.session_id: _parse(kept.get(info.session_id)) for info in listed}
        stale = [info for info in listed if found[info.session_id].last_seq != info.last_seq]
        fresh = {info.session_id: self._read(info, found[info.session_id]) for info in stale}
        self._store.keep_figures({name: each.model_dump_json() for name, each in fresh.items()})
        return found | fresh

    def _read(self, info: SessionInfo, known: Figures) -> Figures:
        """Work out a stored session's figures from the few events that they depend on."""
        try:
            events = self._store.events_of_types(info.session_id, _NEEDED)
            usage = sum((x.usage for x in events if isinstance(x, e.RunFinished)), Usage())
            runs = [x for x in events if isinstance(x, e.RunStarted | e.RunFinished)]
            if runs and isinstance(runs[-1], e.RunStarted):
                usage += self._store.spent_after(info.session_id, runs[-1].seq or 0)
            artifact = partial(self._store.artifact, info.session_id)
            figures = _work_out(events, usage, known, Path(info.cwd), artifact)
        except TadkaError as error:  # One damaged session must not hide the others.
            figures = Figures(ending=one_line(str(error), STEP_WIDTH), lines=None)
        figures.last_seq = info.last_seq
        return figures


def _parse(kept: str | None) -> Figures:
    with suppress(ValidationError):
        return Figures.model_validate_json(kept or "{}")
    return Figures()


def _work_out(
    events: list[e.Event],
    usage: Usage,
    known: Figures,
    cwd: Path,
    artifact: Callable[[str], Artifact],
) -> Figures:
    """Add up a session's events. The lines are taken from `known` if they are still the same."""
    figures, counted_from = Figures(cost=usage.cost), 0
    for number, event in enumerate(events):
        match event:
            case e.RunStarted(compact=None):
                figures.outcome = figures.error = figures.check = None
            case e.Checked():
                figures.check = e.CheckResult.of(event)
            case e.RunFinished() if not event.is_compaction:
                words = event.error.message if event.error else event.output_text
                figures.ending = one_line(words, STEP_WIDTH)
                figures.error, figures.check = event.error, event.check
                if event.changes and event.changes.count:  # It has counts that may be needed.
                    figures.lines_seq = event.seq or 0
            case e.Merged():
                figures.outcome, figures.ending = "merged", f"Merged into {event.branch}"
            case e.Discarded():
                figures.outcome, figures.ending = "discarded", "Its work was discarded"
                figures.check, figures.lines_seq, counted_from = None, event.seq or 0, number
            case e.Rewound() if event.changes:
                figures.check, figures.lines_seq = None, event.seq or 0
            case e.Reviewed() if event.changes:
                figures.check = None
            case e.Changed() if event.changes:
                figures.lines_seq = event.seq or 0
    if figures.lines_seq == known.lines_seq:
        figures.lines = known.lines
    else:
        figures.lines = session_lines(events[counted_from:], cwd, artifact)
    return figures
