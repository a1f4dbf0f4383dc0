"""Schemas and values that are nested too deeply."""

import json

import pytest

from tadka import Agent, Runner
from tadka.testing import FakeModel
from tadka_protocol.codes import Code
from tests.support.model_server import Call
from tests.support.raw import Refused, framed

ANY_LISTS = {"items": {"$ref": "#"}}


def schema_of_depth(levels):
    return json.loads('{"items":' * (levels - 1) + "{}" + "}" * (levels - 1))


def lists(levels):
    return "[" * levels + "]" * levels


@pytest.mark.parametrize(
    "schema",
    [schema_of_depth(101), schema_of_depth(150), {"default": json.loads(lists(500))}],
    ids=["101", "150", "default"],
)
@pytest.mark.slow
def test_a_deep_output_schema_is_refused_before_anything_is_stored(client, schema):
    before = client.history()
    with pytest.raises(Refused, match="The output schema is nested more than 100 levels deep"):
        client.prompt("go", outputSchema=schema)
    assert client.history() == before


def test_a_schema_and_an_answer_at_the_limits_work(client, server):
    server.script(lists(100), lists(100))
    assert client.run("go", outputSchema=schema_of_depth(100))["status"] == "completed"
    assert client.run("go", outputSchema=ANY_LISTS)["output"] == json.loads(lists(100))


def test_a_lent_tool_with_a_deep_schema_is_refused(client, project):
    tools = [{"name": "deep", "inputSchema": schema_of_depth(150) | {"type": "object"}}]
    with pytest.raises(Refused, match="the tool deep is nested more than 100 levels"):
        client.new(project, tools=tools)
    with pytest.raises(Refused, match="the tool deep is nested more than 100 levels"):
        client.attach(client.session_id, tools=tools)
    assert len(client.request("session/list", {"cwd": str(project)})["sessions"]) == 1


@pytest.mark.parametrize(
    "pattern", ["(" * 2000 + ")" * 2000, "a{99999999999}"], ids=["deep", "big"]
)
def test_a_pattern_that_cannot_be_compiled_is_refused(client, pattern):
    with pytest.raises(Refused, match="has a pattern that"):
        client.prompt("go", outputSchema={"pattern": pattern})


@pytest.mark.parametrize("schema", [{}, ANY_LISTS])
@pytest.mark.parametrize("levels", [101, 400])
def test_a_deep_answer_is_sent_back(client, server, schema, levels):
    server.script(lists(levels), "[]")
    assert client.run("go", outputSchema=schema)["output"] == []
    assert "nested more than 100 levels" in server.requests[1].prompt


@pytest.mark.parametrize("levels", [101, 198])
def test_a_call_with_deep_arguments_fails_and_the_run_goes_on(client, server, levels):
    server.script(Call("read", f'{{"path": {lists(levels)}}}'), "done")
    assert client.run("go")["status"] == "completed"
    assert "nested more than 100 levels" in server.requests[1].results[0].text


def test_the_commands_explain_a_deep_schema(tadka, project):
    (project / "s.json").write_text(json.dumps(schema_of_depth(150)))
    assert "more than 100 levels" in tadka("run", "--schema", "s.json", "go").stderr
    task = {"prompt": "go", "schema": schema_of_depth(150)}
    (project / "tasks.jsonl").write_text(json.dumps(task))
    refused = tadka("batch", "tasks.jsonl", "--out", "results.jsonl")
    assert "line 1: `schema` is nested more than 100" in refused.stderr


async def test_an_output_type_has_the_same_limit():
    agent = Agent("m", provider=FakeModel([lists(199), "[]"]), output_type=list)
    assert (await Runner(agent).run("go")).output == []


@pytest.mark.parametrize("levels", [150, 300, 900, 100_000])
def test_deep_params_get_an_answer_that_blames_no_bug(client, project, levels):
    session, cwd = f'"sessionId": "{client.session_id}"', f'"cwd": "{project}"'
    tool = '{"name": "t", "inputSchema": {"type": "object", "default": DEEP}}'
    for method, params in [
        ("session/prompt", f'{session}, "text": "go", "attachments": DEEP'),
        ("session/prompt", f'{session}, "text": "go", "outputSchema": {{"$schema": DEEP}}'),
        ("session/new", f'{cwd}, "tools": [{tool}]'),
        ("session/new", f'{cwd}, "mcpServers": {{"s": {{"command": "x", "args": DEEP}}}}'),
        ("session/new", f'{cwd}, "model": DEEP'),
    ]:
        body = f'{{"jsonrpc": "2.0", "id": "d", "method": "{method}", "params": {{{params}}}}}'
        client.write(framed(body.replace("DEEP", lists(levels)).encode()))
        while "id" not in (reply := client.read()):
            pass
        assert reply["error"]["code"] in (Code.PARSE_ERROR, Code.INVALID_PARAMS)


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        {"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}}},
        {"unevaluatedProperties": False, "allOf": [{"$ref": "#"}]},
    ],
)
def test_references_in_a_circle_are_explained(client, server, schema):
    server.script("{}")
    assert "refers to itself" in client.run("go", outputSchema=schema)["error"]["message"]
