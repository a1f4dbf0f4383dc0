"""Tool calls as constrained text, against the scripted server."""

import json

import jsonschema
import pytest
from pydantic import BaseModel, Field

from tadka.agents.lean import lean_tools
from tadka.kernel.errors import ProviderError
from tadka.kernel.seams.provider import Request
from tadka.providers.constrained.progress import Goal
from tadka.providers.constrained.provider import with_constrained_tools
from tadka.providers.local.shorten import shorten_messages
from tadka.tools.decorator import tool
from tadka_protocol.messages import Text, ToolCall
from tadka_protocol.models import ModelFacts
from tests.providers.talk import PNG, Recorder, ask, assistant, connect, results, user
from tests.support.model_server import Reply

TOOLS = [item.spec for item in lean_tools()]
DONE = {"answer": "Done."}


@pytest.fixture
def turn(server, tmp_path):
    """Plays one turn in which the model writes `replies`."""
    (tmp_path / "a.py").write_text("x = 1\n")

    provider = connect(server, "openai", models={"m": ModelFacts(lean=True)})

    async def turn(messages, *replies, **fields):
        server.script(*(json.dumps(r) if isinstance(r, dict) else r for r in replies))
        fields = {"tools": TOOLS, "cwd": tmp_path} | fields
        return await ask(provider, *messages, model="m", **fields)

    return turn


def allows(server, reply):
    schema = server.requests[-1].body["response_format"]["json_schema"]["schema"]
    forms = [reply, *({"wanted": goal.value} | reply for goal in Goal)]
    return any(map(jsonschema.Draft202012Validator(schema).is_valid, forms))


def did(name, result="ok", is_error=False, goal=None, **args):
    written = goal and {"reply": {"wanted": goal.value, "tool": name, **args}}
    call = assistant(ToolCall(id="call", name=name, args=args, opaque=written))
    return [call, results(call, result, is_error=is_error)]


async def test_a_call_comes_back_as_an_ordinary_block_and_streams_nothing(turn, server):
    reply = await turn(
        [user("Look")], {"tool": "read", "path": "a.py"}, stream=(seen := Recorder())
    )
    assert [(call.name, call.args) for call in reply.content] == [("read", {"path": "a.py"})]
    assert (reply.stop_reason, seen.shown, server.requests[0].tools) == ("toolUse", "", [])


@pytest.mark.parametrize("size", [1, 5])
async def test_an_answer_streams_without_its_markup_wherever_it_is_cut(turn, size):
    text = 'Say "hi"\n\\ é 😀 {"tool": "bash"}'
    written = Reply(text=json.dumps({"wanted": Goal.ANSWER, "answer": text}), size=size)
    reply = await turn([user("Hi")], written, stream=(seen := Recorder()))
    assert (reply.text, seen.shown, reply.calls) == (text, text, [])


async def test_a_retry_starts_the_streamed_answer_afresh(turn):
    broken = Reply(text='{"answer": "A first attempt that breaks off"}', cut=True)
    await turn([user("Hi")], broken, DONE, stream=(seen := Recorder()))
    assert (seen.shown, len(seen.retries)) == ("Done.", 1)


async def test_a_reply_cut_by_the_output_limit_is_not_passed_off_as_whole(turn):
    answer = await turn([user("Hi")], Reply(text='{"answer": "It is', stop="length"))
    assert (answer.text, answer.stop_reason) == ("It is", "length")
    call = await turn([user("Hi")], Reply(text='{"tool": "bash", "command": "rm a', stop="length"))
    assert (call.calls[0].args, call.stop_reason) == ({}, "length")
    assert "cut off" in call.calls[0].invalid


async def test_a_server_that_ignores_the_schema_is_reported(turn):
    with pytest.raises(ProviderError, match="neither a tool call nor an answer: 'Sure!'"):
        await turn([user("Hi")], "Sure!")


async def test_each_prompt_extends_the_last_even_when_the_folder_changes(turn, server, tmp_path):
    history = [user("What is x in a.py?")]
    await turn(history, {"tool": "read", "path": "a.py"})
    (tmp_path / "new.txt").touch()
    history += did("read", "1\tx = 1", path="a.py")
    await turn(history, DONE)
    await turn([*history, assistant("Done."), user("Thanks")], DONE)
    first, second, third = (heard.body["messages"] for heard in server.requests)
    assert (second[: len(first)], third[: len(second)]) == (first, second)
    assert "Files here: a.py" in first[-1]["content"]
    assert second[-1]["content"] == "Result of read:\nx = 1\n\nThe request was: What is x in a.py?"


@pytest.mark.parametrize(
    ("history", "is_free"),
    [
        ([user("What is in `a.py`?")], False),
        ([user("Explain ./a.py."), *did("bash", command="ls")], False),
        ([user("Explain a.py."), *did("search", pattern="a.py")], False),
        ([user("What is in missing.py?")], True),
        ([user("What is in a.py?"), *did("read", path="./a.py")], True),
        ([user("What is in a.py?"), *did("read", "Denied", True, path="a.py")], True),
        ([user("Look"), *did("read", path="a.py"), assistant("Yes"), user("And a.py?")], True),
    ],
)
async def test_a_named_file_must_be_read_before_anything_else(turn, server, history, is_free):
    await turn(history, DONE)
    others = [DONE, {"tool": "search", "pattern": "x"}, {"tool": "read", "path": "b.py"}]
    assert [allows(server, reply) for reply in others] == [is_free] * 3
    assert allows(server, {"tool": "read", "path": "a.py"})


async def test_a_few_named_files_are_each_read_but_a_listing_forces_nothing(turn, server, tmp_path):
    for name in "bcd":
        (tmp_path / f"{name}.py").touch()
    await turn([user("Compare a.py with b.py"), *did("read", path="a.py")], DONE)
    assert not allows(server, DONE)
    assert allows(server, {"tool": "read", "path": "b.py"})
    assert not allows(server, {"tool": "read", "path": "a.py"})
    await turn([user("Count these: a.py b.py c.py d.py")], DONE)
    assert allows(server, DONE)


@pytest.mark.parametrize(("typed", "forced"), [("Fix a.py", "a.py"), ("Explain this", "b.py")])
async def test_the_editors_file_is_read_first_only_if_none_is_named(
    turn, server, tmp_path, typed, forced
):
    (tmp_path / "b.py").touch()
    await turn([user(typed, Text(text=" The user has b.py open.", source="b.py"))], DONE)
    names = [name for name in ("a.py", "b.py") if allows(server, {"tool": "read", "path": name})]
    assert names == [forced]


async def test_after_a_line_that_is_not_there_only_seen_lines_are_allowed(turn, server):
    def edit(path, old):
        return {"tool": "replace_line", "path": path, "line": old, "new": "z"}

    history = [user("Fix it")]
    await turn(history, DONE)
    assert not allows(server, edit("a.py", "x = 1"))
    history += did("read", "1\t    x = 1\n2\tpass\n3\tpass", path="a.py")
    await turn(history, edit("a.py", "x=1"), DONE)
    assert allows(server, edit("a.py", "x = 1"))
    for wrong in (edit("a.py", "pass"), edit("a.py", "y"), edit("b.py", "x = 1")):
        assert not allows(server, wrong)
    history += did("edit", path="a.py", old_string="x = 1", new_string="x = 2")
    await turn(history, edit("a.py", "x = 1"), DONE)
    assert allows(server, edit("a.py", "x = 2"))
    assert not allows(server, edit("a.py", "x = 1"))


async def test_writing_over_a_file_is_withdrawn_but_a_new_file_is_not(turn, server):
    over, new = ({"tool": "write", "path": path, "content": ""} for path in ("a.py", "b.py"))
    reply = await turn([user("Fix it")], over, {"tool": "read", "path": "a.py"})
    assert (reply.calls[0].name, reply.usage.output_tokens) == ("read", 10)
    assert not allows(server, over)
    assert (await turn([user("Add it")], new)).calls[0].args["path"] == "b.py"


async def test_a_repeated_call_forces_an_answer_unless_a_file_changed_since(turn, server):
    again = {"tool": "bash", "command": "make"}
    history = [user("Build"), *did("bash", command="make")]
    assert (await turn(history, again, DONE)).text == "Done."
    assert not allows(server, again)
    history += did("write", path="b.py", content="")
    assert (await turn(history, again)).calls[0].name == "bash"


async def test_a_call_that_failed_may_be_tried_again_after_another_step(turn):
    again = {"tool": "bash", "command": "make"}
    history = [user("Build"), *did("bash", "No rule", True, command="make")]
    assert (await turn(history, again, DONE)).text == "Done."
    assert (await turn([*history, *did("read", path="a.py")], again)).calls[0].name == "bash"


async def test_a_huge_prompt_does_not_swell_the_schema(turn, server):
    names = " ".join(f"name_{number}" for number in range(5000))
    await turn([user(f"{names} {'-' * 200_000} {'a_' * 50_000}")], DONE)
    assert len(json.dumps(server.requests[0].body["response_format"])) < 5000


async def test_the_model_must_answer_once_its_calls_are_spent():
    schemas = []

    async def decode(request, stream, schema):
        schemas.append(schema)
        return assistant(json.dumps(DONE))

    steps = [message for word in "wx" for message in did("search", pattern=word)]
    request = Request("m", "", [user("Find it"), *steps], TOOLS)
    await with_constrained_tools(decode, request, Recorder(), max_calls=2)
    assert [option["required"] for option in schemas[0]["anyOf"]] == [["answer"]]


async def test_a_model_that_set_out_to_change_a_file_cannot_report_it_before_it_tries(turn, server):
    sed = {"tool": "bash", "command": "sed -i s/1/2/ a.py"}
    history = [user("Fix it"), *did("read", "1\tx = 1", goal=Goal.CHANGE, path="a.py")]
    await turn(history, DONE)
    assert (allows(server, DONE), allows(server, sed)) == (False, False)
    await turn([*history, *did("edit", "Denied", True, path="a.py")], DONE)
    assert (allows(server, DONE), allows(server, sed)) == (True, True)
    searches = [message for word in "abcdefg" for message in did("search", pattern=word)]
    await turn([*history, *searches], DONE)
    assert allows(server, DONE)
    await turn([user("Why?"), *did("read", "1\tx = 1", goal=Goal.ANSWER, path="a.py")], DONE)
    assert allows(server, DONE)


@pytest.mark.parametrize(
    ("goal", "new", "is_kept"),
    [
        (Goal.ADD_LINE, "y = 2", False),
        (Goal.ADD_LINE, "x = 1, 2", True),
        (Goal.REMOVE, "x = 3", False),
        (Goal.REMOVE, "", True),
        (Goal.CHANGE, "y = 2", True),
        (Goal.CHANGE, "x = 1", False),
    ],
)
async def test_a_replacement_that_goes_against_the_goal_is_withdrawn(turn, goal, new, is_kept):
    history = [user("Do it"), *did("read", "1\tx = 1", goal=goal, path="a.py")]
    replace = {"tool": "replace_line", "path": "a.py", "line": "x = 1", "new": new}
    reply = await turn(history, replace, *[] if is_kept else [{"tool": "search", "pattern": "x"}])
    assert reply.calls[0].name == ("edit" if is_kept else "search")


@pytest.mark.parametrize(
    ("prompt", "goals"),
    [
        ("Drop the second test.", [Goal.REMOVE]),
        ("It is slow. Please add a cache.", [Goal.ADD_LINE]),
        ("Make add faster.", [Goal.CHANGE, Goal.ADD_LINE, Goal.REMOVE]),
    ],
)
async def test_a_prompts_verb_narrows_the_goal(turn, server, prompt, goals):
    await turn([user(prompt)], DONE)
    tries = [Goal.ANSWER, Goal.CHANGE, Goal.ADD_LINE, Goal.REMOVE]
    read = {"tool": "read", "path": "a.py"}
    allowed = [goal for goal in tries if allows(server, {"wanted": goal.value} | read)]
    assert allowed == [Goal.ANSWER, *goals]


@pytest.mark.parametrize(
    ("prompt", "may_write"),
    [
        ("What is the version in a.py?", False),
        ("Explain a.py", False),
        ("Explain a.py and fix it", True),
        ("Why does a.py fail? Fix it.", True),
        ("Can you fix a.py?", True),
    ],
)
async def test_a_plain_question_allows_no_change(turn, server, prompt, may_write):
    await turn([user(prompt), *did("read", "1\tx = 1", path="a.py")], DONE)
    changes = [
        {"tool": "delete_line", "path": "a.py", "line": "x = 1"},
        {"tool": "write", "path": "b.py", "content": ""},
    ]
    assert [allows(server, change) for change in changes] == [may_write] * 2
    assert allows(server, DONE)


async def test_a_search_is_for_the_requests_own_names_and_then_for_its_words(turn, server):
    def patterns():
        tries = ["load_user", "not found", "fails", "load_user fails", "the"]
        return [each for each in tries if allows(server, {"tool": "search", "pattern": each})]

    history = [user("load_user fails with the message 'not found'.")]
    await turn(history, DONE)
    assert patterns() == ["load_user", "not found"]
    await turn([*history, *did("search", "No matches.", pattern="load_user")], DONE)
    assert patterns() == ["not found", "fails"]
    await turn([*history, *did("search", "a.py:1:load_user()", pattern="load_user")], DONE)
    assert len(patterns()) == 5


async def test_a_definition_comes_before_other_hits_and_is_pointed_out_in_its_file(turn, server):
    hits = ["README.md:3:area()", "tests/test_a.py:9:area()", "b.py:2:y = area()"]
    hits += ["docs/a.rst:1:area", "a.py:21:def area():"]
    lines = [*(f"v{n} = {n}" for n in range(20)), "def area():", "    return 1", "z = 0"]
    page = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
    found = did("search", "\n".join(hits), pattern="area")
    await turn([user("area() is wrong"), *found, *did("read", page, path="a.py")], DONE)
    searched, _, read = (each["content"] for each in server.requests[0].body["messages"][-3:])
    assert searched.split("\n")[1:3] == ["a.py:21:def area():", "b.py:2:y = area()"]
    assert "[More matches are in: docs/a.rst]" in searched
    assert "most like the request:\ndef area():\n    return 1\n\n" in read


class Part(BaseModel):
    code: str = Field(pattern=r"(?i)\bp\d+")
    parts: list["Part"] = []


async def test_a_users_own_tool_may_have_nested_arguments_and_awkward_names(turn, server):
    @tool
    def order(tool: str, answer: Part, rush: bool = False) -> str:
        """Order a part."""

    args = {"tool": "saw", "answer": {"code": "p1", "parts": [{"code": "p2"}]}}
    written = {"_tool": "order", **args}
    reply = await turn([user("Order")], written, tools=[order.spec], stream=(seen := Recorder()))
    assert (reply.calls[0].name, reply.calls[0].args, seen.shown) == ("order", args, "")
    assert allows(server, written)
    assert not allows(server, written | {"answer": {"code": 1}})
    assert "a.py" not in server.requests[0].prompt


async def test_with_no_tools_the_model_just_talks(turn, server):
    assert (await turn([user("Hi")], "Hello.", tools=[])).text == "Hello."
    assert "response_format" not in server.requests[0].body
    assert server.requests[0].system == "Be brief."


def test_a_long_file_keeps_its_head_and_long_output_both_ends():
    text = "".join(f"line {number}\n" for number in range(1000))
    history = [user("See", PNG), *did("read", text, path="a"), *did("bash", text, command="a")]
    fitted = shorten_messages(history, 100, seen := Recorder())
    file, output = (fitted[index].content[0].text for index in (2, 4))
    assert file.startswith("line 0\n")
    assert file.endswith("line 12\n[The file is too long to show. Only its first part is above.]")
    assert (output[:7], output[-9:], len(output) < 100) == ("line 0\n", "line 999\n", True)
    assert "can't see" in fitted[0].text
    assert len(seen.infos) == 1
