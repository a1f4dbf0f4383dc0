"""Making a connection an editor: any client that opens a document is one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lsprotocol import types

from tadka.server.connection import Connection
from tadka.server.editor import actions
from tadka.server.editor.documents import Documents
from tadka.server.editor.plain import PlainEditor
from tadka.server.hub import Hub


@asynccontextmanager
async def as_editor(hub: Hub, client: Connection) -> AsyncIterator[None]:
    endpoint = client.endpoint
    documents = Documents(endpoint, hub.editors)
    plain = PlainEditor(hub, client, documents.own_sessions)

    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        if (buffer := documents.by_uri.get(params.text_document.uri)) is None:
            return []
        found = [each async for each in plain.offers(buffer.path)] if endpoint.is_plain else []
        only = [f"{getattr(kind, 'value', kind)}." for kind in params.context.only or ()]
        return [
            each
            for each in (*found, *actions.prompts(buffer, params))
            if not only or f"{each.kind}.".startswith(tuple(only))
        ]

    endpoint.commands = [actions.PROMPT, actions.ANSWER, actions.SHOW, actions.CANCEL]
    endpoint.handlers |= {
        **documents.handlers,
        types.TEXT_DOCUMENT_CODE_ACTION: code_actions,
        types.WORKSPACE_EXECUTE_COMMAND: plain.execute,
        types.WINDOW_WORK_DONE_PROGRESS_CANCEL: lambda params: plain.cancel(params.token),
    }
    try:
        yield
    finally:
        hub.editors.connected.discard(documents)
        await plain.close()
