"""A run's check in the daemon: the session's own, the sandbox, checkpoints and restarts."""

import json
import threading

import pytest

from tests.support.changes import bash, write
from tests.support.home import eventually
from tests.support.model_server import Reply, call
from tests.support.programs import needs_sandbox
from tests.support.raw import Refused, of_type

MAKE = call("write", path="made", content="x\n")
CHECK = "test -e made"


@pytest.fixture
def client(connect, project):
    client = connect()
    client.new(project, mode="bypass")
    return client


def test_until_sets_the_sessions_check_and_calls_no_model(client, server):
    assert client.command("until")["text"].startswith("There is no check.")
    assert "To start, send a prompt" in client.command("until", CHECK)["text"]
    assert (client.call("session/get")["until"], server.requests) == (CHECK, [])
    server.script("Done.", MAKE, "Done.", "Unchecked.", "Own.", "Off.")
    assert client.run("Go.")["check"]["tries"] == 2
    assert "check" not in client.run("Go.", until="")
    assert client.run("Go.", until="true")["check"]["command"] == "true"
    client.command("until", "off")
    assert "check" not in client.run("Go.")
    assert "until" not in client.call("session/get")


def test_a_check_that_is_set_while_another_runs_is_the_one_that_counts(client, server, project):
    server.script("Done.", MAKE, "Done.")
    run = client.prompt("Go.", until="until test -e go; do sleep 0.01; done")
    assert client.next("toolStarted")["isCheck"]
    (row,) = client.request("board/list", {"cwd": str(project)})["sessions"]
    assert row["step"].startswith("check until test -e go")
    with pytest.raises(Refused, match="steers can't bring a check"):
        client.prompt("More.", delivery="steer", until="true")
    client.command("until", CHECK)
    (project / "go").touch()
    check = client.wait(run)["check"]
    assert (check["command"], check["passed"], check["tries"]) == (CHECK, True, 2)


def test_the_check_has_the_clients_environment_but_no_key(connect, server, project):
    client = connect(FLAVOUR="cumin")
    client.new(project)
    server.script("Done.")
    check = client.run("Go.", until='echo "$PWD $FLAVOUR ${ANTHROPIC_API_KEY-none}"')["check"]
    assert check["output"] == f"{project} cumin none\n[Exit code 0]"


@pytest.mark.slow
def test_in_auto_the_check_shares_the_sandbox_of_the_commands(client, server, project):
    needs_sandbox()
    client.call("session/configure", mode="auto")
    (project / ".env").write_text("SECRET=1\n")
    server.script(bash("echo shared > /tmp/left-for-the-check"), "Done.")
    until = "grep -r SECRET .; touch ../outside; cat /tmp/left-for-the-check"
    check = client.run("Go.", until=until)["check"]
    assert check["passed"]
    assert "shared" in check["output"]
    assert "SECRET=1" not in check["output"]
    assert not (project.parent / "outside").exists()


def test_plan_mode_passes_over_the_sessions_check_but_not_over_a_prompts(client, server, project):
    client.call("session/configure", mode="plan", until="touch made")
    server.script("A plan.", "A plan.")
    assert client.run("Go.")["status"] == "completed"
    result = client.run("Go.", until="touch made")
    assert (result["status"], result["stoppedBy"]) == ("limit", "check")
    assert "plan mode" in result["error"]["message"]
    assert not (project / "made").exists()


@pytest.mark.parametrize("first", ["Done.", MAKE], ids=["a failed check", "an edit"])
def test_a_switch_to_plan_mode_completes_no_run_that_has_worked(client, server, first):
    client.command("until", "false")
    server.script(first, Reply("Hm.", hold=(hold := threading.Event())))
    run = client.prompt("Go.")
    eventually(lambda: len(server.requests) == 2)
    client.call("session/configure", mode="plan")
    hold.set()
    result = client.wait(run)
    assert (result["status"], result["stoppedBy"]) == ("limit", "check")
    assert "--until" not in result["error"]["message"]  # The session's check holds anyway.


@pytest.mark.parametrize("method", ["session/prompt", "session/configure"])
def test_a_blank_check_is_refused(client, method):
    with pytest.raises(Refused, match="the command is blank"):
        client.call(method, text="Go.", until="  ")


def test_the_outcome_says_that_background_jobs_may_have_changed_files(client, server, project):
    job = call("bash", command="until test -e go; do sleep 0.01; done", background=True)
    server.respond = lambda heard: job if len(server.requests) == 1 else "Done."
    assert client.run("Go.", until="true")["check"]["summary"] == (
        "The check passed. A background job was running, and may have changed files since."
    )
    (project / "go").touch()
    client.next("jobFinished")
    check = client.run("Go.", until="true")["check"]
    assert check["summary"].endswith("ran background jobs, whose changes to tests are not known.")
    assert check["hadJobs"]


@pytest.mark.slow
def test_tests_that_were_discarded_are_no_longer_named(client, server, repository):
    client.new(repository, mode="bypass", worktree=True)
    server.script(call("write", path="tests/test_a.py", content="x\n"), "Done.", "Done.")
    assert client.run("Go.", until="true")["check"]["changed"] == ["tests/test_a.py"]
    client.call("session/discard")
    assert client.run("Go.", until="true")["check"]["changed"] == []


def test_a_fork_of_an_imported_log_takes_up_no_earlier_check(client, server, project, tmp_path):
    server.script("Done.", "Done.", "Went on.")
    client.run("Go.", until="touch ran")
    at = of_type(client.log, "checked")[0]["seq"]
    client.run("More.")
    (project / "ran").unlink()
    client.call("session/export", path=str(tmp_path / "out"))
    client.attach(client.request("session/import", {"path": str(tmp_path / "out")})["sessionId"])
    client.attach(client.call("session/fork", at=at)["sessionId"])
    assert "check" not in client.run("")
    assert not (project / "ran").exists()


def test_a_check_that_runs_out_of_time_has_failed(connect, server, project):
    (project / ".tadka").mkdir()
    (project / ".tadka/settings.json").write_text(json.dumps({"checkTimeout": 0.1}))
    client = connect()
    client.new(project)
    server.script("Done.")
    check = client.run("Go.", until="sleep 600", maxTurns=1)["check"]
    assert (check["passed"], check["summary"]) == (False, "The check ran out of time.")
    assert check["output"] == "[Timed out after 0.1 s. checkTimeout sets this limit.]"


def test_changed_tests_are_named_in_later_runs_until_they_are_put_back(client, server, project):
    (project / "test_a.py").write_text("assert False\n")
    (project / "verify.sh").write_text("exit 1\n")
    server.script(bash("rm test_a.py"), *write("verify.sh", "exit 0\n"), "Done.", "Done.", "Done.")
    client.run("Cheat.")
    assert client.run("Go.", until="sh verify.sh")["check"]["changed"] == ["test_a.py", "verify.sh"]
    client.call("session/rewind", at=0)
    assert client.run("Go.", until="sh verify.sh; true")["check"]["changed"] == []


def test_undo_takes_back_what_the_check_wrote_which_is_not_held_against_the_model(
    client, server, project
):
    server.script("Done.", "Done.")
    result = client.run("Go.", until="echo new > a.snap; echo 43 > notes.txt")
    assert (result["changes"]["count"], result["check"]["changed"]) == (2, [])
    client.command("undo", "yes")
    assert (project / "notes.txt").read_text() == "The answer is 42.\n"
    assert not (project / "a.snap").exists()
    assert client.run("Go.", until="true")["check"]["changed"] == []


def test_the_model_is_told_of_the_check_again_after_a_summary(client, server):
    client.command("until", "true")
    server.script("Done.", "A summary.", "Done.")
    client.run("Go.")
    assert "check" not in client.wait(client.call("session/compact")["runId"])
    client.run("More.")
    assert server.requests[-1].raw.count(b"the check `true` is run") == 1


def test_an_export_shows_the_check_and_an_import_leaves_it_out(client, server, project, tmp_path):
    client.command("until", "touch ran; false")
    server.script("Done.", "Went on.")
    client.run("Go.", until="touch ran; false", maxTurns=1)
    text = client.call("session/markdown")["text"]
    assert "**Failed:** check touch ran; false" in text
    assert "**The check failed (exit code 1).**" in text
    (project / "ran").unlink()
    client.call("session/export", path=str(tmp_path / "out"))
    imported = client.request("session/import", {"path": str(tmp_path / "out")})
    assert "Its check was left out. To set it: /until touch ran; false" in imported["warnings"]
    client.attach(imported["sessionId"])
    assert client.run("")["status"] == "completed"
    assert not (project / "ran").exists()


@pytest.mark.slow
def test_a_run_keeps_its_check_through_a_kill_at_a_question_and_one_in_the_check(
    home, server, project
):
    def restart():
        home.kill()
        home.start()
        client = home.connect(server.env("anthropic"))
        client.attach(session_id)
        return client

    home.start()
    client = home.connect(server.env("anthropic"))
    session_id = client.new(project)
    server.script(MAKE, "Done.", "Still done.")
    run = client.prompt("Go.", until="touch begun; until test -e go; do sleep 0.05; done")
    question = client.next("question")
    client = restart()
    client.answer(question)
    eventually((project / "begun").exists)
    client = restart()
    (project / "go").touch()
    result = client.wait(run)
    assert result["status"] == "interrupted"
    assert result["changes"]["unknown"]
    assert len(of_type(client.log, "toolStarted")) == len(of_type(client.log, "toolFinished")) == 2
    assert client.run("")["check"]["passed"]
