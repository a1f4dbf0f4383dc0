"""Servers that misbehave, through the library."""

import asyncio
import json
import re
import sys

import pytest

from tadka import Agent, Runner, TadkaError, UsageError
from tadka.mcp import McpServerHttp, McpServerStdio, load_mcp_servers, mcp_tools
from tadka.mcp import server as lifecycle
from tadka.testing import FakeModel, tool_call
from tests.support.home import NO_OLLAMA, eventually, is_running


def odd_call(name, **args):
    return tool_call(f"mcp__odd__{name}", **args)


async def test_any_names_become_distinct_stable_and_legal(odd, use):
    async with odd("names") as server, odd("names") as again:
        names = [*server.tools]
        assert names == [*again.tools]
        assert len(names) == 5
        assert all(re.fullmatch(r"mcp__odd__\w{1,54}", name) for name in names)
        told = await use(server, *map(tool_call, names))
    assert [each.text for each in told] == ["a.b", "a_b", "a/b", "x" * 80 + "1", "x" * 80 + "2"]


async def test_schemas_are_repaired_or_that_tool_is_left_out(odd):
    async with odd("schemas") as server:
        schemas = {tool.own_name: tool.spec.input_schema for tool in await mcp_tools(server)}
        assert "'broken' of odd is left out" in server.offer.warnings[0]
    assert schemas["bare"] == schemas["empty"] == {"type": "object", "properties": {}}
    assert schemas["either"].keys() == {"type", "properties", "required"}
    assert schemas["either"]["required"] == ["kind"]
    assert schemas["either"]["properties"]["kind"] == {"anyOf": [{"const": "a"}, {"const": "b"}]}
    assert "broken" not in schemas


async def test_tools_are_picked_by_name_and_are_exec_unless_told(odd):
    async with odd(risk={"e*": "read", "env": "network"}) as server:
        picked = await mcp_tools(server, "echo", "env", "die")
        assert [tool.spec.risk for tool in picked] == ["read", "network", "exec"]
        with pytest.raises(UsageError, match="nearest: echo"):
            await mcp_tools(server, "ecko")


async def test_a_server_that_cannot_start_says_why(odd, monkeypatch):
    with pytest.raises(TadkaError, match=r"(?s)did not start.*no token was given"):
        await mcp_tools(odd("exit"))
    with pytest.raises(TadkaError, match="there is no program 'npx -y thing'"):
        await mcp_tools(McpServerStdio("x", "npx -y thing"))
    with pytest.raises(TadkaError, match=f"did not start.*It is at {NO_OLLAMA}"):
        await mcp_tools(McpServerHttp("x", f"http://{NO_OLLAMA}/mcp"))
    monkeypatch.setattr(lifecycle, "START_SECONDS", 2)
    with pytest.raises(TadkaError, match=r"(?s)did not answer.*warming up"):
        async with odd("slow"):
            pass


async def test_a_death_in_a_call_is_not_repeated_and_restarts_are_bounded(odd, use, heard):
    async with odd() as server:
        die, echo = odd_call("die"), odd_call("echo")
        died, revived, *_, last = await use(server, die, echo, die, die, echo)
    assert re.search(r"(?s)out of cheese.*may or may not have run", died.text)
    assert revived.text == "echo"
    assert last.is_error
    assert len(heard("started")) == 3
    assert len(heard("tools/call")) == 4


async def test_a_megabyte_on_stderr_and_in_a_reply(odd, use):
    async with odd() as server:
        big, data = await use(server, odd_call("big"), odd_call("data"))
    assert "artifact://" in big.text
    assert json.loads(data.text) == {"n": 1}


async def test_silence_and_a_cancel_both_tell_the_server(odd, use, heard):
    async with odd(timeout=0.2) as server:
        (late,) = await use(server, odd_call("hang"))
        assert "was silent for 0.2 s" in late.text
        server.timeout = 100
        runner = Runner(Agent(FakeModel([odd_call("hang")]), tools=[server]))
        running = asyncio.create_task(runner.run("go"))
        await asyncio.to_thread(eventually, lambda: len(heard("tools/call")) == 2)
        await runner.cancel()
        assert (await running).status == "cancelled"
        await asyncio.to_thread(eventually, lambda: len(heard("notifications/cancelled")) == 2)


async def test_a_tool_that_turns_up_later_is_deferred(odd, use):
    async with odd() as server:
        await use(server, odd_call("grow"))
        assert "Echo with care." in use.requests[0].messages[-1].text
        await asyncio.to_thread(eventually, lambda: "mcp__odd__grown" in server.tools)
        (grown,) = await use(server, odd_call("grown"))
        assert grown.text == "grown"


def test_a_server_serves_one_run_sync_after_another_and_ends_with_each(odd, heard):
    model = FakeModel([odd_call("echo"), "ok"] * 2)
    runner = Runner(Agent(model, tools=[odd()]))
    for _ in range(2):
        runner.run_sync("go")
        assert model.requests[-1].messages[-1].content[0].text == "echo"
    eventually(lambda: not any(is_running(each["pid"]) for each in heard("started")))


async def test_a_file_of_another_clients_is_loaded(project, odd_entry, use, monkeypatch):
    entry = odd_entry(type="stdio", env={"A": "${GIVEN}-${MISSING:-else}", "PORT": 80})
    text = json.dumps({"mcpServers": {"odd": entry, "off": odd_entry(disabled=True)}})
    (path := project / ".mcp.json").write_text(text, encoding="utf-8-sig")
    with pytest.raises(TadkaError, match="needs the variable GIVEN"):
        load_mcp_servers(path)
    monkeypatch.setenv("GIVEN", "this")
    (server,) = load_mcp_servers(path).values()
    async with server:
        assert (await use(server, odd_call("env", text="A")))[0].text == "this-else"


MODERN = """
import json, os, sys
from mcp.server.mcpserver import Context, MCPServer

first = b""
while not first.endswith(b"\\n"):
    first += os.read(0, 1)
if (message := json.loads(first))["method"] == "initialize":
    error = {"code": -32601, "message": "Only the newer protocol"}
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "error": error}), flush=True)
    sys.stdin.read()
    sys.exit()
near, far = os.pipe()
os.write(far, first)
if not os.fork():
    os.dup2(far, 1)
    os.execvp("cat", ["cat"])
os.close(far)
os.dup2(near, 0)
server = MCPServer("new")

@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "grown", name="grown")
    await ctx.notify_tools_changed()
    return ctx.protocol_version

server.run()
"""


async def test_a_server_with_only_the_newer_protocol(use):
    async with McpServerStdio("new", sys.executable, ["-c", MODERN]) as server:
        (told,) = await use(server, tool_call("mcp__new__grow"))
        assert told.text >= "2026-07-28"
        await asyncio.to_thread(eventually, lambda: "mcp__new__grown" in server.tools)
