"""A fork with a worktree of its own."""

import json
from pathlib import Path

import pytest

from tests.support.changes import bash, tree, write
from tests.support.git import subjects, user_runs
from tests.support.model_server import call
from tests.support.raw import Refused
from tests.support.worktrees import commit, start_in_worktree, what_git_has

pytestmark = pytest.mark.slow


def files(folder):
    return {name: held for name, held in tree(folder).items() if name.split("/")[0] != ".git"}


def fork(client, **params):
    """Move the client to a fork, and return its folder."""
    client.attach(client.call("session/fork", **{"worktree": True} | params)["sessionId"])
    return Path(client.call("session/get")["cwd"])


@pytest.mark.parametrize("shared_folder", [True, False])
def test_a_fork_has_the_files_and_the_commit_of_each_earlier_point(
    user, repository, do, shared_folder
):
    commit(repository, "More", {"gone/a.txt": "a", "turns": "a file", "run.sh": "true"})
    user.new(repository, mode="bypass", worktree=not shared_folder)
    original, cwd, points = user.session_id, Path(user.call("session/get")["cwd"]), []
    steps = [
        "echo 1 >notes.txt; echo new >new.txt; chmod +x run.sh; ln -s /etc link",
        "git add notes.txt; git commit -qm One; rm -r gone turns; mkdir turns; echo >turns/in",
        "echo 2 >notes.txt; git add -A; git commit -qm Two; rm -r new.txt turns; echo >turns",
    ]
    for step in ["true", *steps]:
        do(user, bash(step))
        points.append((user.call("session/get")["lastSeq"], files(cwd), subjects(cwd)))
    status = user_runs(cwd, "git status -sb")
    for at, held, commits in points:
        user.session_id = original
        copy = fork(user, at=at)
        assert (files(copy), subjects(copy)) == (held, commits)
        assert user.call("session/get")["worktree"]["base"] == "main"
    assert (files(cwd), user_runs(cwd, "git status -sb")) == (points[-1][1], status)


def test_the_fork_knows_edits_and_undoes_only_its_own_files(user, repository, server, do):
    old = start_in_worktree(user, repository, "first", mode="bypass")
    do(user, *write("notes.txt", "Tea.\n"), bash("git commit -qam Tea; git tag tea"))
    result = user.command("fork", "1 worktree second")
    user.attach(result["sessionId"])
    new = old.with_name("second")
    assert result["text"].endswith(f", on the branch tadka/second in {new}")
    do(user, call("write", path="notes.txt", content="Coffee.\n"))
    body = server.requests[-1].body
    assert str(new) in json.dumps(body["system"])
    assert "first" not in json.dumps(body["system"]).split("Working folder")[1]
    assert f"moved to a copy of the files, in {new}" in json.dumps(body["messages"])
    assert "-The answer is 42.\n+Coffee." in user.command("diff")["text"]
    user.command("rewind", "0 yes")
    assert (new / "notes.txt").read_text() == "The answer is 42.\n"
    assert user_runs(old, "git status -s; git tag; cat notes.txt") == "tea\nTea."
    assert subjects(old) == ["Tea", "Start"]


def test_a_plain_fork_shares_the_worktree_until_both_are_deleted(user, repository):
    cwd, first = start_in_worktree(user, repository), user.session_id
    assert fork(user, worktree=False) == cwd
    assert f"since {first} works there" in user.call("session/delete")["note"]
    assert user.request("session/delete", {"sessionId": first})["removed"]["path"] == str(cwd)


def test_a_refused_fork_leaves_no_worktree(user, repository):
    user.new(repository)
    with pytest.raises(Refused, match="`at` can't be 99"):
        fork(user, at=99)
    assert what_git_has(repository) == (["main"], 1)


def test_a_fork_from_before_a_commit_or_a_discard_says_what_it_can(user, repository, do):
    start_in_worktree(user, repository, mode="bypass")
    original = user.session_id
    do(user, *write("notes.txt", "Tea.\n"))
    at = user.call("session/get")["lastSeq"]
    user.call("session/commit")
    assert (
        user_runs(fork(user, at=at), "git status -s; git log --format=%s") == "M notes.txt\nStart"
    )
    user.session_id = original
    user.call("session/discard")
    (note,) = user.call("session/fork", at=at, worktree=True)["notes"]
    assert note.startswith("Work was discarded after that point")


def test_a_fork_gets_the_sessions_changes_and_never_the_users(user, repository, server, do):
    numbers = "".join(f"{n}\n" for n in range(1, 21))
    commit(repository, "Numbers", {"a": numbers, "b": numbers, "sub/c": numbers})
    user_runs(repository, "sed -i 1s/.*/mine/ a b; git add b; echo todo >private; echo x >draft")
    user.new(repository / "sub", mode="bypass", addDirs=[str(repository)])
    do(user, bash("echo 21 >>../a; echo y >>../draft; echo new >new; rm c"))
    user_runs(repository, "sed -i 10s/.*/later/ a")
    created = user.call("session/fork", worktree="other")
    (note,) = created["notes"]
    assert "in: a, b, draft and 1 more. To have them, commit" in note
    copy = Path(created["worktree"]["path"])
    assert user_runs(copy, "git status -s") == "M a\n D sub/c\n?? sub/new"
    user_runs(repository, "git stash -uq")
    user.attach(created["sessionId"])
    do(user)
    assert "lacks the user's uncommitted changes" in json.dumps(server.requests[-1].body)
    user.command("merge", "yes")
    assert user_runs(repository, "git ls-files") == "a\nb\nnotes.txt\nsub/new"
    assert (repository / "a").read_text() == f"{numbers}21\n"
    assert (repository / "b").read_text() == numbers


def test_a_fork_goes_back_behind_changes_that_the_user_has_since_committed(user, repository, do):
    user.new(repository, mode="bypass")
    do(user, bash("echo 1 >notes.txt"))
    at, held = user.call("session/get")["lastSeq"], files(repository)
    do(user, bash("echo 2 >notes.txt; echo new >new"))
    commit(repository, "By hand")
    assert files(fork(user, at=at)) == held
