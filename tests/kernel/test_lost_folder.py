"""A run stops when its folder is moved, deleted or replaced, and goes on once it is back."""

import os
import shutil
import threading

import pytest

from tadka import Agent, Runner, ToolContext, coding_tools, tool
from tadka.testing import FakeModel, tool_call
from tests.support.model_server import Reply, call
from tests.support.raw import Refused, of_type, said

WRITE = call("write", path="src/new.txt", content="x")


def rename(folder):
    folder.rename(folder.with_name("moved"))


def put_back(folder):
    folder.with_name("moved").rename(folder)


def swap(folder):
    rename(folder)
    folder.mkdir()


@pytest.fixture
def held(connect, server, project):
    """Starts a run, and returns once the model is writing its reply. `release` lets it finish."""

    def held(*calls, mode="bypass"):
        client, hold = connect(), threading.Event()
        client.new(project, mode=mode)
        server.script(Reply(text="One moment.", calls=calls, hold=hold))
        run_id = client.prompt("go")
        client.next("delta")

        def release():
            hold.set()
            return client.wait(run_id)

        client.release = release
        return client

    return held


def test_a_write_does_not_make_a_renamed_folder_again(held, server, project):
    client = held(WRITE)
    rename(project)
    result = client.release()
    assert not project.exists()
    assert (result["status"], result["error"]["kind"]) == ("failed", "configuration")
    assert result["error"]["message"] == (
        f"The session's folder {project} was moved or deleted, so the run stopped. "
        "Put it back, and send /retry or another prompt to continue."
    )
    assert "did not run" in said(of_type(client.log, "toolFinished")[-1])
    put_back(project)
    server.script(WRITE, "Done.")
    assert client.run("")["status"] == "completed"
    assert (project / "src/new.txt").read_text() == "x"


@pytest.mark.parametrize("mode", ["bypass", "default"])
def test_a_write_does_not_make_a_renamed_added_folder_again(connect, server, project, mode):
    (added := project.with_name("library")).mkdir()
    write = call("write", path="../library/src/new.txt", content="x")
    (client := connect()).new(project, mode=mode, addDirs=[str(added)])
    server.script(write, "Done.")
    if mode == "bypass":
        rename(added)
    run_id = client.prompt("go")
    if mode == "default":
        question = client.next("question")
        rename(added)
        client.answer(question, "once")
    assert client.wait(run_id)["status"] == "completed"
    assert not added.exists()
    assert f"the added folder {added} is missing" in server.requests[-1].results[0].text
    put_back(added)
    client.call("session/configure", mode="bypass")
    server.script(write, "Done.")
    client.run("again")
    assert (added / "src/new.txt").read_text() == "x"


@pytest.mark.parametrize(
    ("made", "mode"),
    [
        (call("read", path="notes.txt"), "default"),
        (call("bash", command="mkdir -p src"), "bypass"),
        (call("bash", command="mkdir -p src"), "auto"),
        (call("bash", command="mkdir -p src", background=True), "bypass"),
        (call("program", code="await write('a', '')"), "bypass"),
        (WRITE, "default"),
    ],
    ids=["read", "command", "sandboxed", "job", "program", "no question"],
)
@pytest.mark.parametrize("lose", [shutil.rmtree, swap])
def test_no_call_runs_in_a_folder_that_was_deleted_or_replaced(held, project, lose, made, mode):
    client = held(made, mode=mode)
    lose(project)
    how = "was replaced by another" if project.exists() else "was moved or deleted"
    assert how in client.release()["error"]["message"]
    assert of_type(client.log, "toolStarted") == of_type(client.log, "question") == []
    assert not project.exists() or os.listdir(project) == []


def test_a_command_that_moves_the_folder_is_the_runs_last(held, server, project):
    result = held(call("bash", command="mv ../project ../moved")).release()
    assert ("moved or deleted" in result["error"]["message"], len(server.requests)) == (True, 1)


def test_a_folder_above_it_counts_too(connect, server, project):
    (inner := project / "inner").mkdir()
    client = connect()
    client.new(inner, mode="bypass")
    server.script([call("bash", command="mv ../../project ../../moved"), WRITE])
    assert (client.run("go")["status"], project.exists()) == ("failed", False)


@pytest.mark.parametrize("lose", [rename, swap])
def test_a_sub_agent_stops_and_its_parent_too(connect, server, project, lose):
    def respond(heard):
        if len(server.requests) == 1:
            return call("task", agent="general", prompt="Write it.")
        lose(project)
        return WRITE

    server.respond = respond
    client = connect()
    client.new(project, mode="bypass")
    assert "session's folder" in client.run("go")["error"]["message"]
    assert (len(server.requests), (project / "src").exists()) == (2, False)


@pytest.mark.parametrize(
    ("lose", "option"),
    [(rename, "once"), (rename, "deny"), (shutil.rmtree, "always"), (swap, "once")],
)
def test_a_question_that_is_answered_afterwards_ends_the_run(client, server, project, lose, option):
    server.script(WRITE)
    run_id = client.prompt("go")
    question = client.next("question")
    lose(project)
    client.answer(question, option)
    assert "session's folder" in client.wait(run_id)["error"]["message"]
    assert os.listdir(project) == [] if lose is swap else not project.exists()


def test_an_amended_answer_is_refused_until_the_folder_is_back(client, server, project):
    server.script(WRITE, "Done.")
    run_id = client.prompt("go")
    question = client.next("question")
    rename(project)
    with pytest.raises(Refused, match="is gone"):
        client.answer(question, content="mine")
    put_back(project)
    client.answer(question, content="mine")
    client.wait(run_id)
    assert (project / "src/new.txt").read_text() == "mine"


def test_undo_waits_until_the_folder_is_back(connect, server, project, notes):
    client = connect()
    client.new(project, mode="bypass")
    server.script(call("bash", command="rm notes.txt"), call("bash", command="mv $PWD ../moved"))
    client.run("go")
    with pytest.raises(Refused, match="is gone"):
        client.command("undo", "yes")
    assert not project.exists()
    put_back(project)
    client.command("undo", "yes")
    assert notes.read_text() == "The answer is 42.\n"


def test_queued_prompts_are_held(held, server, project):
    client = held(WRITE)
    queued = client.prompt("next")
    rename(project)
    assert client.release()["status"] == "failed"
    with pytest.raises(Refused, match="held in the queue"):
        client.wait(queued)
    put_back(project)
    server.script("Continued.", "Next is done.")
    client.run("")
    assert client.wait(queued)["outputText"] == "Next is done."


def test_a_queued_prompt_that_a_cancel_starts_asks_no_model(held, server, project):
    client = held(WRITE)
    queued = client.prompt("next")
    rename(project)
    client.call("session/cancel")
    assert "moved or deleted" in client.wait(queued)["error"]["message"]
    assert (client.release()["status"], len(server.requests)) == ("cancelled", 1)


async def test_a_runner_stops_even_within_a_tool_and_goes_on_later(project):
    @tool
    async def move_and_write(context: ToolContext) -> None:
        """Write a file after the folder has gone."""
        rename(project)
        with pytest.raises(FileNotFoundError):
            await context.workspace.write(project / "a", b"", replaces=None)

    model = FakeModel([tool_call("move_and_write"), tool_call("write", **WRITE.args), "Done."])
    runner = Runner(Agent(model, tools=[*coding_tools(), move_and_write]), project)
    result = await runner.run("go")
    assert (result.status, project.exists()) == ("failed", False)
    put_back(project)
    assert (await runner.run()).status == "completed"


async def test_a_runner_that_only_talks_needs_no_folder(project):
    runner = Runner(Agent(FakeModel(["Hello."])), project)
    rename(project)
    assert (await runner.run("Hi.")).status == "completed"
