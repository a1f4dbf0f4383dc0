"""What is left of a session after its daemon is killed, stopped, or can't write."""

import resource
import sys
import threading

import pytest

from tests.support.home import eventually, is_running
from tests.support.model_server import ModelServer, Reply, call
from tests.support.raw import Refused, of_type, said

COUNT = call("bash", command="echo ran >> count")


@pytest.fixture
def first(home, server, project):
    home.start()
    client = home.connect(server.env("anthropic"))
    client.new(project)
    return client


@pytest.fixture
def restart(home, server, first):
    def restart(how="kill", env=None):
        home.kill() if how == "kill" else home.tadka("stop")
        home.start()
        client = home.connect(env or server.env("anthropic"))
        client.attach(first.session_id)
        return client

    return restart


@pytest.mark.parametrize("how", ["kill", "stop"])
@pytest.mark.slow
def test_a_question_is_asked_again_under_its_id(first, restart, server, project, how):
    server.script([call("read", path="notes.txt"), COUNT], "done", "second")
    run_id = first.prompt("go")
    question = first.next("question")
    queued = first.prompt("next")
    client = restart(how)
    assert client.log == first.log
    details = client.call("session/get")
    assert (details["status"], details["questions"]) == ("waiting", [question])
    assert not (project / "count").exists()
    client.answer(question)
    assert [client.wait(run)["outputText"] for run in (run_id, queued)] == ["done", "second"]
    assert (project / "count").read_text() == "ran\n"
    assert [event["tool"] for event in of_type(client.log, "toolStarted")] == ["read", "bash"]


def test_a_call_in_flight_may_or_may_not_have_run_and_its_command_ends(first, restart, server):
    first.call("session/configure", mode="bypass")
    server.script([call("bash", command="echo $$; sleep 600"), COUNT], "went on", "second")
    run_id = first.prompt("go")
    pid = int(first.next("delta")["text"])
    queued = first.prompt("next")
    client = restart()
    eventually(lambda: not is_running(pid))
    assert client.wait(run_id)["status"] == "interrupted"
    in_flight, unstarted = map(said, of_type(client.log, "toolFinished"))
    assert ("may or may not have run" in in_flight, "did not run" in unstarted) == (True, True)
    assert (client.call("session/get")["status"], len(server.requests)) == ("idle", 1)
    assert client.run("")["outputText"] == "went on"
    assert client.wait(queued)["outputText"] == "second"


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_a_reply_in_flight_is_interrupted_and_listed_as_idle(first, home, server, how):
    server.script(Reply("half a reply", hold=threading.Event()))
    run_id = first.prompt("go")
    first.next("delta")
    home.kill() if how == "kill" else home.tadka("stop")
    home.start()
    client = home.connect()
    (listed,) = client.request("session/list")["sessions"]
    client.session_id = listed["sessionId"]
    assert listed["status"] == "idle"
    assert "send /retry" in client.wait(run_id)["error"]["message"]


def test_an_edit_approved_after_a_restart_still_checks_the_file(first, restart, server, project):
    edit = call("edit", path="notes.txt", old_string="42", new_string="43")
    server.script(call("read", path="notes.txt"), edit, "done")
    run_id = first.prompt("go")
    question = first.next("question")
    client = restart()
    (project / "notes.txt").write_text("The user's 42.\n")
    client.answer(question)
    client.wait(run_id)
    assert server.requests[-1].results[-1].is_error
    assert (project / "notes.txt").read_text() == "The user's 42.\n"


def test_an_approval_does_not_follow_a_link_made_meanwhile(first, restart, server, project):
    server.script(call("write", path="out/x", content="x"))
    first.prompt("go")
    question = first.next("question")
    client = restart()
    (project / "out").symlink_to(project.parent)
    client.answer(question)
    client.next("answered")
    assert client.next("question")["paths"] == [str(project.parent / "x")]


def test_a_key_goes_only_to_the_url_that_it_came_with(first, restart, server):
    server.script(COUNT)
    run_id = first.prompt("go")
    question = first.next("question")
    server.key = None
    with ModelServer(key="sk-for-another-server") as other:
        client = restart(env=other.env("anthropic"))
        server.script("done")
        client.answer(question)
        assert client.wait(run_id)["outputText"] == "done"
    assert other.connections == 0
    assert "ANTHROPIC_API_KEY is not sent" in client.next("info")["text"]
    assert other.key not in str(server.requests[-1].headers)


def test_a_waiting_run_can_be_cancelled_after_a_restart(first, restart, server):
    server.script(COUNT)
    run_id = first.prompt("go")
    first.next("question")
    queued = first.prompt("next")
    client = restart()
    server.script("second")
    assert client.call("session/cancel") == {"cancelled": True}
    assert client.wait(run_id)["status"] == "cancelled"
    assert client.wait(queued)["outputText"] == "second"


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")
def test_a_full_disk_fails_the_run_and_damages_nothing(first, home, restart, server, project):
    def allow_files_of(size):
        resource.prlimit(home.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    hold = threading.Event()
    first.call("session/configure", mode="bypass")
    server.script(Reply("I will.", calls=[COUNT], hold=hold), "fine")
    run_id = first.prompt("go")
    first.next("delta")
    allow_files_of(1)
    hold.set()
    result = first.wait(run_id)
    assert (result["status"], result["error"]["kind"]) == ("failed", "store")
    assert "free space" in result["error"]["message"]
    assert not (project / "count").exists()
    with pytest.raises(Refused, match="free space"):
        first.prompt("again")
    late = home.connect()
    late.attach(first.session_id)
    assert late.next("runFinished")["status"] == "failed"
    allow_files_of(resource.RLIM_INFINITY)
    assert first.run("again")["outputText"] == "fine"
    assert restart().log == first.log
