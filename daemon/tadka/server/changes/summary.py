"""Sums up what a run did to files, from the log, for every client to show at the run's end."""

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from tadka.kernel.state.open_run import OpenRun
from tadka.kernel.state.state import State
from tadka.server.changes.checkpoints import Checkpoints, Unsaved
from tadka.server.changes.lines import count_lines
from tadka.server.changes.rewind_plan import Trail, stored_copy, trails
from tadka.tools.text import why_not_text
from tadka.workspace.checkpoints.denied import WHY_DENIED
from tadka.workspace.checkpoints.versions import copy_with_unsaved, version_of
from tadka_protocol import events as e
from tadka_protocol.text import harmless

MAX_LISTED = 100
MAX_COMPARED = 2_000_000
"""The most bytes that are compared to count a run's lines."""
MAX_PEEKED = 2_000
"""The most files that are opened to tell text from binary."""
WAIT_SECONDS = 1
"""How long a stopped run waits for the record of its last call, or any run for an editor."""
_MAX_NAMED, _NAME_WIDTH = 5, 60


class ChangeSummary:
    """The kernel's `ChangeReporter` for a session of the daemon."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._state = checkpoints.log.state

    def has_work(self, run: OpenRun) -> bool:
        if self._checkpoints.recording(run.id):
            return True
        return any(isinstance(each, e.Changed) and each.changes for each in self._events(run))

    def at_once(self, run: OpenRun) -> e.RunChanges | None:
        return self._sum_up(run, [_listed(each) for each in self._net_trails(run)])

    async def in_full(self, run: OpenRun) -> e.RunChanges | None:
        checkpoints = self._checkpoints
        if recording := checkpoints.recording(run.id):
            await asyncio.wait([recording], timeout=WAIT_SECONDS)
        if checkpoints.recording(run.id):
            return self.at_once(run)
        texts, binaries = await asyncio.to_thread(self._texts_and_binaries, run)
        changed = texts + binaries
        paths = [checkpoints.path_of(each.first.path) for each in changed[:MAX_LISTED]]
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                unsaved = await checkpoints.editors.unsaved_files(*paths)
        except TimeoutError:
            unsaved = {}
        files = await asyncio.to_thread(self._with_lines, changed, unsaved)
        return self._sum_up(run, files, min(len(texts) or _MAX_NAMED, _MAX_NAMED))

    def _events(self, run: OpenRun) -> list[e.Event]:
        return self._state.history[run.started.seq :]

    def _net_trails(self, run: OpenRun) -> list[Trail]:
        """Return the trail of each file that the run left changed, those of edits first."""
        found = trails(self._events(run), run.started.seq or 0).values()
        changed = (each for each in found if each.first.before != each.expected[0])
        return sorted(changed, key=lambda each: (each.inferred, each.first.path))

    def _texts_and_binaries(self, run: OpenRun) -> tuple[list[Trail], list[Trail]]:
        """Set apart the binary files that commands left, such as caches, which may be many."""
        texts: list[Trail] = []
        binaries: list[Trail] = []
        for number, trail in enumerate(self._net_trails(run)):
            may_peek = trail.inferred and trail.problem != WHY_DENIED and number < MAX_PEEKED
            is_binary = may_peek and _is_binary(self._checkpoints.path_of(trail.first.path))
            (binaries if is_binary else texts).append(trail)
        return texts, binaries

    def _with_lines(self, changed: list[Trail], unsaved: Unsaved) -> list[e.ChangedFile]:
        """List the files, with their lines counted where both versions can be had as text."""
        files, room = [_listed(each) for each in changed], MAX_COMPARED
        for file, trail in zip(files[:MAX_LISTED], changed, strict=False):
            if trail.problem or room <= 0:
                continue
            old = stored_copy(self._checkpoints.log, trail.first.before)
            new = copy_with_unsaved(unsaved, self._checkpoints.path_of(file.path))
            before, after = (each.data if each else b"" for each in (old, new))
            if before is None or after is None or version_of(new) != trail.expected[0]:
                continue
            room -= len(before) + len(after)
            if room >= 0 and not (why_not_text(before) or why_not_text(after)):
                file.added, file.removed = count_lines(before, after)
        return files

    def _sum_up(
        self, run: OpenRun, files: list[e.ChangedFile], named: int = _MAX_NAMED
    ) -> e.RunChanges | None:
        if not run.turns:  # The model said and did nothing, as in a run that only compacts.
            return None
        unknown = self._why_unknown(run)
        if files:
            summary = _describe(files, named)
            summary += f" There may be more: {unknown}." if unknown else ""
        elif unknown:
            summary = f"Can't tell whether files changed: {unknown}."
        elif _ran_commands(self._state, self._events(run)):
            summary = "No files changed in the project (ignored files are not checked)."
        else:
            summary = "No files changed."
        listed = files[:MAX_LISTED]
        return e.RunChanges(summary=summary, count=len(files), files=listed, unknown=unknown)

    def _why_unknown(self, run: OpenRun) -> str | None:
        """Return why the log may lack some of the run's changes, if it may."""
        events = self._events(run)
        if self._checkpoints.may_have_missed(run):
            return "what a call did was not recorded by the run's end"
        if gap := next((x.unknown for x in events if isinstance(x, e.Changed) and x.unknown), None):
            return gap
        for job in self._state.jobs.values():
            if isinstance(job, e.JobStarted):
                is_the_agents = not job.by_user
            else:
                is_the_agents = job.command is None and (job.seq or 0) > (run.started.seq or 0)
            if is_the_agents:
                return "a background job was running"
        return None


def _ran_commands(state: State, events: Sequence[e.Event]) -> bool:
    """Whether the run started a call that may write anywhere, or a sub-agent that may have."""
    risks = {spec.name: spec.risk for spec in state.tools}
    return any(
        isinstance(each, e.ChildStarted)
        or (isinstance(each, e.ToolStarted) and risks.get(each.tool, "exec") == "exec")
        for each in events
    )


def _listed(trail: Trail) -> e.ChangedFile:
    file = e.ChangedFile(path=trail.first.path, status="modified")
    if trail.first.before is None:
        file.status = "new"
    elif trail.expected[0] is None:
        file.status = "deleted"
    if trail.problem != WHY_DENIED:
        file.doubt = trail.problem
    return file


def _is_binary(path: Path) -> bool:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError), open(os.open(path, flags), "rb") as file:
        return b"\0" in (file.read(1024) or b"")
    return False


def _describe(files: list[e.ChangedFile], named: int) -> str:
    names = ", ".join(map(_describe_file, files[:named]))
    more = f" and {len(files) - named:,} more" if len(files) > named else ""
    return f"Changed {len(files):,} {'file' if len(files) == 1 else 'files'}: {names}{more}."


def _describe_file(file: e.ChangedFile) -> str:
    name = " ".join(harmless(unquote(file.path, errors="backslashreplace")).split())
    if len(name) > _NAME_WIDTH:
        name = f"…{name[1 - _NAME_WIDTH :]}"
    remarks: list[str] = [] if file.status == "modified" else [file.status]
    if file.doubt:
        remarks.append("perhaps by someone else")
    if remarks:
        return f"{name} ({', '.join(remarks)})"
    return f"{name} +{file.added} -{file.removed}" if file.added or file.removed else name
