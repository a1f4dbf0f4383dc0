"""A daemon of an earlier build ignores `until` and `worktree`, so no client sends it either."""

import json
import socketserver
import threading

import pytest

from tadka_clients.client import Client
from tadka_clients.connection.jsonrpc import encode
from tadka_clients.errors import RequestError
from tadka_protocol import VERSION
from tadka_protocol.framing import Frames

RESULTS = {
    "daemon/status": {"version": VERSION, "outdated": False},
    "initialize": {"capabilities": {"experimental": {"tadka": {"protocol": 1}}}},
    "session/new": {"sessionId": "ses_1"},
}


@pytest.fixture
def asked(cold_home):
    """Stand in for that daemon, and give the methods of its sessions that were asked for."""
    methods = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            frames = Frames()
            while data := self.request.recv(65_536):
                for message in map(json.loads, frames.feed(data)):
                    if message["method"].startswith("session/"):
                        methods.append(message["method"])
                    if "id" in message:
                        result = RESULTS.get(message["method"], {})
                        self.request.sendall(encode(id=message["id"], result=result))

    cold_home.path.mkdir(mode=0o700, exist_ok=True)
    with socketserver.ThreadingUnixStreamServer(cold_home.socket, Handler) as daemon:
        threading.Thread(target=daemon.serve_forever, args=[0.01]).start()
        yield methods
        daemon.shutdown()


@pytest.mark.parametrize(
    ("name", "value", "methods"),
    [("worktree", "fix", []), ("until", "false", ["session/new", "session/delete"])],
)
def test_a_command_refuses_before_any_prompt(cold_home, asked, name, value, methods):
    done = cold_home.tadka("run", f"--{name}={value}", "Go.")
    assert f"which would ignore `{name}`. End it with `tadka stop`" in done.stderr
    assert (done.returncode, asked) == (1, methods)


async def test_the_async_client_refuses_too(cold_home, asked, project):
    async with Client(cold_home.env) as client:
        with pytest.raises(RequestError, match="would ignore `worktree`"):
            await client.new(project, worktree=True)
        await client.new(project)
    assert asked == ["session/new"]
