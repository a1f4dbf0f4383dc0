"""Old results become stubs, with no model call."""

import base64
import itertools
import json
import re

import pytest

from tadka import Agent, Image, Runner, coding_tools
from tadka.context import sizes
from tadka.store import SqliteStore
from tadka.testing import FakeModel, tool_call
from tadka_protocol.events import Elided
from tests.support.model_server import call
from tests.support.raw import of_type

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n....").decode()


def page(n: int):
    return [f"page {n} " + "x" * 2000, *[Image(media_type="image/png", data=PNG)] * (n == 0)]


def results(request):
    return [
        block for message in request.messages if message.role == "tool" for block in message.content
    ]


@pytest.mark.parametrize("stored", [False, True])
async def test_it_sweeps_in_batches_and_each_stub_leads_back(windowed, tmp_path, stored):
    script = itertools.chain(tool_call("page", n=n) for n in range(100))
    model = windowed(40_000, lambda _: next(script, "Done."))
    with SqliteStore(tmp_path / "s.db") as store:
        agent = Agent(model, tools=[page], elide=True, context_window=40_000)
        runner = Runner(agent, store=store if stored else None)
        await runner.run("go")
        assert not model.summaries
        used = [sum(map(sizes.size, request.messages)) for request in model.requests]
        after = [now for before, now in itertools.pairwise(used) if now < before]
        assert 3 <= len(after) <= 7
        assert max(used) <= 20_000
        assert all(11_000 < size < 13_400 for size in after)
        links = re.findall(r"artifact://\w+", results(model.requests[-1])[0].text)
        script = iter([tool_call("read", path=link) for link in links])
        await runner.run("Look again.")
        text, image = results(model.requests[-1])[-2:]
        assert "page 0 xxx" in text.text
        assert image.content[-1].data == PNG
        if stored:
            assert store.load(runner.state.session_id).messages == runner.state.messages


async def test_what_is_superseded_goes_before_what_is_older(project, put):
    for name in "abcdef":
        put(name, name * 1999)
    model = FakeModel([*(tool_call("read", path=name) for name in "abcbdef"), "ok"])
    agent = Agent(model, tools=coding_tools()[:1], elide=True, context_window=7_000)
    await (runner := Runner(agent, project)).run("go")
    first = next(event for event in runner.state.history if isinstance(event, Elided))
    ids = [result.call_id for result in results(model.requests[-1])]
    assert [ids.index(call_id) for call_id in first.stubs][:2] == [1, 0]


@pytest.mark.parametrize("elide", [False, True])
def test_it_is_a_setting_and_off_by_default(connect, server, project, put, elide):
    put("big.txt", ("x" * 99 + "\n") * 100)
    settings = {"models": {"m": {"contextWindow": 40_000}}} | ({"elide": True} if elide else {})
    put(".tadka/settings.json", json.dumps(settings))
    (client := connect()).new(project, model="anthropic:m")
    server.script(*[call("read", path="big.txt")] * 9, "ok")
    client.run("go")
    assert bool(of_type(client.log, "elided")) == elide
    assert ("Elided" in server.requests[-1].results[0].text) == elide
