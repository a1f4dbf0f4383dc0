"""Records what each of a session's calls does to files, so that it can be rewound."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Mapping, Sized
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from tadka.kernel.calls import running_call
from tadka.kernel.errors import ConfigError, StoreError, ToolError
from tadka.kernel.log import Log
from tadka.kernel.run import Run
from tadka.kernel.seams.tool import Action
from tadka.kernel.session import Env
from tadka.kernel.state.artifact import MAX_IN_MEMORY, Artifact
from tadka.kernel.state.open_run import OpenRun
from tadka.policy.decision import Policy
from tadka.server.changes import names
from tadka.server.changes.denials import denied_by, withheld
from tadka.server.changes.git_moves import MoveWatch
from tadka.tools.text import why_not_text
from tadka.workspace.buffers import Editors
from tadka.workspace.checkpoints.cache import room_for_copies
from tadka.workspace.checkpoints.denied import DeniedFiles
from tadka.workspace.checkpoints.differences import Difference
from tadka.workspace.checkpoints.versions import Copy, copy_with_unsaved, take, version_of
from tadka.workspace.checkpoints.watcher import FolderWatcher, Window, watcher_for
from tadka.workspace.git import refs
from tadka.workspace.git.left_out import note_written
from tadka.workspace.paths import repository
from tadka_protocol.events import Changed, FileChange, GitChange, Info
from tadka_protocol.text import one_line

_MAX_UNSTORED, _MAX_HELD_FILES = 4_000_000, 200
"""How many bytes of what a run left in files wait in memory, and of how many files of one call."""
_MAX_STORED_AT_ONCE, _MAX_STORED_FILES = 16_000_000, 5_000
"""How many bytes of what one call left beyond that are stored at once, and of how many files."""

T = TypeVar("T")
Unsaved = Mapping[Path, bytes]
"""The text of each file that has unsaved changes in an editor."""
_LetCallRun = Callable[[], Awaitable[bool]]
"""Lets the tool call run, waits for its end, and returns whether it may have had an effect."""


class Checkpoints:
    """Records a session's changes to files, in tasks that outlast a cancelled run."""

    def __init__(
        self,
        log: Log,
        home: Path,
        editors: Editors,
        policy: Callable[[Env], Policy],
        on_done: Callable[[], None],
    ) -> None:
        self.log, self.editors = log, editors
        self.changing_files = False
        """Whether a rewind, commit, merge or discard is going on, during which no run may start."""
        self.reviewing = asyncio.Lock()
        """Held during a keep or a revert, so that those of several clients take turns."""
        self.home, self._policy, self._on_done = home, policy, on_done
        self.unstored: dict[str, Copy] = {}
        """What this run has left in files, by digest. It tells later changes from its own."""
        self._tasks: set[asyncio.Task[Any]] = set()
        self._warned = False
        self._opened_at = log.state.last_seq
        self._last_call: tuple[str, asyncio.Task[None]] | None = None
        """The run of the latest call that was let run, and the task that records that call."""
        self._unrecorded_run: str | None = None
        """The latest run in which the record of a call failed."""

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    async def finished(self) -> None:
        """Wait until all recording and rewinding in the background has ended."""
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others)

    def recording(self, run_id: str) -> asyncio.Task[None] | None:
        """Return the task that is still recording a call of this run, if there is one."""
        run, task = self._last_call or (None, None)
        return task if task and run == run_id and not task.done() else None

    def may_have_missed(self, run: OpenRun) -> bool:
        """Whether a call of the open run may have changed files with no record in the log."""
        calls = [*self.log.state.calls.values(), run.checking]
        starts = (call.started.seq or 0 for call in calls if call and call.started)
        died_in_call = any(seq <= self._opened_at for seq in starts)
        return died_in_call or self._unrecorded_run == run.id or bool(self.recording(run.id))

    @cached_property
    def folder(self) -> FolderWatcher:
        return watcher_for(self.cwd, self.home, on_disk=self.log.store is not None)

    @property
    def cwd(self) -> Path:
        return Path(self.log.state.config.cwd or "/")

    def denied(self, env: Env) -> DeniedFiles:
        """Return the files that the session's guardrails and `read` rules deny at this moment."""
        try:
            return denied_by(self._policy(env))
        except ConfigError:  # No call runs with broken settings, but a rewind may mend them.
            return DeniedFiles()

    @asynccontextmanager
    async def around(self, run: Run, call_id: str, action: Action) -> AsyncIterator[None]:
        """Record what the tool call inside this `async with` block does to files."""
        await self.finished()
        event = Changed(run_id=run.id, call_id=call_id, since=run.state.last_seq + 1)
        ready, ran = asyncio.Event(), asyncio.get_running_loop().create_future()

        async def let_call_run() -> bool:
            ready.set()
            return bool(await ran)

        env = run.prepared.workspace.env
        denied = self.denied(env)
        moves = MoveWatch(env, self._record_moves_of_job)
        if action.spec.risk == "write" and action.paths:
            task = self.spawn(self._record_edit(event, [*action.paths], denied, env, let_call_run))
        else:
            window = Window(run.jobs, denied)
            task = self.spawn(self._record_command(event, window, moves, env, let_call_run))

        def ended(task: asyncio.Task[None]) -> None:
            ready.set()
            if task.cancelled() or task.exception():
                self._unrecorded_run = run.id

        task.add_done_callback(ended)
        refused, listening = False, refs.listener.set(moves.hear)
        try:
            await ready.wait()
            if task.done():
                task.result()
            self._last_call = run.id, task
            yield
        except ToolError:
            refused = True
            raise
        finally:
            refs.listener.reset(listening)
            if (call := running_call.get()) and call.run is not run and call.run.jobs:
                event.unknown = "a sub-agent's background job was running"
            ran.set_result(not refused)
        await asyncio.shield(task)

    async def record_command(self, command: _LetCallRun, jobs: Sized, env: Env) -> None:
        """Run a command between runs, and record what it does to files as the session's work."""
        event, window = Changed(since=self.log.state.last_seq + 1), Window(jobs, self.denied(env))
        moves = MoveWatch(env, self._record_moves_of_job)
        await self._record_command(event, window, moves, env, command)
        self.store_last_versions()

    def store_last_versions(self) -> None:
        """Store, in the background, what a run that has ended left in files."""

        async def store(copies: dict[str, Copy]) -> None:
            with suppress(StoreError):  # Such a file is then a conflict if it is changed again.
                await self.store_copies(copies.values(), of_edits=False)
            self.unstored = {key: each for key, each in self.unstored.items() if key not in copies}

        if self.unstored:
            self.spawn(store({**self.unstored}))

    def room(self) -> int:
        """Return how many bytes of copies the session can take at once. This blocks."""
        return room_for_copies(self.home) if self.log.store else MAX_IN_MEMORY // 2

    async def store_copies(self, copies: Iterable[Copy | None], *, of_edits: bool) -> None:
        """Store what files held, as the session's artifacts. Those of edits are dropped last."""
        await self.log.keep(
            {
                copy.digest: Artifact("application/octet-stream", copy.data, keep_longest=of_edits)
                for copy in copies
                if copy and copy.data is not None
            }
        )

    async def _record_edit(
        self,
        event: Changed,
        paths: list[Path],
        denied: DeniedFiles,
        env: Env,
        let_call_run: _LetCallRun,
    ) -> None:
        """Record a call that names the files it writes, by comparing them before and after."""

        def read(unsaved: Unsaved) -> list[tuple[Copy | None, int]]:
            """Return each path's content, and how many folders above it are missing."""
            return [
                (copy_with_unsaved(unsaved, p), sum(not f.exists() for f in p.parents))
                for p in paths
            ]

        async def snapshot() -> list[tuple[Copy | None, int]]:
            return await asyncio.to_thread(read, await self.editors.unsaved_files(*paths))

        await self.folder.before_write(env)
        try:
            before = await snapshot()
            # A call that refused has changed nothing: any difference is somebody else's.
            after = await snapshot() if await let_call_run() else before
        finally:
            await self.folder.after_write(paths)
        changed = [
            Difference(path, old, new, new_folders)
            for path, (old, new_folders), (new, _) in zip(paths, before, after, strict=True)
            if old != new
        ]
        await self._record(event, changed, denied, inferred=False)

    async def _record_command(
        self, event: Changed, window: Window, moves: MoveWatch, env: Env, let_call_run: _LetCallRun
    ) -> None:
        """Record a call that may write any file, by scanning the folder before and after."""
        self.folder.jobs.add(window.jobs)
        await self.folder.open(window, env)
        try:
            await moves.begin(self.folder.root)
            await let_call_run()
            event.git = self.git_changes(await moves.end())
        finally:
            await self.folder.close(window, env)
        if window.scan_error:
            event.unknown = "the folder could not be scanned around a command"
            event.note = f"A rewind can't undo what commands change. {window.scan_error}."
            if not self._warned:
                self._warned = True
                self.log.tell(Info(text=event.note))
        elif moves.error:
            event.note = f"A rewind can't undo what a command did to git: {moves.error}."
        elif window.moved_head and not event.git:
            event.note = "A command changed git's branch or commit, which a rewind leaves as it is."
        await self._record(event, window.seen, window.denied, inferred=True)

    async def _record(
        self, event: Changed, differences: list[Difference], denied: DeniedFiles, inferred: bool
    ) -> None:
        if not (differences or event.note or event.git or event.unknown):
            return
        differences = [withheld(each) if each.path in denied else each for each in differences]
        event.changes = [
            FileChange(
                path=self.name_of(each.path),
                before=version_of(each.before),
                after=version_of(each.after),
                new_folders=each.new_folders or None,
                inferred=inferred or None,
                moved_from=self.name_of(each.moved_from) if each.moved_from else None,
                doubt=each.doubt,
            )
            for each in differences
        ]
        if dropped := [self.name_of(each.path) for each in differences if each.is_dropped]:
            others = f" and {len(dropped) - 1:,} more" if dropped[1:] else ""
            text = f"There is no room to keep a copy of {one_line(dropped[0], 200)}{others}"
            self.log.tell(Info(text=f"{text}, so a rewind may not undo all of the last command."))
        if differences and not inferred and self.log.state.config.worktree:
            await asyncio.to_thread(note_written, [each.path for each in differences], self.cwd)
        copies = [each.before for each in differences]
        not_held = await self._hold_last_versions(differences, denied)
        try:
            if not_held:  # These go first, so that they are the first to be dropped.
                await self._store_texts(not_held)
            await self.store_copies(copies, of_edits=not inferred)
            for copy in (each for each in copies if each and each.data is not None):
                self.unstored.pop(copy.digest, None)
            self.log.record(event)
        except StoreError as error:
            self._unrecorded_run = event.run_id
            self.log.tell(Info(text=f"A rewind can't undo the last call. {error}"))

    async def _hold_last_versions(
        self, differences: list[Difference], denied: DeniedFiles
    ) -> dict[Path, str]:
        """Hold what a call left in files, and return the digests of those that did not fit.

        A later call mostly replaces them, and what it replaces is stored anyway, for a rewind.
        """
        left = {c.path: c.after for c in differences if c.after and c.path not in denied}
        room = _MAX_UNSTORED - sum(len(copy.data or b"") for copy in self.unstored.values())
        unread: dict[Path, str] = {}
        for path, copy in islice(left.items(), _MAX_HELD_FILES):
            if copy.data is None:
                unread[path] = copy.digest
            elif (room := room - len(copy.data)) >= 0:
                self.unstored[copy.digest] = copy
        if unread and repository(self.cwd):  # A commit has a use for binary files too.
            self.unstored |= await asyncio.to_thread(_read_unchanged, unread, room)
        others = ((path, c.digest) for path, c in left.items() if c.digest not in self.unstored)
        return dict(islice(others, _MAX_STORED_FILES))

    async def _store_texts(self, digests: Mapping[Path, str]) -> None:
        """Store the text files that a call left, in a small part of the room that there is.

        A rewind needs that room more, and a binary file is reviewed whole, with or without a copy.
        """

        def read() -> list[Copy]:
            found = _read_unchanged(digests, min(self.room() // 16, _MAX_STORED_AT_ONCE))
            return [copy for copy in found.values() if not why_not_text(copy.data or b"")]

        with suppress(StoreError):
            await self.store_copies(await asyncio.to_thread(read), of_edits=False)

    def _record_moves_of_job(self, moves: list[refs.Move]) -> None:
        try:
            self.log.record(Changed(since=self.log.state.last_seq + 1, git=self.git_changes(moves)))
        except StoreError as error:
            self.log.tell(Info(text=f"A rewind can't undo what a job did to git. {error}"))

    def git_changes(self, moves: list[refs.Move]) -> list[GitChange] | None:
        """Put moves in the form that the log holds."""
        return [
            GitChange(
                checkout=self.name_of(each.folder),
                name=each.name,
                before=each.before,
                after=each.after,
                commits=[*each.commits] or None,
            )
            for each in moves
        ] or None

    def path_of(self, name: str) -> Path:
        """Turn a path's name in the log back into an absolute path."""
        return names.path_of(name, self.log.state.config.cwd or "/")

    def name_of(self, path: Path) -> str:
        """Return the name that the log has for an absolute path."""
        return names.name_of(path, self.cwd, self.folder.root)

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task that `busy` and `finished` take into account."""
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._on_done())
        return task


def _read_unchanged(digests: Mapping[Path, str], room: int) -> dict[str, Copy]:
    """Read the files that still have these digests, up to `room` bytes. Return them by digest."""
    found: dict[str, Copy] = {}
    for path, digest in digests.items():
        if room <= 0:
            break
        if (copy := take(path)) and copy.data is not None and copy.digest == digest:
            room -= len(copy.data)
            found |= {digest: copy} if room >= 0 else {}
    return found
