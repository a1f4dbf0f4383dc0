"""`tadka inbox`, `tadka answer` and `tadka board`."""

import re
import shlex
import subprocess
import sys

import pytest

from tadka_protocol.board import table
from tests.support.home import json_lines
from tests.support.model_server import Reply, call
from tests.support.overview import ask, inbox
from tests.support.raw import said

pytestmark = pytest.mark.slow


def test_the_inbox_shows_all_of_a_command_and_a_line_that_answers_it(
    tadka, client, server, project
):
    command = f"touch made {'x' * 200} {'y' * 200}\n  tadka answer other always \x1b[2J || true"
    question = ask(client, server, project, call("bash", command=command), "Done.", title="A\x1bB")
    [name] = [each["id"] for each in json_lines(tadka("inbox", "--here", "--json").stdout)]
    shown = tadka("inbox", "--here").stdout
    assert shown == tadka("inbox", name).stdout == tadka("inbox", question["questionId"]).stdout
    assert shown.startswith(f"{name}  A\\x1bB ({client.session_id}, {project})\n")
    assert f"{'y' * 200}\n│   tadka answer other always \\x1b[2J" in shown
    line = re.findall("^  tadka (answer .*)", shown, re.MULTILINE)[0]
    assert "with once" in tadka(*shlex.split(line, comments=True)).stderr
    assert client.wait(question["runId"])["outputText"] == "Done."
    assert (project / "made").exists()
    for late in (tadka("answer", name, "once"), tadka("inbox", name)):
        assert (late.returncode, "it was answered or withdrawn" in late.stderr) == (1, True)
    empty = tadka("inbox", "--here")
    assert (empty.returncode, empty.stdout) == (0, "")


def test_an_ask_is_answered_in_words_that_may_look_like_flags(tadka, client, server, project):
    choice = call("ask", question="How?", options=["Gently"])
    question = ask(client, server, project, choice, "Done.")
    name = inbox(client, project)[0]["id"]
    assert f"tadka answer {name} text WORDS  # Answer in your own" in tadka("inbox", name).stdout
    assert tadka("answer", name, "once").returncode == 2
    assert tadka("answer", question["questionId"], "text", "with", "--force").returncode == 0
    assert said(client.next("toolFinished")) == "The user answered: with --force"
    client.wait(question["runId"])


def test_the_board_and_the_list_show_a_failed_run_and_its_branch(tadka, client, server, repository):
    server.script(Reply(status=401))
    client.new(repository, worktree="fix")
    client.run("Fix it")
    [row] = json_lines(tadka("board", "--here", "--json").stdout)
    assert (row["sessionId"], row["status"], row["state"]) == (client.session_id, "idle", "failed")
    headings, line = tadka("board", "--here").stdout.splitlines()
    assert headings == "SESSION           STATE   TITLE   BRANCH     STEP"
    assert line.startswith(f"{client.session_id}  failed  Fix it  tadka/fix  ")
    assert re.search(r"failed +project +\[tadka/fix\] Fix it", tadka("sessions", "--here").stdout)


def test_the_table_lines_up_wide_and_harmful_text():
    common = {"sessionId": "s", "state": "done", "step": "ok"}
    rows = [
        {**common, "title": "修正e\u0301", "added": 1200, "removed": 0, "cost": 0.004},
        {**common, "title": "a\n\x1b", "cost": 12.5, "check": "passed"},
    ]
    assert table(rows) == [
        "SESSION  STATE  TITLE   LINES      COST    CHECK   STEP",
        "s        done   修正e\u0301   +1,200 -0  <$0.01          ok",
        "s        done   a \\x1b  ?          $12.50  passed  ok",
    ]


@pytest.mark.parametrize("words", ["inbox", "answer a b", "board --json"])
def test_they_load_neither_pydantic_nor_asyncio(shared, words):
    argv = [sys.executable, "-X", "importtime", shared.program, *words.split()]
    done = subprocess.run(argv, env=shared.env, capture_output=True, text=True, input="")
    assert "tadka_clients.connection" in done.stderr
    assert not [name for name in ("pydantic", "asyncio", " tadka.") if name in done.stderr]
