"""A small model's line tools, through the real tools on real files."""

import json
import random

import pytest

from tadka import Agent, Runner
from tadka.agents.lean import lean_tools
from tadka_protocol.models import ModelFacts
from tests.providers.talk import connect

SOURCE = "class A:\n    x = 1\n    xx = 1\n\n    def f(self):\n        return 2\n"
READ = {"tool": "read", "path": "a.py"}


@pytest.fixture
def play(server, tmp_path):
    """Runs the replies on a file that holds `text`. Returns the file's bytes and the calls made."""

    async def play(text, *replies):
        (tmp_path / "a.py").write_bytes(text.encode())
        server.script(*map(json.dumps, [*replies, {"answer": "Done."}]))
        provider = connect(server, "openai", models={"m": ModelFacts(lean=True)})
        runner = Runner(Agent("m", provider, tools=lean_tools()), cwd=tmp_path)
        assert (await runner.run("Go")).output_text == "Done."
        calls = [call for message in runner.state.messages for call in message.calls]
        return (tmp_path / "a.py").read_bytes().decode(), calls

    return play


def step(tool, **args):
    return {"tool": tool, "path": "a.py", **args}


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        (step("replace_line", line="x = 1", new="x = 3"), "    x = 1", "    x = 3"),
        (step("replace_line", line="x = 1", new="    x = 3"), "    x = 1", "    x = 3"),
        (
            step("replace_line", line="return 2", new="if y:\n    return 2"),
            "        return 2",
            "        if y:\n            return 2",
        ),
        (
            step("replace_line", line="return 2", new="y()\n        return 2"),
            "        return 2",
            "        y()\n        return 2",
        ),
        (step("replace_line", line="self", new="me"), "(self)", "(me)"),
        (step("replace_line", line="self", new="def f(me):"), "(self)", "(me)"),
        (step("replace_line", line="self", new=""), "(self)", "()"),
        (step("replace_line", line="def f(self", new=""), "    def f(self):\n", ""),
        (step("insert_line", line="class A:", new="y = 0"), "A:\n", "A:\n    y = 0\n"),
        (step("insert_line", line="xx = 1", new="xx = 1\ny = 0"), "\n\n", "\n    y = 0\n\n"),
        (step("delete_line", line="xx = 1"), "    xx = 1\n", ""),
        (step("delete_line", line="class A:"), "class A:\n", ""),
        (step("append", new="def g():\n    pass\n"), "2\n", "2\n\n\ndef g():\n    pass\n"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_a_line_tool_becomes_an_edit_with_the_right_indentation(
    play, reply, old, new, ending
):
    text, calls = await play(SOURCE.replace("\n", ending), READ, reply)
    assert text == SOURCE.replace(old, new).replace("\n", ending)
    assert [call.name for call in calls] == ["read", "edit"]


async def test_a_line_from_a_search_is_read_in_its_place_before_it_is_changed(play):
    source = "".join(f"v{number} = {number}\n" for number in range(5000))
    change = step("replace_line", line="v4000 = 4000", new="v4000 = 0")
    text, calls = await play(source, {"tool": "search", "pattern": "v4000"}, change, change)
    assert [call.name for call in calls] == ["search", "read", "edit"]
    assert calls[1].args == {"path": "a.py", "offset": 3996, "limit": 40}
    assert text == source.replace("v4000 = 4000", "v4000 = 0")


async def test_a_long_file_is_read_page_by_page_and_its_end_before_an_append(play):
    source = "".join(f"value_{number} = {number}\n" for number in range(20_000))
    append = step("append", new="last = 0")
    text, calls = await play(source, READ, READ, append, append)
    assert [call.name for call in calls] == ["read", "read", "read", "edit"]
    assert (calls[1].args["offset"] > 1, calls[2].args["offset"]) == (True, 19_961)
    assert text == source + "last = 0\n"


async def test_deleting_a_part_of_a_line_does_not_lose_the_rest(play):
    part = ", 'plums'"
    replies = step("delete_line", line=part), step("replace_line", line=part, new="")
    text, _ = await play("FRUIT = ['figs', 'plums']\n", READ, *replies)
    assert text == "FRUIT = ['figs']\n"


async def test_a_file_that_was_read_may_be_rewritten_but_not_replaced_by_a_line(play):
    assert (await play(SOURCE, READ, step("write", content="x = 2\n")))[0] == SOURCE
    assert (await play(SOURCE, READ, step("write", content=SOURCE.upper())))[0] == SOURCE.upper()


async def test_a_line_that_was_never_shown_changes_nothing(play):
    text, calls = await play(SOURCE, READ, *[step("delete_line", line="y = 9")] * 2)
    assert (text, calls[1].invalid) == (SOURCE, "that line was not shown. Read the file first.")


@pytest.mark.parametrize("seed", range(5))
async def test_any_series_of_line_edits_changes_those_lines_alone(play, seed):
    chance = random.Random(seed)
    lines = ["a" * length for length in chance.sample(range(1, 9), 8)]  # Each is part of another.
    source, replies = "\n".join(lines) + "\n", []
    for turn in range(5):
        at, new = chance.randrange(len(lines)), "a" * (10 + turn)
        tool = chance.choice(["replace_line", "insert_line", "delete_line"])
        replies.append(step(tool, line=lines[at], new=new))
        becomes = {"replace_line": [new], "insert_line": [lines[at], new], "delete_line": []}
        lines[at : at + 1] = becomes[tool]
    text, _ = await play(source, READ, *replies)
    assert text == "\n".join(lines) + "\n"
