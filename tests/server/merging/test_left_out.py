"""Work that git does not see is merged or named, and keeps its worktree."""

import pytest

from tadka.workspace.worktrees.remove import remove_if_merged
from tadka_protocol.events import Worktree
from tests.support.changes import bash
from tests.support.model_server import call
from tests.support.raw import Refused
from tests.support.worktrees import commit, make_repository

pytestmark = pytest.mark.slow
COMMIT = "git add -A; git -c user.name=a -c user.email=a@b commit -qm work"
NEW_REPOSITORY = f"git init -q; echo p > p; {COMMIT}"
FILL = "git -c protocol.file.allow=always submodule -q update --init"


@pytest.fixture
def submodule(me, tmp_path):
    make_repository(tmp_path / "lib", {"x": "x\n"})
    me(f"git -c protocol.file.allow=always submodule -q add {tmp_path}/lib lib; git commit -qm lib")


@pytest.mark.usefixtures("submodule")
@pytest.mark.parametrize(
    ("script", "path", "why"),
    [
        ("rm -rf lib; mkdir lib; echo x > lib/new", "lib/", "the submodule is not checked out"),
        (f"{FILL}; echo y >> lib/x", "lib/", "the submodule has uncommitted"),
        (f"{FILL}; echo y >> lib/x; git -C lib add x", "lib/", "the submodule has uncommitted"),
        (f"mkdir -p x.log/r; cd x.log/r; {NEW_REPOSITORY}", "x.log/r/", "it is a repository"),
        (f"mkdir n; (cd n; {NEW_REPOSITORY}); {COMMIT}", "n/", "it is a repository"),
    ],
)
def test_what_a_merge_cannot_bring_is_named_and_kept(agent, me, script, path, why):
    (session := agent("fix")).sh(f"echo 21 >> a; {script}")
    assert f"Left out: {path} ({why}" in session.command("merge", "yes")["text"]
    assert me("git diff --name-only HEAD@{1}; git status --short") == "a"
    assert f"Stays until you remove it: {path}" in session.command("discard", "yes")["text"]
    assert f"git can't merge: {path}." in session.call("session/delete")["note"]


@pytest.mark.usefixtures("submodule")
def test_a_submodules_new_commit_comes_along(agent, me):
    (session := agent("fix")).sh(f"{FILL}; cd lib; echo y >> x; {COMMIT}")
    assert "Left out" not in session.command("merge", "yes")["text"]
    assert me("git -C lib gc -q --prune=now; git submodule -q update -N; cat lib/x") == "x\ny"
    assert "removed" in session.call("session/delete")


def test_build_output_is_no_work_but_an_ignored_file_that_was_written_is(agent, me, repository):
    commit(repository, "Ignore", {".gitignore": "*.log\nnode_modules\nbuild\n"})
    (session := agent("fix")).do(
        bash(f"mkdir -p node_modules/p; git clone -q {repository} build/dep; echo x > out.log"),
        call("write", path="report.log", content="Findings\n"),
    )
    assert session.command("merge")["text"].split("\n")[1:] == [
        "Left out: report.log (git ignores it)"
    ]
    assert "git can't merge: report.log." in session.call("session/delete")["note"]
    me(f"cp {session.folder}/report.log .")
    assert agent().command("worktrees", "clear")["text"].startswith("Removed tadka/fix")


@pytest.mark.parametrize("mark", ["assume-unchanged", "skip-worktree"])
def test_a_change_that_git_was_told_to_overlook_is_work(agent, me, shared, mark):
    (session := agent("fix")).sh(f"git update-index --{mark} a; echo 21 >> a")
    worktree = Worktree.model_validate(session.call("session/get")["worktree"])
    assert remove_if_merged(worktree, shared.env) == "it has uncommitted changes"
    session.command("merge", "yes")
    assert me("tail -1 a") == "21"
    session.sh("echo 22 >> a")
    session.command("discard", "yes")
    assert session.sh("tail -1 a") == "21"


def test_a_file_that_the_sandbox_kept_at_an_older_commit_is_no_work(agent, me):
    me("echo 21 >> a; git commit -qam more")
    (session := agent("fix")).sh("git update-index --skip-worktree a; git show HEAD~:a > a")
    assert session.command("merge")["text"].startswith("There is nothing to merge")


def test_a_discard_keeps_a_copy_of_each_ignored_file_that_goes(agent, me):
    (session := agent("fix")).do(
        bash("echo precious > out.log; echo build >> .gitignore; mkdir build; echo o > build/o"),
        call("write", path="report.log", content="Findings\n"),
    )
    me("echo theirs > out.log; git add -f out.log; git commit -qm log")
    preview = session.command("discard")
    assert "New: out.log +1 -0\nNew: report.log +1 -0" in preview["text"]
    session.command(preview["confirm"])
    kept = "git show TADKA_DROPPED:out.log TADKA_DROPPED:report.log TADKA_DROPPED:build/o"
    assert me(kept) == "precious\nFindings\no"
    assert "removed" in session.call("session/delete")


def test_a_discard_waits_for_no_job_to_write(agent):
    (session := agent("fix")).do(
        bash("echo 21 >> a"), call("bash", command="sleep 60", background=True), "It runs."
    )
    with pytest.raises(Refused, match="has a job in"):
        session.command("discard", "yes")
    session.call("session/delete")


def test_a_worktree_stays_for_another_that_is_to_be_merged_into_it(agent):
    parent = agent("parent")
    (child := agent("child", cwd=parent.folder)).sh("echo 21 >> a")
    assert "tadka/child is to be merged into it" in parent.call("session/delete")["note"]
    child.command("merge", "yes")
    assert parent.sh("tail -1 a") == "21"


def test_a_worktree_stays_for_a_session_that_starts_during_its_removal(agent, shared):
    worktree = Worktree.model_validate((session := agent("fix")).call("session/get")["worktree"])
    assert remove_if_merged(worktree, shared.env, lambda: "ses_new") == "ses_new works there"
    assert [*session.folder.parent.iterdir()] == [session.folder]
