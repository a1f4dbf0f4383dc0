"""Records what each of a session's calls does to files, so that it can be rewound."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from tadka.kernel.artifact import Artifact
from tadka.kernel.errors import StoreError, ToolError
from tadka.kernel.log import Log
from tadka.kernel.run import Run
from tadka.kernel.tool import Action
from tadka.store import SqliteStore
from tadka.workspace.mirror import Difference
from tadka.workspace.versions import take, version_of
from tadka.workspace.watching import Watched, Window, watched
from tadka_protocol.events import Changed, FileChange, Info

T = TypeVar("T")


class Checkpoints:
    """Its work is never cancelled. After a cancel it goes on behind the run, which ends at once."""

    def __init__(self, log: Log, home: Path, settled: Callable[[], None]) -> None:
        self._log, self._home, self._settled = log, home, settled
        self._tasks: set[asyncio.Task[Any]] = set()
        self._warned = False

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    async def finished(self) -> None:
        if others := self._tasks - {asyncio.current_task()}:
            await asyncio.wait(others)

    @cached_property
    def folder(self) -> Watched:
        return watched(self.cwd, self._home, on_disk=self._log.store is not None)

    @property
    def cwd(self) -> Path:
        return Path(self._log.state.config.cwd or "/")

    @asynccontextmanager
    async def around(self, run: Run, call_id: str, action: Action) -> AsyncIterator[None]:
        await self.finished()
        event = Changed(run_id=run.id, call_id=call_id, since=run.state.last_seq + 1)
        ready, ran = asyncio.Event(), asyncio.get_running_loop().create_future()

        async def meanwhile() -> bool:
            ready.set()
            return bool(await ran)

        env = run.setup.workspace.env
        if action.spec.risk == "write" and action.paths:
            task = self.spawn(self._known(event, [*action.paths], env, meanwhile))
        else:
            task = self.spawn(self._inferred(event, env, meanwhile))
        task.add_done_callback(lambda _: ready.set())
        refused = False
        try:
            await ready.wait()
            if task.done():
                task.result()
            yield
        except ToolError:
            refused = True
            raise
        finally:
            ran.set_result(not refused)
        await asyncio.shield(task)

    async def keep(self, differences: list[Difference]) -> list[FileChange]:
        """Store what the files held before, and describe the changes for the log."""
        copies = (each.before for each in differences if each.before)
        kind = "application/octet-stream"
        artifacts = {c.digest: Artifact(kind, c.data) for c in copies if c.data is not None}
        if isinstance(store := self._log.store, SqliteStore):
            await asyncio.to_thread(store.keep, self._log.state.session_id, artifacts)
        else:
            self._log.state.keep(artifacts)
        return [
            FileChange(
                path=name_of(each.path, self.cwd),
                before=version_of(each.before),
                after=version_of(each.after),
                new_folders=each.new_folders or None,
            )
            for each in differences
        ]

    async def _known(
        self, event: Changed, paths: list[Path], env: Mapping[str, str], meanwhile: "_Meanwhile"
    ) -> None:
        def look() -> list[Difference]:
            return [
                Difference(p, take(p), None, sum(not f.exists() for f in p.parents)) for p in paths
            ]

        await self.folder.before_known(env)
        try:
            before = await asyncio.to_thread(look)
            # A call that refused has changed nothing: any difference is somebody else's.
            after = await asyncio.to_thread(look) if await meanwhile() else before
        finally:
            await self.folder.after_known(paths)
        pairs = zip(before, after, strict=True)
        changed = [
            Difference(b.path, b.before, a.before, b.new_folders)
            for b, a in pairs
            if a.before != b.before
        ]
        await self._record(event, changed, [])

    async def _inferred(
        self, event: Changed, env: Mapping[str, str], meanwhile: "_Meanwhile"
    ) -> None:
        await self.folder.open(window := Window(), env)
        if window.blind and not self._warned:
            self._warned = True
            self._log.tell(Info(text=f"A rewind can't undo what commands change. {window.blind}."))
        try:
            await meanwhile()
        finally:
            await self.folder.close(window, env)
        event.inferred, event.unknown = True, window.blind
        shared = [n for n, (_, is_shared) in enumerate(window.seen) if is_shared]
        await self._record(event, [difference for difference, _ in window.seen], shared)

    async def _record(
        self, event: Changed, differences: list[Difference], shared: list[int]
    ) -> None:
        if not (differences or event.unknown):
            return
        try:
            event.changes = await self.keep(differences)
            for place in shared:
                event.changes[place].shared = True
            self._log.record(event)
        except StoreError as error:
            self._log.tell(Info(text=f"A rewind can't undo the last call. {error}"))

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._settled())
        return task


_Meanwhile = Callable[[], Coroutine[Any, Any, bool]]
"""Lets the call run, and says whether it may have had an effect."""


def name_of(path: Path, cwd: Path) -> str:
    """A path for the log, which holds only Unicode: `%` and bytes that aren't UTF-8 are escaped."""
    name = str(path.relative_to(cwd) if path.is_relative_to(cwd) else path)
    return re.sub(
        "%(?=[0-9a-fA-F]{2})|[\udc80-\udcff]", lambda m: f"%{os.fsencode(m[0])[0]:02X}", name
    )


def path_of(name: str, cwd: Path) -> Path:
    return cwd / unquote(name, errors="surrogateescape")
