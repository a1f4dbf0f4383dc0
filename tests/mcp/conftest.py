import json
import shutil
import sys
from pathlib import Path

import pytest

from tadka import Agent, Runner
from tadka.mcp import McpServerStdio
from tadka.testing import FakeModel
from tests.support.programs import lacking, needs

HERE = Path(__file__).parent


@pytest.fixture
def odd_entry():
    """The settings of the odd server."""
    return lambda *habits, **more: {
        "command": sys.executable,
        "args": [str(HERE / "odd_server.py"), *habits],
        **more,
    }


@pytest.fixture
def odd(project, odd_entry):
    return lambda *habits, **more: McpServerStdio("odd", cwd=project, **odd_entry(*habits, **more))


@pytest.fixture
def heard(project):
    """What the odd server was sent with that method."""

    def heard(method):
        log = project / "heard.jsonl"
        lines = log.read_text().splitlines() if log.exists() else []
        return [message for message in map(json.loads, lines) if message.get("method") == method]

    return heard


@pytest.fixture
def use():
    """Has an agent with the server make these calls, one in each turn, and gives their results."""

    async def use(server, *calls, host=None):
        model = FakeModel([*calls, "Done."])
        result = await Runner(Agent(model, tools=[server]), host=host).run("go")
        assert result.status == "completed"
        use.requests = model.requests
        return [m.content[0] for m in model.requests[-1].messages if m.role == "tool"]

    return use


@pytest.fixture
def peer():
    """The command of a program from npm."""

    def peer(name):
        needs("node")
        if not (program := HERE / "peers/node_modules/.bin" / name).exists():
            lacking("run `npm ci --prefix tests/mcp/peers`")
        return [shutil.which("node"), str(program)]

    return peer
