"""Every open question is in one inbox, and can be answered from there."""

import json
import re
import shutil

import pytest

from tadka.store import SqliteStore
from tadka_protocol.events import RunStarted
from tests.support.home import eventually
from tests.support.model_server import call
from tests.support.overview import ask, asked, inbox, put_session
from tests.support.raw import Refused, said
from tests.support.stores import query
from tests.support.worktrees import make_repository

TOUCH = call("bash", command="touch made")
CHOICE = call("ask", question="Which database?", options=["SQLite", "PostgreSQL"])


def answer(client, question, option, text=""):
    return client.request("inbox/answer", {"id": question["id"], "option": option, "text": text})


def heard(follower):
    """Return the status in each `session/changed` since the last look."""
    follower.request("daemon/status")
    changes = [x["params"] for x in follower.messages if x.get("method") == "session/changed"]
    follower.messages.clear()
    return ["deleted" if each["deleted"] else each["status"] for each in changes]


def test_stored_and_unrecorded_questions_are_listed_whole_the_oldest_first(
    connect, server, project
):
    write = call("write", path="long.txt", content="line\n" * 500)
    first = ask(connect(), server, project, write, title="Write it")
    second = ask(connect(TADKA_NO_RECORD="1"), server, project, CHOICE, title="Choose")
    listed = inbox(connect(), project)
    for question, entry, title in zip((first, second), listed, ("Write it", "Choose"), strict=True):
        assert re.fullmatch("[a-z2-7]{6}", entry["id"])
        assert entry == question | {"id": entry["id"], "sessionTitle": title, "cwd": str(project)}
    assert listed[0]["diff"].count("+line") == 500


def test_a_project_has_its_subfolders_and_worktrees_but_no_nested_repository(
    connect, server, repository
):
    (repository / "sub").mkdir()
    nested = make_repository(repository / "nested")
    ask(connect(), server, repository / "sub", TOUCH, title="below")
    ask(connect(), server, repository, TOUCH, title="beside", worktree="beside")
    ask(connect(), server, nested, TOUCH, title="nested")
    below, beside = inbox(connect(), repository)
    assert (below["sessionTitle"], beside["branch"]) == ("below", "tadka/beside")
    assert inbox(connect(), beside["cwd"]) == [below, beside]
    assert [each["sessionTitle"] for each in inbox(connect(), nested)] == ["nested"]


@pytest.mark.parametrize(
    ("option", "text", "understood"),
    [
        ("2", "", "PostgreSQL"),
        ("2", "version 16", "PostgreSQL. version 16"),
        ("text", "2", "2"),
        ("Neither of them", "", "Neither of them"),
    ],
)
def test_an_ask_takes_an_option_or_words(client, server, project, option, text, understood):
    question = ask(client, server, project, CHOICE, "Fine.")
    done = answer(client, *inbox(client, project), option, text)
    assert client.wait(done["runId"])["outputText"] == "Fine."
    assert said(client.next("toolFinished")) == f"The user answered: {understood}"
    assert (done["sessionId"], inbox(client, project)) == (question["sessionId"], [])


@pytest.mark.parametrize(
    ("reply", "option", "text", "error"),
    [
        (TOUCH, "yes", "", "Give one of the options once, session, always, deny"),
        (TOUCH, "text", "go on", "Give one of the options"),
        (TOUCH, "always", "thanks", "not about this call's tool"),
        (CHOICE, "3", "", "options 1, 2, or `text` and then your own words"),
        (CHOICE, "text", " ", "your own words"),
    ],
)
def test_a_wrong_answer_says_what_would_do_and_the_question_stays(
    client, server, project, reply, option, text, error
):
    ask(client, server, project, reply)
    [question] = inbox(client, project)
    with pytest.raises(Refused, match=error):
        answer(client, question, option, text)
    assert inbox(client, project) == [question]


def test_words_after_a_standing_approval_are_its_rule(client, server, project):
    ask(client, server, project, TOUCH, "Done.")
    client.wait(answer(client, *inbox(client, project), "session", "bash(touch made)")["runId"])
    assert client.next("answered")["rules"] == ["bash(touch made)"]


def test_a_plan_is_shown_whole_and_its_approval_sets_the_mode(client, server, project):
    plan = "1. Read it.\n2. Fix it."
    ask(client, server, project, call("present_plan", plan=plan), "Done.", mode="plan")
    [question] = inbox(client, project)
    assert (question["kind"], question["text"]) == ("plan", plan)
    assert "2. Fix it." in client.command("inbox", question["id"])["text"]
    client.wait(answer(client, question, "accept-edits")["runId"])
    assert client.call("session/get")["mode"] == "accept-edits"


def test_sub_agents_questions_come_once_and_a_follower_hears_of_every_change(
    shared, connect, server, project
):
    def stored_status():
        sql = "SELECT status FROM sessions WHERE id = ?"
        return query(shared.path / "sessions.db", sql, client.session_id)

    follower, client = connect(), connect()
    follower.request("session/list", {"follow": True, "cwd": str(project)})
    outside = call("read", path="/etc/hostname")
    server.respond = lambda request: "Read." if request.results else outside
    tasks = [call("task", agent="explore", prompt=name) for name in "abc"]
    ask(client, server, project, tasks)
    client.next("question"), client.next("question")
    first, *others = inbox(follower, project)
    assert {(x["sessionId"], x["agent"]) for x in others} == {(client.session_id, "explore")}
    assert heard(follower).count("waiting") == 1 + len(others) == 3
    answer(client, first, "once")
    assert (heard(follower), stored_status()) == (["waiting"], ["waiting"])
    assert inbox(follower, project) == others
    client.call("session/cancel")
    assert (heard(follower)[-1], inbox(follower, project)) == ("idle", [])


def test_a_deleted_session_takes_its_question_along(connect, client, server, project):
    ask(client, server, project, TOUCH)
    (follower := connect()).request("session/list", {"follow": True, "cwd": str(project)})
    client.call("session/delete")
    assert (heard(follower)[-1], inbox(follower, project)) == ("deleted", [])


def test_the_slash_commands_show_and_answer_another_sessions_question(
    connect, client, server, project
):
    other = connect()
    question = ask(other, server, project, call("bash", command="touch a\x1b[2J"), "Fine.")
    name = inbox(client, project)[0]["id"]
    shown = client.command("inbox", name)["text"]
    assert shown in client.command("inbox")["text"]
    assert "? bash touch a\\x1b[2J" in shown
    assert f"/answer {name} deny [REASON]" in shown
    assert re.search(f"{other.session_id} +waiting", client.command("board")["text"])
    with pytest.raises(Refused, match="takes a question's id and an option"):
        client.command("answer", name)
    result = client.command("answer", f"{name} deny Use  b.")
    assert (result.keys(), other.wait(question["runId"])["status"]) == ({"text"}, "completed")
    assert "Use  b." in said(other.next("toolFinished"))


@pytest.mark.slow
def test_after_a_kill_the_id_holds_and_the_run_keeps_its_own_path(home, server, project, tmp_path):
    home.start()
    own = {"PATH": f"/own/bin:{home.env['PATH']}", "VIRTUAL_ENV": "/own"}
    first = home.connect(server.env("anthropic") | own)
    show = call("bash", command='echo "$PWD ${PATH%%:*} $VIRTUAL_ENV $NEW" > seen')
    question = ask(first, server, project, show, "Done.")
    [before] = inbox(first)
    home.kill()
    other = {"PATH": f"/other/bin:{home.env['PATH']}", "VIRTUAL_ENV": "/other", "NEW": "new"}
    env = server.env("anthropic") | other | {"PWD": str(tmp_path)}
    assert json.loads(home.tadka("inbox", "--json").stdout) == before
    assert home.tadka("answer", before["id"], "once", env=env, cwd=tmp_path).returncode == 0
    (client := home.connect()).session_id = first.session_id
    assert client.wait(question["runId"])["outputText"] == "Done."
    assert (project / "seen").read_text() == f"{project} /own/bin /own new\n"


def test_a_dead_process_leaves_no_fleeting_question_and_a_live_ones_is_listed(home, project):
    home.start()
    (client := home.connect()).request("session/list", {"follow": True})
    dead = put_session(home, project, "dead", RunStarted(), asked("a", fleeting=True))
    alive = put_session(home, project, "alive", RunStarted(), asked("b", fleeting=True))
    broken = put_session(home, project, "broken", RunStarted(), asked("c"))
    damage = """UPDATE events SET json = '{"type":"question"}' WHERE seq = 3 AND json LIKE ?"""
    query(home.path / "sessions.db", damage, f"%{broken}%")
    with SqliteStore(home.path / "sessions.db") as store, store.claim(alive):
        [question] = inbox(client)
        assert (question["sessionId"], heard(client)[-1]) == (alive, "idle")
        with pytest.raises(Refused, match="open in another Tadka"):
            answer(client, question, "once")
    assert client.request("session/get", {"sessionId": dead})["lastRun"] == "interrupted"
    assert inbox(client) == []
    assert (home.path / "daemon.log").read_text().count("Can't recover") == 1


@pytest.mark.slow
def test_after_a_kill_an_answer_without_the_key_is_refused(home, server, project):
    home.start()
    ask(home.connect(server.env("anthropic")), server, project, TOUCH)
    home.kill()
    home.start()
    [question] = inbox(keyless := home.connect({"PATH": "/usr/bin:/bin"}))
    with pytest.raises(Refused, match="needs ANTHROPIC_API_KEY again"):
        answer(keyless, question, "once")
    assert inbox(keyless) == [question]


@pytest.mark.slow
def test_an_answer_after_the_worktree_was_removed_says_how_to_go_on(client, server, repository):
    ask(client, server, repository, TOUCH, "Went on.", worktree="gone")
    [question] = inbox(client, repository)
    shutil.rmtree(question["cwd"])
    error = client.wait(answer(client, question, "once")["runId"])["error"]
    assert error["message"].endswith("/retry to go on from the branch tadka/gone.")
    assert client.run("")["outputText"] == "Went on."


@pytest.mark.slow
@pytest.mark.parametrize("restarts", [False, True])
def test_one_answer_of_trust_settles_it_for_every_session(home, server, repository, restarts):
    (repository / ".tadka").mkdir()
    (repository / ".tadka/settings.json").write_text('{"permissions": {"allow": ["bash(make)"]}}')
    server.respond = lambda heard: "Done."
    home.start()
    client = home.connect(server.env("anthropic"))
    for worktree in (None, "one", "two"):
        client.new(repository, worktree=worktree)
        client.prompt("go")
    questions = eventually(lambda: (found := inbox(client))[2:] and found)
    assert [each["kind"] for each in questions] == ["trust"] * 3
    if restarts:
        home.kill()
        home.start()
        client = home.connect(server.env("anthropic"))
    answer(client, questions[1], "trust")
    for each in questions:
        ids = {name: each[name] for name in ("sessionId", "runId")}
        assert client.request("run/wait", ids)["status"] == "completed"
    assert inbox(client) == []
