"""`/discard` puts a worktree back at its base, and keeps the work in a commit."""

import pytest

from tests.support.changes import bash
from tests.support.git import exactly

pytestmark = pytest.mark.slow


def test_the_loss_is_shown_and_the_session_goes_on_from_the_base(agent, me, server):
    work = "echo 21 >> a; git commit -qam 'Count on'; echo x > new; echo x > out.log; rm b"
    (session := agent("fix")).do(bash(work))
    me("echo later >> a; git commit -qam later")
    before = exactly(session.folder)
    preview = session.command("discard")
    assert " Count on\nModified: a +1 -0\nDeleted: b +0 -20\nNew: new +1 -0\n" in preview["text"]
    assert exactly(session.folder) == before
    text = session.command(preview["confirm"])["text"]
    kept = session.next("discarded")["commit"]
    assert kept[:10] in text
    assert session.sh("git status --short --ignored; tail -1 a") == "!! out.log\nlater"
    assert me(f"git gc -q --prune=now; git show {kept}:new; git diff main tadka/fix") == "x"
    assert session.command("diff")["text"] == "No file differs."
    assert "confirm" not in session.command("discard")
    session.command("undo", "files yes")
    assert session.sh("git status --short; git log -1 --format=%s") == "later"
    session.do(bash("echo again > new"))
    assert "The user discarded all of your work" in str(server.requests[-1])
    assert [each["path"] for each in session.call("session/merge")["files"]] == ["new"]


@pytest.mark.parametrize("mess", ["git merge main", "git rebase main", "git switch -c side"])
def test_whatever_git_was_in_the_middle_of_ends(agent, me, mess):
    (session := agent("fix")).sh("echo its >> a; git commit -qam its")
    me("echo mine >> a; git commit -qam mine")
    session.sh(f"{mess} || true")
    session.command("discard", "yes")
    assert session.sh("git status") == "On branch tadka/fix\nnothing to commit, working tree clean"
    assert "its" in me("git log --format=%s TADKA_DROPPED").split("\n")
