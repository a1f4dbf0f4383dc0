"""What the model is shown when a command changes a file that it has read."""

import pytest

from tadka import Agent, Permissions, Runner, coding_tools
from tadka.testing import FakeModel, tool_call

READ = tool_call("read", path="f")
EDIT = tool_call("edit", path="f", old_string="a", new_string="x")
WRITE = tool_call("write", path="f", content="new\n")


def bash(command):
    return tool_call("bash", command=command)


async def results(project, *replies):
    model = FakeModel([*replies, "done"])
    agent = Agent(model, tools=coding_tools())
    rules = Permissions("accept-edits", allow=["bash"], deny=["read(private)"])
    await Runner(agent, project, permissions=rules).run("go")
    return [request.messages[-1].content[-1].text for request in model.requests[1:]]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_the_result_shows_the_change_and_the_next_edit_needs_no_read(project, start, end):
    (project / "f").write_bytes(f"{start}a{end}b{end}".encode())
    _, ran, edited = await results(project, READ, bash("sed -i.old s/b/c/ f; exit 3"), EDIT)
    assert ran == (
        "[Exit code 3]\n[Files that you have read changed while this ran:]\n"
        "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+c"
    )
    assert edited == "Edited f at line 1."
    assert (project / "f").read_bytes() == f"{start}x{end}c{end}".encode()


async def test_a_file_is_replaced_only_after_its_diff_and_all_its_other_lines_were_seen(project):
    (project / "f").write_text("a\nb\n")
    first_line = tool_call("read", path="f", limit=1)
    replies = first_line, bash("echo c >> f"), WRITE, READ, [bash("echo d >> f"), WRITE], WRITE
    texts = await results(project, *replies)
    assert texts[2].startswith("You have not seen line 2 of f")
    assert texts[4].startswith("You wrote this before you saw")
    assert texts[5] == "Wrote f."


async def test_a_change_that_is_too_long_to_show_still_needs_a_read(project):
    (project / "f").write_text("a\n")
    _, ran, edited = await results(project, READ, bash("seq 5000 >> f"), EDIT)
    assert ran == "[Exit code 0]\n[Changed too much to show, so read before you edit: f]"
    assert "has changed since" in edited


@pytest.mark.parametrize("command", ["true", "rm f", r"printf '\0' > f", "ln -sf priv* f"])
async def test_nothing_is_shown_of_a_file_that_is_the_same_gone_binary_or_a_link(project, command):
    (project / "f").write_text("a\n")
    (project / "private").write_text("hidden\n")
    (project / "script").write_text(command)
    assert (await results(project, READ, bash("sh script")))[1] == "[Exit code 0]"


async def test_nothing_is_shown_of_a_file_that_the_model_may_write_but_not_read(project):
    (project / "script").write_text("echo hidden >> private")
    written = tool_call("write", path="private", content="a\n")
    texts = await results(project, written, bash("sh script"))
    assert texts == ["Created private.", "[Exit code 0]"]
