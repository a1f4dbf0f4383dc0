"""Long work in a small window."""

import itertools
import json

import pytest

from tadka import Agent, ContextOverflow, Runner, State, task_tools, tool
from tadka.store import SqliteStore
from tadka.testing import FakeModel, tool_call
from tadka.tools import pin
from tadka.tools.read import read
from tadka_protocol.events import Compacted, ToolFinished
from tadka_protocol.messages import Message, Text
from tests.support.model_server import Reply, call
from tests.support.raw import of_type


@tool(risk="read")
async def look(n: int) -> str:
    return f"{n} " + "x" * 1000


def rounds(count, first=()):
    script = itertools.chain(first, (tool_call("look", n=n) for n in range(count)))
    return lambda _: next(script, "Done.")


async def test_a_thousand_rounds_fit_in_16000_tokens_and_keep_what_is_pinned(windowed):
    first = [tool_call("pin", text="Use é, not e."), tool_call("task_create", subject="Sweep all")]
    model = windowed(16_000, rounds(1000, first))
    agent = Agent(model, tools=[look, pin, *task_tools()], context_window=16_000, max_turns=None)
    (state := State()).pin("Step 1, then 2.", key="plan")
    result = await Runner(agent, state=state).run("Look at everything.")
    assert (result.status, result.output_text) == ("completed", "Done.")
    assert len(model.requests) == 1003  # So none overflowed.
    assert len(model.summaries) > 10
    assert all(request.must_answer or not request.tools for request in model.summaries)
    start, *tail = model.requests[-1].messages
    for kept in ("Look at everything.", "Use é, not e.", "Sweep all", "Step 1, then 2."):
        assert start.text.count(kept) == 1
    assert tail[-1].content[0].text.startswith("999 ")
    assert sum(isinstance(event, ToolFinished) for event in state.history) == 1002


async def test_an_overflow_compacts_when_the_window_is_unknown_and_shrinks_its_input(windowed):
    model = windowed(3_000, rounds(40))
    assert (await Runner(Agent(model, tools=[look])).run("go")).status == "completed"
    assert model.summaries


async def test_a_summary_request_that_overflows_is_shrunk(windowed):
    model = windowed(10**6, rounds(30))
    runner = Runner(Agent(model, tools=[look]))
    await runner.run("go")
    model.window = 1_500
    assert (await runner.compact()).status == "completed"
    assert len(model.summaries) > 1
    assert runner.state.messages[0].role == "notice"


async def test_a_summary_that_fails_keeps_the_history(windowed):
    model = windowed(10**6, rounds(10))
    runner = Runner(Agent(model, tools=[look]))
    await runner.run("go")
    before, model.window = [*runner.state.messages], 1
    assert (await runner.compact()).status == "failed"
    assert runner.state.messages == before


async def test_when_every_request_overflows_it_stops_and_names_the_cause(windowed):
    def overflow(request):
        raise ContextOverflow("The prompt is too long.")

    model = windowed(10**6, rounds(10))
    runner = Runner(Agent(model, instructions="rule " * 9_000, tools=[look]))
    await runner.run("go")
    model.reply, model.requests = overflow, []
    result = await runner.run("more")
    assert (result.status, result.error.kind) == ("failed", "overflow")
    assert "filled by the system prompt" in result.error.message
    assert len(model.requests) == 3


async def test_pins_outlast_summaries_in_other_processes(tmp_path):
    with SqliteStore(tmp_path / "s.db") as store:
        (state := State()).pin("Keep this.")
        for _ in range(3):
            model = FakeModel(["word " * 900, "Short.", "ok"])
            runner = Runner(Agent(model), state=state, store=store)
            await runner.run("go")
            await runner.compact()
            state = store.load(state.session_id)
    assert sum(isinstance(event, Compacted) for event in state.history) == 3
    assert [m.text.count("Keep this.") for m in state.messages] == [1]


def test_compact_and_context_in_the_daemon(client, server):
    assert "the tool list" in client.command("context")["text"]
    cached = Reply("word " * 3000, usage=(4000, 5), cached=3000)
    server.script(call("read", path="notes.txt"), cached, "The summary.", "ok")
    client.run("First request.")
    shown = client.command("context")["text"]
    assert "replies" in shown.splitlines()[1]
    assert "75% of the last request" in shown
    assert client.wait(client.command("compact", "the number")["runId"])["status"] == "completed"
    assert "the number" in server.requests[2].prompt
    assert "tool_choice" not in server.requests[2].body
    client.run("Next.")
    assert b"The summary." in server.requests[3].raw
    assert b"word word" not in server.requests[3].raw
    assert len(of_type(client.history(), "compacted")) == 1


@pytest.mark.slow
def test_nearly_every_request_extends_the_one_before(connect, server, project, put):
    put("big.txt", ("x" * 99 + "\n") * 150)
    put(".tadka/settings.json", json.dumps({"models": {"m": {"contextWindow": 200_000}}}))
    client, script = connect(), (call("read", path="big.txt", limit=200 + n) for n in range(70))
    client.new(project, model="anthropic:m")
    server.respond = lambda heard: (
        "Sum." if "only the summary" in heard.prompt else next(script, "ok")
    )
    assert client.run("go")["status"] == "completed"
    assert of_type(client.events, "compacted")
    assert server.share_extending() >= 0.95


def test_skills_and_a_folders_instructions_outlast_a_summary(connect, server, project, put):
    put(".claude/skills/ship/SKILL.md", "---\ndescription: Ships.\n---\nNever on Friday.")
    put(".claude/skills/lore/SKILL.md", "---\ndescription: Lore.\n---\nOld tales.")
    put("api/AGENTS.md", "Tabs only.")
    put("api/a.py", "pass")
    put("big.txt", ("x" * 99 + "\n") * 100)
    put(".tadka/settings.json", json.dumps({"models": {"m": {"contextWindow": 12_000}}}))
    paths = ["skill://lore", "api/a.py", *["big.txt"] * 4]
    script = iter([call("read", path=path) for path in paths])
    (client := connect()).new(project, model="anthropic:m")
    server.respond = lambda heard: (
        "Sum." if "only the summary" in heard.prompt else next(script, "ok")
    )
    client.wait(client.command("ship")["runId"])
    last = json.dumps(server.requests[-1].body["messages"])
    assert "Old tales" not in last
    assert all(kept in last for kept in ("Never on Friday.", "skill://lore", "Tabs only."))


async def test_a_summary_that_is_cut_off_never_replaces_the_history():
    cut = Message(role="assistant", content=[Text(text="The user wan")], stop_reason="length")

    class Cutting(FakeModel):
        async def complete(self, request, stream):
            reply = await super().complete(request, stream)
            return cut if reply.text == "cut" else reply

    runner = Runner(Agent(Cutting(["word " * 900, "cut", "cut", "cut", "Whole."])))
    await runner.run("go")
    assert (await runner.compact()).status == "failed"
    assert runner.state.messages[0].text == "go"
    await runner.compact()
    assert "Whole." in runner.state.messages[0].text
    assert runner.state.usage.requests == 5


async def test_results_that_the_model_has_not_seen_are_not_summarized():
    looks = [tool_call("look", n=n) for n in range(30)]
    model = FakeModel([[tool_call("look", n=n) for n in (98, 99)], looks, "Short.", "Done."])
    await Runner(Agent(model, tools=[look, read], context_window=6_000)).run("go")
    results = model.requests[-1].messages[-1].content
    assert results[0].text.startswith("0 xxx")
    assert "read artifact://" in results[29].text
