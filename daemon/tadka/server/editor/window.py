"""Showing things in an editor that has no plugin, with LSP's `window/` methods."""

import asyncio
import tempfile
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tadka.server.rpc.endpoint import Endpoint
from tadka_protocol.text import harmless, one_line

REPLY_SECONDS = 5
MAX_MESSAGE = 200


class Window:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint

    def show_message(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        message = types.ShowMessageParams(kind, f"Tadka: {harmless(text)}")
        self._endpoint.window_show_message(message)

    async def show(self, text: str, suffix: str = ".md", after: str = "") -> None:
        """Show a short line as a message, and more as a file that lasts as long as the client.

        `after` ends the message, or is a message of its own beside the file.
        """
        if len(text := text.strip()) > MAX_MESSAGE or "\n" in text:
            path = Path(self._folder.name, f"tadka-{uuid.uuid4().hex[:6]}{suffix}")
            await asyncio.to_thread(path.write_text, f"{harmless(text)}\n", encoding="utf-8")
            params = types.ShowDocumentParams(path.as_uri(), take_focus=True)
            if (await self._ask(types.WINDOW_SHOW_DOCUMENT, params)).get("success"):
                if after:
                    self.show_message(after.strip())
                return
            text = f"{one_line(text, MAX_MESSAGE)} (All of it: {path})"
        self.show_message(text + after)

    async def choose(self, text: str, labels: list[str]) -> str | None:
        """Ask the user to pick a label. Return None if they don't, or the editor can't ask."""
        actions = [types.MessageActionItem(harmless(label)) for label in labels]
        params = types.ShowMessageRequestParams(types.MessageType.Warning, harmless(text), actions)
        reply = await self._ask(types.WINDOW_SHOW_MESSAGE_REQUEST, params, None)
        chosen = (label for label in labels if harmless(label) == reply.get("title"))
        return next(chosen, None)

    @asynccontextmanager
    async def progress(self, token: str) -> AsyncIterator[Callable[[str], None]]:
        """Show progress, if the editor can. Yield a function that sets its text."""

        def send(value: object) -> None:
            if is_shown:
                self._endpoint.progress(types.ProgressParams(token, value))

        window = self._endpoint.client_capabilities.window
        if is_shown := window and window.work_done_progress:
            create = types.WorkDoneProgressCreateParams(token)
            await self._ask(types.WINDOW_WORK_DONE_PROGRESS_CREATE, create)
        send(types.WorkDoneProgressBegin("Tadka", cancellable=True, message="Working"))
        try:
            yield lambda text: send(types.WorkDoneProgressReport(message=one_line(text, 80)))
        finally:
            send(types.WorkDoneProgressEnd())

    def close(self) -> None:
        if "_folder" in vars(self):
            self._folder.cleanup()

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="tadka-")

    async def _ask(
        self, method: str, params: object, seconds: float | None = REPLY_SECONDS
    ) -> dict[str, Any]:
        """Send the editor a request, and return its result. Any failure gives an empty one."""
        with suppress(JsonRpcException, ConnectionError, TimeoutError):
            async with asyncio.timeout(seconds):
                reply = await self._endpoint.request(method, params)
            if isinstance(reply, dict):
                return reply
        return {}
