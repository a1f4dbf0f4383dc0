"""The LSP methods that every connection serves, since any client may open a document."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from lsprotocol import types

from tadka.server.editor import actions
from tadka.server.editor.documents import Documents
from tadka.server.editor.plain import PlainEditor
from tadka.server.rpc.connection import Connection
from tadka.server.sessions.hub import Hub
from tadka.workspace.paths import repository
from tadka_protocol.methods import DIAGNOSTICS


@asynccontextmanager
async def as_editor(hub: Hub, client: Connection) -> AsyncIterator[None]:
    """Register an editor's handlers for the client, and drop its documents and tasks at the end."""
    endpoint = client.endpoint
    documents = Documents(endpoint, hub.editors)
    plain = PlainEditor(hub, client, documents)

    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        if (buffer := documents.by_uri.get(params.text_document.uri)) is None:
            return []
        found, top = [], None
        if endpoint.is_plain:  # A plugin has its own ways to answer, review and merge.
            found += [each async for each in plain.run_actions(buffer.path)]
            found += await plain.review.actions(buffer, params)
            top = repository(buffer.path.parent)
        found += actions.prompt_actions(buffer, params, with_worktree=bool(top))
        if top and not actions.is_automatic(params):
            found += [each async for each in plain.board.actions(top)]
        only = tuple(f"{getattr(kind, 'value', kind)}." for kind in params.context.only or ())
        return [each for each in found if not only or f"{each.kind}.".startswith(only)]

    def follow(method: str, handler: Callable[[Any], None]) -> None:
        def on_notification(params: Any) -> None:
            handler(params)
            plain.review.refresh(params.text_document.uri)

        endpoint.register(method, on_notification)

    endpoint.commands = actions.COMMANDS
    follow(types.TEXT_DOCUMENT_DID_OPEN, documents.did_open)
    follow(types.TEXT_DOCUMENT_DID_CHANGE, documents.did_change)
    follow(types.TEXT_DOCUMENT_DID_SAVE, documents.did_save)
    follow(types.TEXT_DOCUMENT_DID_CLOSE, documents.did_close)
    endpoint.register(DIAGNOSTICS, documents.set_diagnostics)
    endpoint.register(types.TEXT_DOCUMENT_CODE_ACTION, code_actions)
    endpoint.register(types.WORKSPACE_EXECUTE_COMMAND, plain.execute)
    endpoint.register(types.WINDOW_WORK_DONE_PROGRESS_CANCEL, lambda p: plain.cancel(p.token))
    hub.reviewers.add(plain.review.refresh)
    try:
        yield
    finally:
        hub.reviewers.discard(plain.review.refresh)
        hub.editors.connected.discard(documents)
        await plain.close()
