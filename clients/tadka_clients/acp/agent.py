"""ACP's requests, each passed on to the daemon."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, cast

import acp
from acp import schema

from tadka_clients.acp.choices import Choices
from tadka_clients.acp.conversation import Conversation
from tadka_clients.acp.prompts import lent_servers
from tadka_clients.client import Client, Session
from tadka_clients.errors import ClientError, RequestError
from tadka_protocol import VERSION
from tadka_protocol import methods as m
from tadka_protocol.codes import Code

_CODES = {Code.INVALID_PARAMS: -32602, Code.NOT_FOUND: -32002}


def serve(defaults: dict[str, Any]) -> None:
    async def main() -> None:
        agent = Agent(defaults)
        try:
            await acp.run_agent(cast(acp.Agent, agent))
        finally:
            await agent.close()

    asyncio.run(main())


@contextmanager
def _as_acp_errors() -> Iterator[None]:
    """Raise our errors as ACP's, or its library would hide their text behind "Internal error"."""
    try:
        yield
    except ClientError as error:
        code = _CODES.get(cast(Code, error.code)) if isinstance(error, RequestError) else None
        raise acp.RequestError(code or Code.INTERNAL_ERROR, str(error)) from None


def _listed_title(info: m.SessionInfo) -> str:
    """Return a session's title. One that `/worktree` has just made has only its branch."""
    return f"[{info.worktree.branch}] {info.title}".strip() if info.worktree else info.title


class Agent:
    _editor: acp.Client

    def __init__(self, defaults: dict[str, Any]) -> None:
        self._defaults = defaults
        self._client = Client()
        self._open: dict[str, Conversation] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._open.values()))
        await self._client.close()

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        listing = schema.SessionListCapabilities()
        return schema.InitializeResponse(
            protocol_version=1,
            agent_info=schema.Implementation(name="tadka", title="Tadka", version=VERSION),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(list=listing),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        if not os.path.isabs(cwd):
            raise acp.RequestError(Code.INVALID_PARAMS, "`cwd` must be an absolute path.")
        with _as_acp_errors():
            servers = lent_servers(mcp_servers)
            session = await self._client.new(cwd, mcp_servers=servers, **self._defaults)
            choices = await self._follow(session)
        return schema.NewSessionResponse(
            session_id=session.id, modes=choices.modes, config_options=choices.options
        )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _as_acp_errors():
            session = await self._client.open(session_id, mcp_servers=lent_servers(mcp_servers))
            choices = await self._follow(session)
        return schema.LoadSessionResponse(modes=choices.modes, config_options=choices.options)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_acp_errors():
            params = m.ListParams(cwd=cwd, started_here=True, cursor=cursor)
            page = await self._client.request(m.LIST, params)
        listed = [
            schema.SessionInfo(
                session_id=each.session_id,
                # An editor lists a session under the folder that it has open.
                cwd=cwd or (each.worktree.origin if each.worktree else each.cwd),
                title=_listed_title(each),
                updated_at=datetime.fromtimestamp(each.updated_at, UTC).isoformat(),
            )
            for each in page.sessions
            if each.title or each.worktree
        ]
        return schema.ListSessionsResponse(sessions=listed, next_cursor=page.next_cursor)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        with _as_acp_errors():
            stop_reason = await self._conversation(session_id).prompt(prompt)
        return schema.PromptResponse(stop_reason=stop_reason)

    async def cancel(self, session_id: str, **_: Any) -> None:
        with _as_acp_errors():
            await self._conversation(session_id).cancel()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        await self.set_config_option("mode", session_id, mode_id)
        return schema.SetSessionModeResponse()

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        conversation = self._conversation(session_id)
        if config_id not in ("mode", "model") or not isinstance(value, str):
            raise acp.RequestError(Code.INVALID_PARAMS, "The options are `mode` and `model`.")
        with _as_acp_errors():
            await conversation.session.configure(**cast(Any, {config_id: value}))
            conversation.choices.update(await conversation.session.get())
        return schema.SetSessionConfigOptionResponse(config_options=[*conversation.choices.options])

    async def _follow(self, session: Session) -> Choices:
        """Replay a session to the editor and keep following it. Return its mode and model."""
        if earlier := self._open.pop(session.id, None):
            await earlier.close()
        self._open[session.id] = opened = Conversation(self._editor, session, await session.get())
        await opened.wait_for_replay()
        return opened.choices

    def _conversation(self, session_id: str) -> Conversation:
        if session_id not in self._open:
            problem = f"The session {session_id[:64]!r} is not open here. Load it first."
            raise acp.RequestError(_CODES[Code.NOT_FOUND], problem)
        return self._open[session_id]
