"""`/merge settle` has the agent clear away, in its worktree, what keeps its work from merging."""

import pytest

from tests.support.changes import bash
from tests.support.git import changed_lines, exactly
from tests.support.programs import needs_sandbox
from tests.support.raw import Refused

pytestmark = pytest.mark.slow
RESOLVE = "perl -ni -e 'print unless /^(<<<<<<< HEAD|=======|>>>>>>> [0-9a-f]+)$/' a"


def settle(session, *calls):
    session.script(*calls)
    assert session.wait(session.command("merge", "settle")["runId"])["status"] == "completed"


@pytest.mark.parametrize("then", ["true", "git add a", "git commit -qam Settle"])
def test_a_conflict_is_settled_in_the_sandbox_with_no_question(agent, me, repository, server, then):
    needs_sandbox()
    (session := agent("fix", mode="auto")).do(bash("echo its >> a"))
    me("echo mine >> a; echo more >> b; git commit -qam mine; echo dirty >> notes.txt")
    before = exactly(repository)
    assert session.command("merge", "yes")["confirm"] == "/merge settle"
    settle(session, bash(f"{RESOLVE}; {then}"))
    assert "These files are in conflict:\\n- a\\n" in str(server.requests[-1])
    assert not [event for event in session.events if event["type"] == "question"]
    unmoved = {name: held for name, held in before.items() if "tadka" not in name.lower()}
    assert unmoved.items() <= exactly(repository).items()
    assert session.call("session/merge")["conflicts"] == []
    assert me("tail -2 a; tail -1 b; git status --short") == "its\nmine\nmore\n M notes.txt"
    assert session.sh("git status | tail -1; git log main..").startswith("nothing to commit")
    assert session.sh("git rev-parse -q --verify MERGE_HEAD || true") == ""


@pytest.mark.parametrize(
    "poorly",
    ["true", "git commit -qam Done", "perl -ni -e 'print unless /^[<>]{7} (HEAD|\\w{40})/' a"],
)
def test_markers_that_remain_are_never_merged_but_lookalikes_are(agent, me, poorly):
    me("printf '<<<<<<< sample\\n>>>>>>> sample\\n' | cat - b > a; git commit -qam samples")
    (session := agent("fix")).do(bash("echo its >> a"))
    me("echo mine >> a; git commit -qam mine")
    settle(session, bash(poorly))
    assert session.call("session/merge")["reasons"] == {"a": "it still has conflict markers"}
    with pytest.raises(Refused, match="still conflict markers in a"):
        session.command("commit")
    settle(session, bash(RESOLVE))
    session.call("session/merge")
    assert me("head -1 a; tail -3 a") == "<<<<<<< sample\n20\nits\nmine"


def test_a_conflict_without_markers_that_nobody_touched_is_pointed_out(agent, me):
    (session := agent("fix")).do(bash("echo its >> a"))
    me("git rm -q a; git commit -qm gone")
    settle(session)
    assert "Taken from the worktree: a (nobody has changed" in session.command("merge")["text"]


def test_the_agent_works_around_the_users_uncommitted_change(agent, me, repository, server):
    (session := agent("fix")).sh("echo its >> a; echo x > k.log; echo x > .env; git add -f .")
    me("echo my-edit >> a; echo ignored-text > k.log; echo secret-text > .env")
    assert "commit or stash" in session.command("merge")["text"]
    settle(session, bash("git restore -s main a; rm k.log; echo its > c"))
    session.sh("rm .env")
    asked = str(server.requests[-1])
    assert "+my-edit" in asked
    assert "ignored-text" not in asked
    assert "secret-text" not in asked
    assert session.call("session/merge")["conflicts"] == []
    assert me("cat c") == "its"
    assert changed_lines(repository, "diff") == ["+my-edit"]
    with pytest.raises(Refused, match="nothing to settle"):
        session.command("merge", "settle")
