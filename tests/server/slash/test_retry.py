"""`/retry` goes on with a run that stopped short."""

import pytest

from tests.support.model_server import Reply, call
from tests.support.raw import Refused

REFUSED = Reply(status=400, error="Not today.")


def retried(client):
    return client.wait(client.command("retry")["runId"])


def test_retry_goes_on_after_a_failure_and_then_has_nothing_to_do(client, server):
    assert client.command("retry")["text"] == "There is nothing to retry. Send a prompt first."
    server.script(call("read", path="notes.txt"), REFUSED, "It is 42.")
    assert client.run("Look.")["status"] == "failed"
    with pytest.raises(Refused, match="takes no text"):
        client.command("retry", "harder")
    assert retried(client)["outputText"] == "It is 42."
    assert client.command("retry") == {"text": "There is nothing to retry: the last run completed."}


def test_retry_leaves_an_open_run_alone_and_takes_up_a_cancelled_one(client, server):
    server.script(call("write", path="a.txt", content="a"), "Stopped.")
    client.prompt("Write.")
    client.next("question")
    assert client.command("retry")["text"] == "There is nothing to retry: a run is open."
    client.command("cancel")
    assert retried(client)["outputText"] == "Stopped."


def test_retry_keeps_the_shape_that_the_prompt_asked_for(client, server):
    server.script(REFUSED, '{"n": 1}')
    client.run("Count.", outputSchema={"type": "object"})
    assert retried(client)["output"] == {"n": 1}


def test_retry_from_an_editor_adds_no_prompt_for_the_open_file(client, server):
    server.script(REFUSED, "Done.")
    client.run("Look.")
    viewing = {"type": "file", "path": "notes.txt", "startLine": 1}
    client.wait(client.call("command/run", name="/retry", viewing=viewing)["runId"])
    assert "notes.txt" not in str(server.requests[-1].body["messages"])


def test_a_run_that_was_undone_is_not_retried(client, server):
    server.script("One.", REFUSED)
    client.run("First.")
    client.run("Second.")
    client.command("undo")
    assert "the last run completed" in client.command("retry")["text"]
