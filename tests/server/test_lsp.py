"""The parts of a connection that no request shows: what it holds on to."""

import asyncio
import json

import pytest

from tadka.server.lsp import language_server

URI = "file:///a.py"


class Editor:
    def __init__(self, text):
        self.sent = []
        self.endpoint = language_server({}, lambda body: self.sent.append(json.loads(body)), print)
        self.send("initialize", {"capabilities": {}}, id=1)
        document = {"uri": URI, "languageId": "python", "version": 1, "text": text}
        self.send("textDocument/didOpen", {"textDocument": document})

    def send(self, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        self.endpoint.receive(json.dumps(message).encode())


async def test_changes_leave_nothing_behind():
    editor = Editor("\n")
    editor.endpoint.handlers["textDocument/didChange"] = (heard := []).append
    for version in range(50):
        document = {"uri": URI, "version": version}
        editor.send("textDocument/didChange", {"textDocument": document, "contentChanges": []})
    assert len(heard) == 50
    assert editor.endpoint._request_futures == {}


async def test_a_request_to_a_client_fails_when_it_goes():
    editor = Editor("")
    asking = asyncio.create_task(editor.endpoint.request("tool/call", {}))
    await asyncio.sleep(0)
    editor.endpoint.disconnect()
    for request in (asking, editor.endpoint.request("tool/call", {})):
        with pytest.raises(ConnectionError):
            await request


async def test_a_request_that_is_given_up_is_cancelled_and_forgotten():
    editor = Editor("")
    asking = asyncio.create_task(editor.endpoint.request("tool/call", {}))
    await asyncio.sleep(0)
    asking.cancel()
    await asyncio.wait([asking])
    await asyncio.sleep(0)
    assert editor.sent[-1]["params"] == {"id": editor.sent[-2]["id"]}
    assert editor.endpoint._request_futures == {}
