"""Confines the user's filters and merge drivers, where an agent may have rewritten their files."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from tadka.kernel.seams.sandbox import Sandbox
from tadka.workspace.git import drivers
from tadka.workspace.git.working import WorkingGit
from tadka.workspace.paths import repository


@asynccontextmanager
async def confining_drivers(
    cwd: Path, env: Mapping[str, str], sandbox: Sandbox | None
) -> AsyncIterator[Mapping[str, str]]:
    """Yield the environment for a `WorkingGit` that acts for a session with this sandbox."""
    top = repository(cwd)
    if not (sandbox and top) or drivers.origin_of(top):
        yield env
        return
    if not await asyncio.to_thread(WorkingGit(top, env).drivers):
        yield {**env, drivers.CONFINE: "false"}  # This still takes the project off git's PATH.
        return
    from tadka.workspace.sandbox.bubblewrap import CommandSandbox, Shared
    from tadka.workspace.sandbox.refusals import Refusals

    confined = CommandSandbox(replace(sandbox, writable=False, network=False), top, env, "")
    try:
        *words, _dashes = await asyncio.to_thread(confined.build, Shared())
        yield {**env, drivers.CONFINE: shlex.join([*words, "--new-session"])}
    finally:
        await asyncio.to_thread(confined.close, Refusals(lambda _: None))
