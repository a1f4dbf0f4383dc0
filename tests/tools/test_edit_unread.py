"""Editing a file that the model has not opened with `read`."""

import pytest

from tadka import Agent, Permissions, Runner, coding_tools, tool
from tadka.testing import FakeModel, tool_call


def edit(old, new="x", path="f", **more):
    return tool_call("edit", path=path, old_string=old, new_string=new, **more)


async def results(project, *calls, tools=None, **rules):
    model = FakeModel([*calls, "done"])
    agent = Agent(model, tools=tools or coding_tools())
    await Runner(agent, project, permissions=Permissions("accept-edits", **rules)).run("go")
    return [request.messages[-1].content[-1].text for request in model.requests[1:]]


async def test_text_that_occurs_once_is_edited_but_the_file_does_not_count_as_seen(project):
    (project / "f").write_text("a\nb\nc\n")
    edited, written = await results(project, edit("b"), tool_call("write", path="f", content=""))
    assert edited == "Edited f at line 2."
    assert written.startswith("You have not seen lines 1-3 of f")
    assert (project / "f").read_text() == "a\nx\nc\n"


async def test_replacing_several_places_still_needs_a_read(project):
    (project / "f").write_text("a\na\n")
    [error] = await results(project, edit("a", replace_all=True))
    assert error.endswith("read the file before you use replace_all.")
    assert (project / "f").read_text() == "a\na\n"


async def test_an_edit_is_no_read(project):
    (project / "f").write_text("a\na\nb\n")

    @tool(risk="read")
    def somebody_saves() -> None:
        (project / "f").write_text("c\n")

    calls = edit("b"), edit("a", replace_all=True), tool_call("somebody_saves"), edit("c")
    texts = await results(project, *calls, tools=[*coding_tools(), somebody_saves])
    assert texts[1].endswith("read the file before you use replace_all.")
    assert texts[3] == "Edited f at line 1."


async def test_a_file_that_changed_after_it_was_read_is_refused(project):
    (project / "f").write_text("a\n")

    @tool(risk="read")
    def somebody_saves() -> None:
        (project / "f").write_text("a\nb\n")

    look = tool_call("bash", command="ls")
    calls = tool_call("read", path="f"), tool_call("somebody_saves"), look, edit("a")
    texts = await results(project, *calls, tools=[*coding_tools(), somebody_saves], allow=["bash"])
    assert "has changed since" in texts[-1]
    assert (project / "f").read_text() == "a\nb\n"


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("f", {"deny": ["read(f)"]}),
        ("f", {"ask": ["read(f)"]}),
        ("f", {"deny": ["read"]}),
        ("../f", {"allow": ["edit"]}),
        ("f", {"tools": [each for each in coding_tools() if each.spec.name == "edit"]}),
    ],
)
async def test_a_file_that_may_not_be_read_unasked_answers_every_guess_alike(
    project, path, options
):
    guesses = [edit(old, path=path) for old in ("pin = 1", "pin = 2", "n")]
    absent = await results(project, *guesses, **options)
    (project / path).write_text("pin = 1\nn\n")
    assert await results(project, *guesses, **options) == absent
    assert len(set(absent)) == 1
    assert absent[0].startswith("You have not read")
    assert (project / path).read_text() == "pin = 1\nn\n"
