"""Requests keep the start that the provider has cached, byte for byte."""

import json
from os.path import commonprefix
from types import SimpleNamespace

import pytest

from tadka import Agent, Runner, tool
from tadka.providers import Anthropic, ModelFacts, OpenAIChat, OpenAIResponses
from tadka.store import SqliteStore
from tadka_protocol.events import Elided
from tadka_protocol.messages import ToolSpec
from tests.providers.talk import WIRES, connect
from tests.support.model_server import Reply, call

MODELS = {"anthropic": "claude-sonnet-5-5", "openai-responses": "gpt-5.4"}
late_wires = pytest.mark.parametrize("wire", MODELS)
every_wire = pytest.mark.parametrize("wire", WIRES)
SEARCH = call("search_tools", query="weather")


@tool(risk="read")
async def look(size: int = 4000) -> str:
    """Look around."""
    return "x" * size


@tool(risk="read")
async def weather() -> str:
    """Tell the weather."""
    return "Sunny."


@tool(risk="read")
async def tide() -> str:
    """Tell the tide."""
    return "High."


def agent(server, wire, late=True, deferred=(weather, tide), **options):
    model = MODELS.get(wire, "m")
    provider = connect(server, wire, models={model: ModelFacts(late_tools=late)})
    return Agent(model, provider=provider, tools=[look], deferred_tools=deferred, **options)


def thinking(*calls):
    return Reply(thinking="Hmm.", calls=calls)


def extends(later, earlier):
    return later.cacheable.startswith(earlier.cacheable)


def all_extend(requests):
    return all(map(extends, requests[1:], requests))


@late_wires
@pytest.mark.parametrize("loading", [[SEARCH], [call("look"), SEARCH], [call("weather")]])
async def test_loading_a_tool_keeps_the_prefix_and_the_thinking(server, wire, loading):
    server.script(thinking(call("look")), thinking(*loading), thinking(call("tide")), "ok")
    await Runner(agent(server, wire, effort="high")).run("go")
    shown = [heard.tools[2:] for heard in server.requests]
    assert shown == [[], [], ["weather"], ["weather", "tide"]]
    assert all_extend(server.requests)
    last = server.requests[-1]
    assert sum(said.thinking == "Hmm." for said in last.messages) == 3
    assert "High." in [result.text for result in last.results]
    assert server.refusals == []


@every_wire
async def test_without_the_providers_support_a_loaded_tool_joins_the_list(server, wire):
    server.script(SEARCH, "ok")
    await Runner(agent(server, wire, late=None)).run("go")
    assert len(server.requests[1].body["tools"]) == 3
    assert b"defer_loading" not in server.requests[1].raw


def test_a_setting_turns_it_on_at_a_gateway(client, server, project, put):
    put(".tadka/settings.json", json.dumps({"models": {"m": {"lateTools": True}}}))
    client.new(project, model="anthropic:m")
    server.script(call("search_tools", query="what date is it"), call("task_list"), "ok")
    client.run("go")
    assert server.requests[-1].tools[-2:] == ["current_time", "task_list"]
    assert all_extend(server.requests)


def test_the_vendors_newer_models_have_it_unasked_and_gateways_do_not():
    def has(wire, model, **options):
        return bool(wire(api_key="k", env={}, **options)._guess(model).late_tools)

    assert all(has(Anthropic, f"claude-{name}") for name in ("haiku-4-5", "opus-5", "sonnet-5-5"))
    assert not any(has(Anthropic, f"claude-{name}") for name in ("opus-4-1", "sonnet-4-20250514"))
    assert [has(OpenAIResponses, f"gpt-{n}") for n in ("5.2", "5.4", "6-sol")] == [0, 1, 1]
    assert not has(OpenAIChat, "gpt-5.4")
    assert not has(Anthropic, "claude-opus-5", base_url="http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("wire", "words"),
    [
        ("anthropic", "Input tag 'tool_reference' does not match the expected: 'text', 'image'"),
        ("anthropic", "tools.2.defer_loading: Extra inputs are not permitted"),
        ("openai-responses", "Invalid value: 'additional_tools'. Supported: 'input_image'."),
    ],
)
async def test_a_refusal_falls_back_to_the_list_for_the_session(server, wire, words):
    server.script(SEARCH, Reply(status=400, error=words), call("tide"), "ok")
    assert (await Runner(agent(server, wire)).run("go")).output_text == "ok"
    listed = [[each["name"] for each in heard.body["tools"]][2:] for heard in server.requests[2:]]
    assert listed == [["weather"], ["weather", "tide"]]


@late_wires
async def test_the_prefix_outlasts_a_restart_and_a_visit_to_other_providers(server, wire, tmp_path):
    server.script(thinking(SEARCH), call("tide"))
    server.respond = lambda heard: "ok"
    with SqliteStore(tmp_path / "s.db") as store:
        runner = Runner(agent(server, wire), store=store)
        await runner.run("go")
        for each in (*WIRES, wire):
            state = store.load(runner.state.session_id)
            await Runner(agent(server, each), state=state, store=store).run("again")
            assert server.requests[-1].tools[2:] == ["weather", "tide"]
    assert all_extend([heard for heard in server.requests if heard.wire == wire])
    assert server.refusals == []


@late_wires
async def test_a_late_tool_outlasts_elision_and_going_back(server, wire):
    server.script([SEARCH, call("look")], "ok", "ok", "ok")
    runner = Runner(agent(server, wire))
    runner.state.add_notice("Start.")
    start = runner.state.snapshot()
    await runner.run("go")
    runner.state._record(Elided(stubs=dict.fromkeys(runner.state.call_ids, "[Elided]"), tokens=1))
    await runner.run("more")
    assert [said.loaded for said in server.requests[-1].messages if said.loaded] == [["weather"]]
    runner.state.restore(start)
    await runner.run("anew")
    assert server.requests[-1].tools[2:] == ["weather"]
    assert server.refusals == []


@late_wires
async def test_of_500_deferred_tools_only_the_loaded_one_is_sent(server, wire):
    many = [
        SimpleNamespace(spec=ToolSpec(name=f"tool_{n}"), prepare=weather.prepare)
        for n in range(500)
    ]
    server.script(call("search_tools", query="tool_250"), "ok")
    await Runner(agent(server, wire, deferred=many)).run("go")
    first, second = server.requests
    assert second.tools[2:] == ["tool_250"]
    assert len(second.raw) - len(first.raw) < 800


@every_wire
@pytest.mark.parametrize("effort", [None, "high"])
async def test_the_summary_request_continues_a_cached_one(server, wire, effort):
    # One tool is loaded in what is summarized, and one in the tail that is kept.
    looks = [thinking(call("look", size=4000 + n)) for n in range(4)]
    server.script(SEARCH, *looks, call("tide"), "ok", "The summary.", "ok")
    runner = Runner(agent(server, wire, effort=effort))
    await runner.run("go")
    await runner.compact()
    *_, last, summary = server.requests
    kept = commonprefix([last.cacheable, summary.cacheable])  # noqa: RUF071
    assert b"x" * 4003 in kept
    assert len(summary.cacheable) - len(kept) < 800  # Only the instruction is new.
    await runner.run("more")
    assert sorted(server.requests[-1].tools[2:]) == ["tide", "weather"]
    assert server.refusals == []


def test_with_auto_effort_the_summary_has_the_last_level(client, server):
    client.command("effort", "auto")
    server.script("high", "word " * 3000, "The summary.")
    client.run("go")
    client.wait(client.command("compact")["runId"])
    assert extends(server.requests[2], server.requests[1])


@every_wire
@pytest.mark.parametrize("calls", [1, 2])
async def test_a_model_that_calls_a_tool_for_a_summary_is_made_to_write_it(server, wire, calls):
    server.script("word " * 3000, *[Reply("Let me see.", calls=[call("look")])] * calls, "Summary.")
    runner = Runner(agent(server, wire))
    await runner.run("go")
    assert (await runner.compact()).status == "completed"
    barred = server.requests[2].body
    assert "none" in str(barred.get("tool_choice")) or "tools" not in barred
    assert "Summary." in runner.state.messages[0].text
    assert (runner.state.call_ids, runner.state.usage.requests) == (set(), 2 + calls)


@every_wire
async def test_the_request_for_a_last_answer_keeps_the_prefix(server, wire):
    server.script(call("look"), call("look"), "Done.")
    runner = Runner(agent(server, wire, max_tool_rounds=1))
    assert (await runner.run("go")).output_text == "Done."
    assert extends(server.requests[1], server.requests[0])
    assert (len(runner.state.call_ids), runner.state.usage.requests) == (1, 3)
