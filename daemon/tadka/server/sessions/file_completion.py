"""Completing an `@` mention with the paths that match what has been typed."""

import asyncio
import heapq
import re
from contextlib import suppress
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.session import Env
from tadka.providers.cache import ExpiringCache
from tadka.workspace import LocalWorkspace
from tadka.workspace.paths import as_typed

MOST_FOUND, MOST_KNOWN = 50, 50_000
_KEPT_SECONDS, _WALK_SECONDS = 5, 3
_cached_paths: ExpiringCache[list[str]] = ExpiringCache()


async def completions(cwd: Path, env: Env, query: str) -> list[str]:
    """List paths as they would be typed, so that a client has only plain spaces to quote."""
    workspace, query = LocalWorkspace(cwd, env), as_typed(query)
    folder, slash, start = query.rpartition("/")
    if not start or query.startswith(("/", "~/", "../")):
        with suppress(OSError, ToolError):
            names = map(as_typed, await workspace.entries(workspace.resolve(folder + slash or ".")))
            matching = (n for n in names if n.startswith(start) and (start or n[0] != "."))
            return [folder + slash + name for name in matching][:MOST_FOUND]
    if (paths := _cached_paths.get(cwd)) is None:
        paths = _cached_paths.keep(cwd, await _walk(workspace), _KEPT_SECONDS)
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, _cached_paths.forget, cwd)
    return await asyncio.to_thread(_best, paths, query.lower().removeprefix("./"))


async def _walk(workspace: LocalWorkspace) -> list[str]:
    try:
        async with asyncio.timeout(_WALK_SECONDS):
            found = await workspace.find(workspace.cwd, "*", limit=MOST_KNOWN)
    except (TimeoutError, OSError, ToolError):  # A home folder, say. Its top can still be listed.
        return [*map(as_typed, await workspace.entries(workspace.cwd))]
    top = len(str(workspace.cwd).rstrip("/")) + 1
    files = [as_typed(str(path)[top:]) for path in found.first]
    folders = {file[: slash.end()] for file in files for slash in re.finditer("/", file)}
    return [*files, *folders]


def _best(paths: list[str], query: str) -> list[str]:
    """Rank the paths: the start of a name first, then any part, then the letters in order."""

    def rank(path: str) -> int:
        if path.startswith(query) or f"/{query}" in path[path.rfind("/", 0, -1) :]:
            return 0
        letters = iter(path)
        return 1 if query in path else 2 if all(each in letters for each in query) else 3

    ranked = ((rank(path.lower()), len(path), path) for path in paths if path.isprintable())
    return [path for place, _, path in heapq.nsmallest(MOST_FOUND, ranked) if place < 3]
