"""`/merge` brings a worktree's work into its base, all of it or none."""

import shutil

import pytest

from tadka_clients import Client
from tests.support.changes import bash
from tests.support.editor import Editor
from tests.support.git import changed_lines, exactly, subjects, user_runs
from tests.support.home import eventually
from tests.support.raw import Refused

pytestmark = pytest.mark.slow


def test_the_work_is_shown_and_then_merged_beside_the_users_own(agent, me, repository, server):
    (session := agent("fix")).do(
        bash("echo 21 >> a; git commit -qam 'Count on'; rm notes.txt; echo x > out.log"),
        bash("mkdir .vscode; echo {} > .vscode/tasks.json"),
    )
    me("echo staged >> b; git add b; echo unstaged >> b; echo mine > mine")
    before, own_status = exactly(repository), session.sh("git status --short")
    preview = session.command("merge")
    first, commit, *rest = preview["text"].split("\n")
    assert first == f"Would merge tadka/fix into main, in {repository}."
    assert commit.endswith(" Count on")
    listed = ["New: .vscode/tasks.json +1 -0 !", "Modified: a +1 -0", "Deleted: notes.txt +0 -1"]
    assert rest[:3] == listed
    assert "\n+21\n" in session.command("merge", "diff")["text"]
    assert (exactly(repository), session.sh("git status --short")) == (before, own_status)

    assert session.command(preview["confirm"])["text"].startswith("Merged tadka/fix into main")
    assert subjects(repository) == ["Do the work", "Count on", "Numbers", "Start"]
    assert (
        me("git status --short; git diff-files --name-only; ls") == "MM b\n?? mine\nb\na\nb\nmine"
    )
    assert changed_lines(repository, "diff --cached") == ["+staged"]
    assert session.sh("git status --short; git log main..") == ""
    assert session.next("merged")["commit"] == me("git rev-parse HEAD")
    assert session.command("merge")["text"].startswith("There is nothing to merge")

    me("git commit -qm mine")
    session.do(bash("echo 22 >> a"), prompt="Count further")
    assert "merged it into main" in str(server.requests[-1])
    assert [each["path"] for each in session.call("session/merge")["files"]] == ["a"]
    assert subjects(repository)[0] == "Merge branch 'tadka/fix'"
    assert me("git log -1 --format=%s HEAD^2; tail -1 a") == "Count further\n22"
    assert "The merge into main stays." in session.command("undo", "yes")["text"]
    session.command("merge", "yes")
    assert me("tail -1 a") == "21"


def test_an_agreement_holds_only_for_the_work_that_was_shown(agent):
    (session := agent("fix")).do(bash("echo 21 >> a"))
    lines = [session.command(name)["confirm"] for name in ("merge", "discard")]
    session.sh("echo 22 >> a")
    for line in lines:
        with pytest.raises(Refused, match="has changed since"):
            session.command(line)


@pytest.mark.parametrize(
    ("mine", "path", "words"),
    [
        ("echo mine >> a; git commit -qam mine", "a", "both sides"),
        ("git rm -q a; git commit -qm mine", "a", "both sides"),
        ("echo mine | cat - b > a", "a", "uncommitted"),
        ("echo mine >> a; git add a; git restore -s HEAD a", "a", "uncommitted"),
        ("rm a", "a", "uncommitted"),
        ("echo mine >> b", "b", "uncommitted"),
        ("git update-index --assume-unchanged a; echo mine >> a", "a", "uncommitted"),
        ("git update-index --skip-worktree a; echo mine >> a", "a", "uncommitted"),
        ("mkdir d; echo mine > d/new", "d/new", "untracked"),
        ("echo mine > d", "d/new", "untracked"),
        ("ln -s .. d", "d/new", "untracked"),
        ("mkdir -p d/new; echo mine > d/new/x", "d/new", "untracked"),
        ("echo mine > d; git add d; rm d", "d/new", "uncommitted"),
        ("echo mine > kept.log", "kept.log", "ignored"),
    ],
)
def test_whatever_is_in_the_way_leaves_the_checkout_untouched(
    agent, me, repository, mine, path, words
):
    session = agent("fix")
    session.sh("echo 21 >> a; rm b; mkdir d; echo x > d/new; echo y > kept.log; git add -f *.log")
    me(mine)
    before = exactly(repository)
    result = session.call("session/merge")
    assert result["conflicts"] == [path]
    assert words in result["reasons"][path]
    assert exactly(repository) == before


def test_an_unsaved_buffer_is_in_the_way_on_either_side(agent, shared, repository):
    session, editor = agent("fix"), Editor(shared.connect(initialize=False), repository, protocol=1)
    session.sh("echo 21 >> a")

    def type_in(file, text):
        editor.open(file)
        editor.type(file, text)
        editor.client.request("session/list", {"limit": 1})

    type_in(repository / "a", "typed\n")
    assert session.call("session/merge")["reasons"] == {"a": "an editor has unsaved changes to it"}
    type_in(session.folder / "b", "typed\n")
    with pytest.raises(Refused, match="Save or revert them"):
        session.call("session/merge")


def test_every_kind_of_file_arrives_as_git_would_check_it_out(agent, me, repository):
    me("mkdir -p d/e; echo x > d/e/f; ln -s d l; git add .; git commit -qm more; mkdir d/empty")
    session = agent("fix")
    session.sh(
        "rm -r d l b; echo file > d; mkdir b l; echo in > b/c; echo in > l/e; ln -s a link; "
        "chmod +x a; printf '\\0\\1' > bin; echo x > $'odd \\xff\\n*'; echo x > w.txt; "
        "echo '*.txt text eol=crlf' > .gitattributes; echo x > out.log; "
        "mkdir module; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module"
    )
    result = session.call("session/merge")
    assert "odd %FF\n*" in [each["path"] for each in result["files"]]
    assert "Left alone" not in result["summary"]
    assert me("git status --short --ignored; cat d b/c l/e; readlink link") == "file\nin\nin\na"
    assert (repository / "w.txt").read_bytes() == b"x\r\n"
    assert me("test -x a -a -d module; git diff tadka/fix; ls .git | grep -c tadka || true") == "0"


def test_a_sparse_checkout_stays_sparse(agent, me):
    me("mkdir far; echo x > far/x; git add .; git commit -qm far")
    agent_ = agent("fix")
    agent_.sh("echo y >> far/x; echo 21 >> a")
    me("git sparse-checkout set near")
    agent_.call("session/merge")
    assert me("git status --short; ls; git show HEAD:far/x") == "a\nb\nnotes.txt\nx\ny"


@pytest.mark.parametrize("where", ["nowhere", "another worktree", "the session's own"])
def test_the_base_is_found_wherever_it_is_checked_out(agent, me, repository, tmp_path, where):
    session = agent("fix")
    me("git switch -qc other")
    if where == "another worktree":
        me(f"git worktree add -q {tmp_path}/second main")
    elif where == "the session's own":
        session.sh("git switch -q main")
    session.sh("echo 21 >> a")
    summary = session.call("session/merge")["summary"]
    assert me("git show main:a | tail -1; tail -1 a; git status --short") == "21\n20"
    assert ("only the branch moves" in summary) == (where == "nowhere")
    if where == "another worktree":
        assert user_runs(tmp_path / "second", "git status --short; tail -1 a") == "21"


def test_work_that_started_on_no_branch_goes_to_that_checkout(agent, me):
    me("git switch -q --detach")
    (session := agent("fix")).sh("echo 21 >> a")
    me("git switch -q main")
    with pytest.raises(Refused, match="git switch --detach"):
        session.call("session/merge")
    me("git switch -q --detach; git commit -q --allow-empty -m later")
    session.call("session/merge")
    assert me("git status --short; tail -1 a; git show main:a | tail -1") == "21\n20"


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (
            "git switch -qc other; git branch -qD main",
            "main, which this work started from, is gone",
        ),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "A merge is in progress"),
        ("git rebase -q --exec false HEAD~ || true", "A rebase is in progress"),
        ("touch .git/index.lock", "another git process holds"),
        ("git config filter.bad.smudge false; git config filter.bad.clean cat", "smudge filter"),
    ],
)
def test_a_checkout_that_cannot_take_the_merge_keeps_its_files(
    agent, me, repository, trouble, words
):
    (session := agent("fix")).sh("echo 'new filter=bad' > .gitattributes; echo x > new")
    session.sh("git add -A; git commit -qm new")
    me(trouble)
    if "filter" in trouble:
        me("git config filter.bad.required true")
    before = exactly(repository)
    with pytest.raises(Refused, match=words):
        session.call("session/merge")
    assert exactly(repository) == before


@pytest.mark.parametrize(
    ("rewrite", "history", "files"),
    [
        ("git reset -q --hard HEAD~", [], ""),
        ("echo v2 > s; git commit -qa --amend -m mended", ["mended"], "v2"),
        ("git config merge.ff only; git commit -q --allow-empty -m on", ["on", "oops"], "v1"),
    ],
)
def test_the_work_is_rebased_if_a_merge_would_go_against_the_user(
    agent, me, repository, rewrite, history, files
):
    me("echo v1 > s; git add s; git commit -qm oops")
    (session := agent("fix")).do(bash("echo 21 >> a; git commit -qam one --author 'A <a@b>'; rm b"))
    me(rewrite)
    preview = session.command("merge")
    assert "Deleted: b +0 -20\ntadka/fix is rebased onto main first" in preview["text"]
    session.command(preview["confirm"])
    assert subjects(repository) == ["Do the work", "one", *history, "Numbers", "Start"]
    assert me("git log -1 --format=%an HEAD~; cat s || true") == f"A\n{files}".strip()
    assert session.sh("git status --short; git diff main; git log main..") == ""


def test_a_dropped_commit_stays_out_when_a_conflict_is_settled(agent, me, repository):
    me("echo SECRET > s; git add s; git commit -qm oops")
    (session := agent("fix")).do(bash("echo its >> a"))
    me("git reset -q --hard HEAD~; echo mine >> a; git commit -qam mine")
    session.script(bash("sed -i.log '/^[<=>]/d' a"))
    session.wait(session.command("merge", "settle")["runId"])
    session.command("merge", "yes")
    assert subjects(repository) == ["Do the work", "mine", "Numbers", "Start"]
    assert me("tail -2 a; git ls-files s") == "its\nmine"


def test_a_merge_commit_is_made_if_the_user_wants_no_fast_forward(agent, me, repository):
    me("git config merge.ff no")
    (session := agent("fix")).sh("echo 21 >> a")
    session.command("merge", "yes")
    assert subjects(repository)[0] == "Merge branch 'tadka/fix'"


def test_an_old_git_is_named(agent, connect, me, tmp_path):
    (wrapper := tmp_path / "bin/git").parent.mkdir()
    wrapper.write_text(
        '#!/bin/sh\ncase "$*" in *" version") echo git version 2.34.1; exit;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    wrapper.chmod(0o755)
    session = agent("fix", client=connect(PATH=f"{wrapper.parent}:{me('echo $PATH')}"))
    with pytest.raises(Refused, match=r"needs git 2\.38 or later, and this is git version 2\.34"):
        session.command("merge")


def test_eight_merges_at_once_all_succeed(agent, me):
    sessions = [agent(f"task{n}") for n in range(8)]
    for n, session in enumerate(sessions):
        session.sh(f"echo {n} > new{n}; perl -pi -e 's/^{2 * n + 1}$/by {n}/' a")
    me("echo mine >> b")
    sent = [each.send("session/merge", {"sessionId": each.session_id}) for each in sessions]
    assert all(each.result(request)["commit"] for each, request in zip(sessions, sent, strict=True))
    assert me("grep -c by a; cat new* | wc -l; git status --short").split() == ["8", "8", "M", "b"]


def test_a_run_must_end_first_but_can_be_looked_at(agent):
    (session := agent("fix")).script(bash("echo x > new; while [ -e new ]; do sleep 0.05; done"))
    run = session.prompt("go")
    eventually((session.folder / "new").exists)
    for name in ("merge", "commit", "discard"):
        with pytest.raises(Refused, match=f"Wait for it or /cancel it, and then {name}"):
            session.command(name)
    with pytest.raises(Refused, match="is in a run in"):
        agent().command("merge", "fix yes")
    assert session.call("session/merge", dryRun=True)["files"][0]["path"] == "new"
    (session.folder / "new").unlink()
    session.wait(run)


@pytest.mark.parametrize("name", ["merge", "discard"])
def test_outside_a_worktree_the_error_points_to_commit_and_undo(agent, name):
    with pytest.raises(Refused, match="/commit commits them, and /undo takes them back"):
        agent().command(name)


def test_a_removed_worktree_is_merged_from_its_branch(agent, me):
    (session := agent("fix")).sh("echo 21 >> a; git commit -qam more")
    shutil.rmtree(session.folder)
    session.command("merge", "yes")
    assert me("tail -1 a") == "21"


def test_another_branch_is_merged_into_the_sessions_folder(agent, me, server):
    agent("other").sh("echo 21 >> a")
    session = agent("fix")
    with pytest.raises(Refused, match="There is no branch tadka/ye"):
        session.command("merge", "ye")
    session.command(session.command("merge", "other")["confirm"])
    assert session.sh("git status --short; tail -1 a") == "21"
    assert me("tail -1 a") == "20"
    session.do()
    assert "The user merged tadka/other into your folder" in str(server.requests[-1])


def test_a_merge_is_not_credited_to_a_command_that_runs_in_the_checkout(agent, repository):
    (session := agent("fix")).sh("echo 21 >> a")
    (other := agent()).script(bash("touch wait.log; while [ -e wait.log ]; do sleep 0.05; done"))
    run = other.prompt("go")
    eventually((repository / "wait.log").exists)
    session.call("session/merge")
    (repository / "wait.log").unlink()
    assert other.wait(run)["changes"]["count"] == 0


def test_a_script_learns_of_conflicts_by_the_exit_status(agent, me, tadka):
    (session := agent("fix")).sh("echo 21 >> a")
    me("echo mine >> a")
    done = tadka("run", "--session", session.session_id, "/merge yes")
    assert done.returncode == 1
    assert "Conflict: a (you have uncommitted changes to it)" in done.stdout
    assert "'/merge settle'" in done.stderr
    me("git stash -q")
    assert tadka("run", "--session", session.session_id, "/merge yes").returncode == 0


async def test_the_typed_client_commits_merges_and_discards(agent, me, shared):
    (raw := agent("fix")).do(bash("echo 21 >> a"))
    async with Client(env=shared.env) as client:
        session = await client.open(raw.session_id)
        commit = (await session.commit("Count on")).commit
        assert (await session.merge(plan=(await session.merge(dry_run=True)).plan)).commit == commit
        raw.sh("echo 22 >> a")
        assert [file.added for file in (await session.discard()).files] == [1]


@pytest.mark.parametrize("name", ["merge", "discard"])
def test_afterwards_the_worktree_goes_with_its_session(agent, me, name):
    (session := agent("fix")).do(bash("echo 21 >> a; echo x > new"))
    me("git commit -q --allow-empty -m later")
    session.command(name, "yes")
    session.call("session/delete")
    eventually(lambda: not me("git branch --list 'tadka/*'"))
    assert not session.folder.exists()


@pytest.mark.slow
def test_a_check_that_passed_before_the_last_change_is_pointed_out(agent):
    (session := agent("fix")).script(bash("echo 21 >> a"))
    session.wait(session.call("session/prompt", text="Go", until="true")["runId"])
    assert "Its check" not in session.command("merge")["text"]
    session.command("undo", "yes")
    session.sh("echo 22 >> a")
    assert "Its check `true` has not run since the last change." in session.command("merge")["text"]


@pytest.mark.slow
def test_caches_that_nobody_ignores_are_not_work(agent, me):
    litter = "mkdir -p src/__pycache__; echo $PWD > src/__pycache__/a.pyc"
    (session := agent("fix")).do(bash(f"echo 21 >> a; {litter}"))
    me(litter)
    merged = session.call("session/merge")
    assert ([file["path"] for file in merged["files"]], merged["conflicts"]) == (["a"], [])
    assert "removed" in session.call("session/delete")
