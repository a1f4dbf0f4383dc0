"""Builds the sandbox of the user's filters and merge drivers: read-only, and with no network."""

import asyncio
import os
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.sandbox import SAMPLES, SECRET_FILES, SECRET_PLACES, Paths, Sandbox
from tadka.workspace.git.checkout import GitError, common_directory
from tadka.workspace.git.drivers import SESSIONS_SANDBOX
from tadka.workspace.git.origin import checkout_for_drivers
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.paths import outside_program, repository
from tadka.workspace.sandbox.bubblewrap import ISOLATION, mount_arguments, why_no_sandbox
from tadka.workspace.sandbox.mounts import survey
from tadka.workspace.sandbox.outside import Outside, user_home
from tadka_protocol.address import home_folder


def bubblewrap_for(top: Path, env: Mapping[str, str], rules: Sandbox | None = None) -> str:
    """Return the start of the command line that confines a checkout's drivers. This blocks.

    It is empty if there can be no sandbox. With no session's `rules`, the usual secrets are hidden.
    """
    checkout = checkout_for_drivers(top)
    program = outside_program("bwrap", [checkout, top], env)
    if program is None or why_no_sandbox([checkout], env):
        return ""
    rules = rules or _usual_rules(env)
    sandbox = replace(rules, roots=(checkout,), writable=False, network=False, caller=None)
    if checkout != top:  # The paths that a worktree's session is held to are its own copies.
        sandbox = replace(sandbox, visible_within=())
    outside = Outside(sandbox, env)
    mounts = outside.mounts()
    mounts[f"{common_directory(top)}/"] = "read"
    try:
        mounts |= survey(sandbox).mounts
    except ToolError as error:
        raise GitError(str(error)) from None
    outside.hide_secrets(mounts)
    words = [program, *ISOLATION, *mount_arguments(mounts, None), "--new-session"]
    words.append("--die-with-parent")
    return shlex.join([*words, "--setenv", "TMPDIR", "/tmp"])


@asynccontextmanager
async def confining_drivers(
    cwd: Path, env: Mapping[str, str], sandbox: Sandbox | None
) -> AsyncIterator[Mapping[str, str]]:
    """Yield the environment in which a `WorkingGit` also hides what this session's sandbox does."""
    if sandbox and (top := repository(cwd)):
        commands = await asyncio.to_thread(WorkingGit(top, env).drivers)
        if commands:
            bubblewrap = await asyncio.to_thread(bubblewrap_for, top, env, sandbox)
            env = {**env, SESSIONS_SANDBOX: bubblewrap}
    yield env


def _usual_rules(env: Mapping[str, str]) -> Sandbox:
    from wcmatch.glob import escape

    places = [escape(os.path.realpath(user_home(env) / each[2:])) for each in SECRET_PLACES]
    globs = [*(f"/**/{name}" for name in SECRET_FILES), *places, *(f"{p}/**" for p in places)]
    return Sandbox((), Path(home_folder()), hidden=(Paths(tuple(globs), SAMPLES),))
