"""Several attempts at one task: making them, their budget, the report and dropping them."""

import json
import re
import shutil
import threading

import pytest

from tests.support.attempts import CHECK, attempt_of, plays, writes
from tests.support.git import user_runs
from tests.support.home import eventually
from tests.support.model_server import Reply, call
from tests.support.raw import Refused
from tests.support.worktrees import make_repository

pytestmark = pytest.mark.slow
A_DOLLAR = {"usage": (0, 1000)}


@pytest.fixture
def repository(project):
    prices = '{"models": {"claude-sonnet-5-5": {"prices": {"input": 0, "output": 1000}}}}'
    (project.parent / "home").mkdir(exist_ok=True, mode=0o700)
    (project.parent / "home/settings.json").write_text(prices)
    return make_repository(project)


@pytest.fixture
def connect(home, server, repository):
    home.start()
    return lambda: home.connect(server.env("anthropic"))


def start(client, repository, count, **more):
    params = {"cwd": str(repository), "mode": "accept-edits", "worktree": "fix", "count": count}
    report = client.request("attempts/start", params | {"text": "Go.", "until": CHECK} | more)
    client.session_id = report["attempts"][0]["sessionId"]
    return [each["sessionId"] for each in report["attempts"]]


def branches(repository):
    return user_runs(repository, "git branch --format='%(refname:short)'").split()


def test_the_best_left_the_tests_alone_then_has_the_smaller_diff_then_cost_less(
    connect, server, repository
):
    server.respond = plays(
        [[writes(1), call("write", path="tests/a", content="")]],
        [writes(3)],
        [Reply(calls=[writes(2)], **A_DOLLAR)],
        [writes(2)],
        [],
    )
    ids = start(client := connect(), repository, 5)
    report = client.call("attempts/get", wait=True)
    rows = [(each["state"], each["added"], each["branch"]) for each in report["attempts"]]
    assert rows[1:] == [
        ("passed", 3, "tadka/fix-2"),
        ("passed", 2, "tadka/fix-3"),
        ("passed", 2, "tadka/fix-4"),
        ("limit", 0, "tadka/fix-5"),
    ]
    assert report["best"] == ids[3]
    lines = report["summary"].splitlines()
    assert lines[3].split() == ["3", "done", "passed", "+2", "-0", "$1.00", "tadka/fix-3", ids[2]]
    assert "* Attempt 1 changed tests, or files that the check names: tests/a" in lines
    assert any(line.startswith("Attempt 5: The check still fails") for line in lines)
    assert not (repository / "made").exists()


def test_one_that_changed_nothing_does_not_beat_one_that_did_the_work(connect, server, repository):
    server.respond = plays([], [writes(9)])
    ids = start(client := connect(), repository, 2, until="true")
    assert client.call("attempts/get", wait=True)["best"] == ids[1]


def test_if_one_cannot_be_made_or_prompted_none_is_left(home, connect, server, repository):
    user_runs(repository, "git branch tadka/fix-3")
    hooks = {"hooks": {"worktreeCreated": [{"command": "echo 1 > installed.lock"}]}}
    (home.path / "settings.json").write_text(json.dumps(hooks))
    client = connect()
    with pytest.raises(Refused, match="'fix-3' is taken"):
        start(client, repository, 4)
    with pytest.raises(Refused, match="Can't attach"):
        start(client, repository, 2, attachments=[{"type": "file", "path": "nothing"}])
    with pytest.raises(Refused, match="16"):
        start(client, repository, 17)
    assert branches(repository) == ["main", "tadka/fix-3"]
    assert len(user_runs(repository, "git worktree list").splitlines()) == 1
    assert (client.request("session/list", {})["sessions"], server.requests) == ([], [])


def test_an_attached_file_is_the_worktrees_own(connect, server, repository):
    server.respond = plays([writes(1)])
    attached = [{"type": "file", "path": str(repository / "notes.txt")}]
    start(client := connect(), repository, 1, attachments=attached)
    client.call("attempts/get", wait=True)
    assert "<attached path='notes.txt'>" in server.requests[0].prompt


def test_the_cost_is_one_pool_which_outlasts_a_restart(home, connect, server, repository):
    reading = [
        Reply(calls=[call("read", path="notes.txt", limit=n)], **A_DOLLAR) for n in (1, 2, 3)
    ]
    server.respond = plays([*reading, writes(1)], [Reply(calls=[writes(1)], **A_DOLLAR), *reading])
    ids = start(client := connect(), repository, 2, mode="default", maxCost=4.5)
    questions = eventually(
        lambda: (found := client.request("inbox/list", {})["questions"])[1:] and found
    )
    home.kill()
    home.start()
    (client := connect()).attach(ids[1])
    client.answer(next(each for each in questions if each["sessionId"] == ids[1]))
    error = client.wait(client.next("runFinished")["runId"])["error"]
    assert (
        "The attempts have cost $5.0050 together, and their limit is $4.5000." in error["message"]
    )
    assert [attempt_of(each) for each in server.requests].count(2) == 2
    assert client.run("")["usage"]["requests"] == 0
    assert client.run("Go on regardless.")["check"]["passed"]


def test_dropping_an_attempt_gives_nothing_back_to_the_pool(home, connect, server, repository):
    server.respond = lambda heard: Reply(calls=[call("read", path="notes.txt")], **A_DOLLAR)
    ids = start(client := connect(), repository, 2, maxCost=4)
    client.call("attempts/get", wait=True)
    client.command("attempts", "drop 2 yes")
    home.kill()
    home.start()
    (client := connect()).attach(ids[0])
    result = client.run("")
    assert (result["stoppedBy"], result["usage"]["requests"]) == ("max_cost", 0)


def test_only_their_own_check_counts_and_a_summary_changes_nothing(connect, server, repository):
    def standing():
        report = client.call("attempts/get", wait=True)
        return report["attempts"][0]["state"], report.get("best")

    server.respond = lambda heard: writes(1) if len(server.requests) == 1 else "Done."
    [session_id] = start(client := connect(), repository, 1)
    assert standing() == ("passed", session_id)
    client.run("More.", until="true")
    assert standing() == ("completed", None)
    client.call("session/merge")
    client.wait(client.call("session/compact")["runId"])
    assert standing() == ("merged", None)


def test_they_start_with_a_warning_if_auto_has_no_sandbox(home, connect, server, repository):
    (programs := repository.parent / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    server.respond = plays([])
    client = home.connect(server.env("anthropic") | {"PATH": str(programs)})
    params = {"cwd": str(repository), "mode": "auto", "count": 1, "text": "Go.", "until": "true"}
    [note] = client.request("attempts/start", params)["notes"]
    assert note.startswith("The check runs the model's code unasked")


def test_a_cancel_ends_them_all_and_keeps_their_work(connect, server, repository):
    hold = threading.Event()
    server.respond = plays(*[[writes(1), Reply("Wait.", hold=hold)]] * 2)
    start(client := connect(), repository, 2)
    eventually(lambda: len(server.requests) == 4)
    report = client.call("attempts/cancel")
    hold.set()
    assert [(each["state"], each["added"]) for each in report["attempts"]] == [("cancelled", 1)] * 2
    assert report["summary"].endswith("All are kept: `tadka attach SESSION` goes on with one.")


def test_the_slash_command_reports_to_its_session_and_drops_the_losers(connect, server, repository):
    server.respond = plays([writes(2)], [writes(1)], [])
    client = connect()
    own = client.new(repository)
    with pytest.raises(Refused, match="need a check"):
        client.command("attempts", "3 Go.")
    client.command("until", CHECK)
    ids = [
        each["sessionId"] for each in client.command("attempts", "3 Go.")["attempts"]["attempts"]
    ]
    for _ in range(2):
        assert re.match(r"Attempt [12] waits for an answer", client.next("info")["text"])
    for question in client.request("inbox/list", {})["questions"]:
        client.answer(question, sessionId=question["sessionId"])
    told = client.next("info")
    assert "The best is attempt 2." in told["text"]
    assert (told["isTable"], told["text"]) == (True, client.command("attempts")["text"])
    assert client.command("attempts", "drop")["confirm"] == "/attempts drop 1 3 yes"
    client.call("session/merge", sessionId=ids[0])  # The user likes another one better.
    client.command(client.command("attempts", "drop")["confirm"])
    assert (repository / "made").read_text() == "x\nx\n"
    assert [name[-2:] for name in branches(repository)] == ["in", "-1"]
    left = client.request("session/list", {})["sessions"]
    assert {each["sessionId"] for each in left} - {own} == {ids[0]}
