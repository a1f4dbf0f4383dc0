"""The user's git hooks run for `/commit` and `/merge`, in the sandbox if there can be one."""

import os

import pytest

from tests.support.changes import bash
from tests.support.git import changed_lines, exactly, subjects
from tests.support.programs import needs_sandbox
from tests.support.raw import Refused

pytestmark = pytest.mark.slow
SCANNER = "! git diff --cached | grep SECRET"
FORMATTER = "git diff --cached --name-only | xargs sed -i.log s/ugly/neat/; git add -u"


@pytest.fixture
def hook(repository):
    needs_sandbox()

    def hook(name, script, folder=".git/hooks"):
        (path := repository / folder / name).parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    return hook


@pytest.mark.parametrize("mode", ["bypass", "auto"])
@pytest.mark.parametrize(("worktree", "line"), [(None, "/commit"), ("fix", "/merge yes")])
def test_a_failing_hook_stops_the_commit_unless_it_is_skipped(
    agent, me, repository, hook, mode, worktree, line
):
    hook("pre-commit", SCANNER)
    (session := agent(worktree, mode=mode)).do(bash("echo SECRET >> a"))
    before = exactly(repository)
    with pytest.raises(Refused, match=r"(?s)A git hook failed.*\+SECRET.*no-verify"):
        session.command(line)
    assert exactly(repository) == before
    session.command(f"{line} no-verify")
    assert me("git log -1 --format=%s; git show HEAD:a | tail -1") == "Do the work\nSECRET"


@pytest.mark.parametrize("mode", ["bypass", "auto"])
def test_a_hook_formats_the_sessions_files_and_finds_none_of_the_users_work(
    agent, me, repository, hook, tmp_path, mode
):
    me("git config core.hooksPath .husky; echo ugly staged >> b; git add b; echo ugly >> b")
    hook("pre-commit", f"touch {tmp_path}/mark; git checkout -- .; {FORMATTER}", ".husky")
    hook("commit-msg", 'printf "\\nChange-Id: 1\\n" >> "$1"', ".husky")
    (session := agent(mode=mode)).do(bash("echo ugly >> a"))
    session.command("commit", "Mine")
    assert me("git log -1 --format=%B; git status -s a") == "Mine\n\nChange-Id: 1"
    assert changed_lines(repository, "show") == ["+neat"]
    assert changed_lines(repository, "diff --cached") == ["+ugly staged"]
    assert changed_lines(repository, "diff") == ["+ugly"]
    assert not (tmp_path / "mark").exists()


def test_no_hook_is_let_at_a_file_that_also_holds_the_users_changes(agent, me, hook):
    hook("pre-commit", "touch ran")
    (session := agent()).do(bash("sed -i.log s/^3$/its/ a"))
    me("echo mine >> a")
    with pytest.raises(Refused, match=r"(?s)could touch your own changes in a.*no-verify"):
        session.command("commit")
    assert me("git status --short") == "M a"


def test_a_merge_shows_what_a_hook_changed_and_has_both_messages_checked(agent, me, hook):
    (session := agent("fix")).do(bash("echo ugly >> a"))
    me("git commit -q --allow-empty -m later")
    hook("pre-commit", FORMATTER)
    hook("commit-msg", 'sed -i.log "1s/^/OK /" "$1"')
    preview = session.command("merge")
    assert "Your git hooks run first: pre-commit, commit-msg." in preview["text"]
    with pytest.raises(Refused, match="A git hook changed a"):
        session.command(preview["confirm"])
    session.command("merge", "yes")
    assert me("git show -s --format=%s HEAD HEAD^2; tail -1 a").split("\n") == [
        *("OK Merge branch 'tadka/fix'", "OK Do the work", "neat")
    ]


def test_hooks_that_cannot_run_are_named_before_the_user_agrees(agent, repository, hook):
    hook("pre-commit", "exit 1")
    agent("other").sh("echo 21 >> a")
    session = agent()
    with pytest.raises(Refused, match="Your git hooks can't run"):
        session.command("merge", "other yes")
    preview = session.command("merge", "other")
    assert "outside this session's folder. Going ahead skips them." in preview["text"]
    session.command(preview["confirm"])
    assert subjects(repository)[0] == "Work of tadka/other"


def test_with_no_sandbox_hooks_run_only_once_they_have_been_named(
    agent, connect, repository, hook, tmp_path
):
    (tmp_path / "bin").mkdir()
    hook("bwrap", "exit 1", tmp_path / "bin")
    hook("pre-commit", f"touch {tmp_path}/mark")
    session = agent(client=connect(PATH=f"{tmp_path}/bin:{os.environ['PATH']}"))
    session.do(bash("echo 21 >> a"))
    with pytest.raises(Refused, match=r"(?s)\(pre-commit\) would run with your rights.*again"):
        session.command("commit")
    assert not (tmp_path / "mark").exists()
    session.command("commit")
    assert (subjects(repository)[0], (tmp_path / "mark").exists()) == ("Do the work", True)


def test_a_formatter_that_fails_is_followed_by_the_advice_to_send_it_again(agent, me, hook):
    hook("pre-commit", "grep -q ugly a || exit 0; sed -i.log s/ugly/neat/ a; exit 1")
    (session := agent()).do(bash("echo ugly >> a"))
    with pytest.raises(Refused, match=r"The hook changed a\. Send /commit again\."):
        session.command("commit")
    session.command("commit")
    assert me("git show HEAD:a | tail -1") == "neat"


@pytest.mark.parametrize("earlier", ["true", "echo c > c; git add c; git commit -qm Own"])
def test_settling_brings_in_what_a_hook_needs_and_the_hook_still_sees_the_work(
    agent, me, hook, earlier
):
    (session := agent("fix")).do(bash(f"{earlier}; echo SECRET >> a; echo new > new"))
    me("touch config; echo 21 >> b; git add .; git commit -qm Config")
    hook("pre-commit", f"cat config && {SCANNER}")
    with pytest.raises(Refused, match=r"newer files of main, send /merge settle"):
        session.command("merge", "yes")
    assert session.command("merge", "settle")["text"].startswith("Brought main into the worktree")
    with pytest.raises(Refused, match=r"\+SECRET"):
        session.command("merge", "yes")
    session.do(bash("sed -i.log s/SECRET/fine/ a"))
    session.command("merge", "yes")
    assert me("tail -1 a; tail -1 b; cat new; git status -s") == "fine\n21\nnew"
