"""The daemon's MCP servers. Sessions share one that has the same settings and folder."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tadka.fitting import keyless
from tadka.kernel.errors import TadkaError
from tadka.mcp import McpServer, McpServerStdio
from tadka.mcp.config import McpSettings, expanded, make_server
from tadka.providers.roster import Roster

IDLE_SECONDS = 600


@dataclass
class Servers:
    """Those of one session."""

    usable: dict[str, McpServer] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)
    """Why each of the others can't even be tried."""

    @property
    def warnings(self) -> list[str]:
        found = [*self.broken.values()]
        for server in self.usable.values():
            found += server.offer.warnings if server.offer else ()
            found += [f"{server.problem} See /mcp."] * (server.status == "failed")
            found += [f"Sign in to {server.name} at {server.sign_in}"] * bool(server.sign_in)
        return found


class McpPool:
    def __init__(self, home: Path, in_use: Callable[[], set[McpServer]]) -> None:
        self._home, self._in_use = home, in_use
        self._servers: dict[tuple[str, Path, str], McpServer] = {}
        self._sweeping: asyncio.Task[None] | None = None

    def get(
        self, listed: Mapping[str, McpSettings], cwd: Path, env: Mapping[str, str], roster: Roster
    ) -> Servers:
        """Each is started in the background."""
        found = Servers()
        for name, written in listed.items():
            try:
                settings, secrets = expanded(name, written, env)
                folder = (
                    cwd / os.path.expanduser(settings.cwd or "") if settings.command else Path()
                )
                if (key := (name, folder, settings.model_dump_json())) not in self._servers:
                    self._servers[key] = make_server(name, settings, cwd, self._home)
            except TadkaError as error:
                found.broken[name] = str(error)
                continue
            server = found.usable[name] = self._servers[key]
            server.secrets |= secrets
            if isinstance(server, McpServerStdio):
                server.env = keyless(env, roster) | settings.env
            server.start()
        if self._servers and (self._sweeping is None or self._sweeping.done()):
            self._sweeping = asyncio.create_task(self._sweep())
        return found

    async def close(self) -> None:
        if self._sweeping:
            self._sweeping.cancel()
        await asyncio.gather(*(server.close() for server in self._servers.values()))

    async def _sweep(self) -> None:
        while self._servers:
            await asyncio.sleep(IDLE_SECONDS / 10)
            for key, server in [*self._servers.items()]:
                if server in self._in_use():
                    server.used_at = time.monotonic()
                elif time.monotonic() - server.used_at > IDLE_SECONDS:
                    await self._servers.pop(key).close()
