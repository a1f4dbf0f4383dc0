"""What clients need in order to name a refused call, and to attach a file with spaces."""

import pytest

from tests.support.model_server import call
from tests.support.raw import of_type, said


def test_a_call_that_never_started_has_its_title_in_its_result(client, server):
    calls = [
        call("write", content="x", path="new.txt"),
        call("edit", old_string="no new_string", path="notes.txt", bogus=1),
        call("bash", command="touch made"),
        call("read", path="notes.txt"),
    ]
    server.script(calls, "Done.")
    client.run("Go.", unattended=True)
    titles = [event.get("title") for event in of_type(client.log, "toolFinished")]
    assert titles == ["write new.txt", "edit notes.txt", "bash touch made", None]
    page = client.call("session/markdown")["text"]
    assert "**Failed:** write new.txt" in page


def test_a_call_that_a_cancel_closes_has_its_title_too(client, server):
    server.script(call("write", content="x", path="new.txt"))
    client.prompt("Go.")
    client.next("question")
    client.call("session/cancel")
    assert client.next("toolFinished")["title"] == "write new.txt"


@pytest.mark.parametrize("query", ["my no", "MY ", "docs/my no", "my notes.txt"])
def test_a_query_with_spaces_is_completed(client, project, query):
    (project / "docs").mkdir()
    (project / "docs/my notes.txt").write_text("Buy milk.\n")
    assert client.call("session/files", query=query)["paths"] == ["docs/my notes.txt"]


@pytest.mark.parametrize("mention", ['@"my notes.txt"', r"@my\ notes.txt", '(@"my notes.txt":1).'])
def test_a_mention_with_spaces_is_attached(client, project, server, mention):
    (project / "my notes.txt").write_text("Buy milk.\n")
    server.script("Fine.")
    client.run(f"See {mention} now", typed=f"See {mention} now")
    assert "Buy milk." in said(of_type(client.log, "message")[0])
