"""Merging after the user has rewritten or left the branch that the work goes to."""

import pytest

from tests.support.changes import bash

pytestmark = pytest.mark.slow


def test_what_was_amended_out_of_a_merge_does_not_come_back(agent, me):
    session = agent("w")
    session.do(bash("echo 1 >c; echo token >leak"))
    session.command("merge", "yes")
    me("git rm -q leak; git commit -q --amend -m Better")
    session.do(bash("echo 2 >d"), prompt="More")
    session.command("merge", "yes")
    assert me("git log --format=%s") == "More\nBetter\nNumbers\nStart"
    assert me("ls") == session.sh("ls") == "a\nb\nc\nd\nnotes.txt"


def test_a_merge_that_was_reset_away_can_be_made_again(agent, me):
    session = agent("w")
    for name in "cd":
        session.do(bash(f"touch {name}"))
        session.command("merge", "yes")
    me("git reset -q --hard HEAD~2; git commit -q --allow-empty -m Other")
    session.command("merge", "yes")
    assert me("ls") == "a\nb\nc\nd\nnotes.txt"


@pytest.mark.parametrize("change", ["git switch -qc release", "git commit -q --amend -m Other"])
def test_an_agreement_holds_for_one_target_and_no_rebase(agent, me, change):
    agent("w").sh("touch c")
    session = agent()
    preview = session.command("merge", "w")
    me(change)
    with pytest.raises(Exception, match="changed since that list was shown"):
        session.command(preview["confirm"])
    assert me("ls") == "a\nb\nnotes.txt"
