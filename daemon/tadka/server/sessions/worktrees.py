"""Ties worktrees to sessions: asking for one, and removing one that no session needs."""

import os
from pathlib import Path

from tadka.kernel.errors import ConfigError
from tadka.kernel.session import Env
from tadka.providers.environment import keyless_env
from tadka.server.sessions.hub import Hub
from tadka.settings.files import Settings
from tadka.workspace.worktrees.make import Wanted


def wanted(hub: Hub, cwd: Path, name: bool | str | None, settings: Settings, env: Env) -> Wanted:
    """Describe the worktree that a request's `worktree` asks for."""
    parent = Path(os.path.realpath(settings.worktree_folder))
    if parent.is_relative_to(hub.home):
        raise ConfigError(
            f"`worktreeFolder` is inside Tadka's home, which sessions can't use. "
            f"Set it to a folder outside {hub.home}."
        )
    return Wanted(
        cwd, name if isinstance(name, str) else None, parent, keyless_env(env, settings.registry)
    )
