"""However a connection fails, the user reads plain words and never a library's."""

import asyncio
import re
import socket
import struct

import pytest

from tadka.kernel.errors import ProviderError
from tadka.providers import Anthropic
from tests.providers.talk import QUICK, Recorder, ask

OK = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
CHUNKED = OK + b"transfer-encoding: chunked\r\n\r\n"
CLOSED = "the connection was closed"


@pytest.mark.parametrize(
    ("scheme", "answer", "words"),
    [
        ("http", b"", CLOSED),
        ("http", None, "connection reset by peer"),
        ("http", CHUNKED + b"5\r\n: hi\n\r\n", CLOSED),
        ("http", OK + b"content-length: 99\r\n\r\n: hi\n", CLOSED),
        ("http", b"SSH-2.0-OpenSSH\r\n\r\n", "its answer was not valid HTTP"),
        ("http", OK + b"content-encoding: gzip\r\n\r\nnot gzip", "compressed data is damaged"),
        ("http", OK + b'\r\ndata: {"type": \n\n', "part of it is not valid JSON"),
        ("http", OK + b'\r\ndata: {"type":"message_start","message":7}\n\n', "unexpected shape"),
        ("https", b"HTTP/1.1 400 Bad Request\r\n\r\n", "the URL may need http://"),
        ("https", b"", CLOSED),
    ],
)
async def test_a_broken_answer_is_explained_in_plain_words(scheme, answer, words):
    async def serve(reader, writer):
        request = await reader.read(65_536)
        has_body = request.startswith(b"POST")
        while has_body and not request.endswith(b"}"):
            request = await reader.read(65_536) or b"}"
        if answer is None:
            at_once = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, at_once)
        else:
            writer.write(answer)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        provider, stream = Anthropic(base_url=url, api_key="key", patience=QUICK), Recorder()
        with pytest.raises(ProviderError) as failure:
            await ask(provider, stream=stream)
    assert stream.retries
    for text in (str(failure.value), *(reason for reason, _ in stream.retries)):
        assert words in text
        assert not re.search(r"Error|Errno|[<\[]|\.c:", text)
