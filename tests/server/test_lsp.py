"""The parts of a connection that no request shows yet: documents, and what it holds on to."""

import asyncio
import json

import pytest

from tadka.server.lsp import language_server

URI = "file:///a.py"


class Editor:
    def __init__(self, text, encoding="utf-16"):
        self.sent = []
        self.endpoint = language_server({}, lambda body: self.sent.append(json.loads(body)), print)
        capabilities = {"general": {"positionEncodings": [encoding]}}
        self.send("initialize", {"capabilities": capabilities}, id=1)
        document = {"uri": URI, "languageId": "python", "version": 1, "text": text}
        self.send("textDocument/didOpen", {"textDocument": document})

    def send(self, method, params, **more):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **more}
        self.endpoint.receive(json.dumps(message).encode())

    def insert(self, line, character, text):
        at = {"line": line, "character": character}
        change = {"range": {"start": at, "end": at}, "text": text}
        document = {"uri": URI, "version": 2}
        self.send("textDocument/didChange", {"textDocument": document, "contentChanges": [change]})
        return self.endpoint.workspace.get_text_document(URI).source


@pytest.mark.parametrize("odd", ["\f", "\u2028", "\x85", "\x1c"])
async def test_only_cr_and_lf_end_a_line(odd):
    assert Editor(f"a{odd}b\r\nc\rd\n").insert(2, 1, "!") == f"a{odd}b\r\nc\rd!\n"


async def test_each_connection_has_its_own_position_encoding():
    narrow, wide = Editor("é😀x\n", "utf-8"), Editor("é😀x\n", "utf-16")
    assert narrow.sent[0]["result"]["capabilities"]["positionEncoding"] == "utf-8"
    assert narrow.insert(0, 6, "!") == wide.insert(0, 3, "!") == "é😀!x\n"


async def test_changes_leave_nothing_behind():
    editor = Editor("\n")
    for _ in range(50):
        text = editor.insert(0, 0, "x")
    assert text == "x" * 50 + "\n"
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
