"""Ties worktrees to sessions: who works in one, and removing one that nobody needs."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tadka.agents.worktree_setup import stop_hooks
from tadka.kernel.errors import ConfigError
from tadka.kernel.session import Env
from tadka.providers.environment import keyless_env
from tadka.providers.registry import Registry
from tadka.server.sessions.live import LiveSession
from tadka.settings.files import Settings, load_settings
from tadka.store import SqliteStore
from tadka.workspace.buffers import Editors
from tadka.workspace.worktrees.make import Wanted
from tadka.workspace.worktrees.remove import remove_if_merged
from tadka_protocol.events import Worktree
from tadka_protocol.methods import Deleted


@dataclass(frozen=True)
class Worktrees:
    """The worktrees of the hub's sessions."""

    home: Path
    store: SqliteStore
    open: Mapping[str, LiveSession]
    editors: Editors

    def wanted(self, cwd: Path, name: bool | str | None, settings: Settings, env: Env) -> Wanted:
        """Describe the worktree that a request's `worktree` asks for."""
        parent = Path(os.path.realpath(settings.worktree_folder))
        if parent.is_relative_to(self.home):
            raise ConfigError(
                "`worktreeFolder` is inside Tadka's home, which sessions can't use. "
                f"Set it to a folder outside {self.home}."
            )
        env = keyless_env(env, settings.registry)
        return Wanted(cwd, name if isinstance(name, str) else None, parent, env, self.user_of)

    def user_of(self, path: Path) -> str | None:
        """Return the id of a session that works in a folder or below it. This blocks."""
        unstored = (live for live in [*self.open.values()] if not live.recorded)
        ids = (live.state.session_id for live in unstored if live.cwd.is_relative_to(path))
        return next(ids, None) or self.store.working_in(path)

    async def release(self, worktree: Worktree, env: Env) -> Deleted:
        """Remove a worktree, unless a session works there or it holds unmerged work."""
        path, branch = Path(worktree.path), worktree.branch
        if other := await asyncio.to_thread(self.user_of, path):
            return Deleted(note=f"The worktree {path} is kept, since {other} works there.")
        await stop_hooks(worktree)
        env = keyless_env(env, await asyncio.to_thread(self._registry, worktree))
        user = partial(self.user_of, path)
        if await self.editors.unsaved_files(path):
            reason: str | None = "an editor has unsaved changes in it"
        elif (reason := await asyncio.to_thread(remove_if_merged, worktree, env, user)) is None:
            return Deleted(
                removed=worktree, note=f"Removed the worktree {path} and its branch {branch}."
            )
        kept = f"The worktree {path} and its branch {branch} are kept, since {reason}."
        return Deleted(leftover=worktree, note=f"{kept} /worktrees lists what is left.")

    def _registry(self, worktree: Worktree) -> Registry:
        """Return the project's providers, whose keys git's filters must not see. This blocks."""
        try:
            return load_settings(self.home, Path(worktree.origin)).registry
        except (ConfigError, OSError):
            return Registry()
