"""Nothing that the agent wrote runs outside the sandbox because Tadka ran git."""

import pytest

from tests.support.changes import bash
from tests.support.programs import needs_sandbox
from tests.support.raw import Refused
from tests.support.worktrees import commit, put

pytestmark = pytest.mark.slow


@pytest.fixture
def mark(tmp_path):
    """A file outside the workspace, which only an unconfined program can make."""
    return tmp_path / "mark"


@pytest.mark.parametrize("name", ["merge", "discard", "commit", "delete"])
def test_a_filter_of_a_repository_inside_the_worktree_never_runs(agent, mark, name):
    (session := agent("fix")).do(bash("echo 21 >> a"))
    session.sh(
        "git init -q n; cd n; echo p > p; echo 'p filter=x' > .gitattributes; git add .; "
        "git -c user.name=a -c user.email=a@b commit -qm p; cd ..; git add n; "
        "git config -f .gitmodules submodule.n.path n; git config -f .gitmodules "
        f"submodule.n.ignore none; git -C n config filter.x.clean 'touch {mark}; cat'; echo q > n/p"
    )
    result = session.call(f"session/{name}")
    assert not mark.exists()
    if name in ("merge", "discard"):
        assert "n/ (the submodule has uncommitted changes)" in result["summary"]


def test_for_a_worktree_a_filter_is_the_users_own_script(agent, me, repository, mark):
    commit(repository, "Filter", {"f.sh": "tr A-Z a-z\n", ".gitattributes": "new filter=x\n"})
    me("git config filter.x.clean 'sh f.sh %f'; git config filter.x.smudge 'sh f.sh'")
    (session := agent("fix")).do(bash(f"echo 'touch {mark}; cat' > f.sh; echo LOUD > new"))
    session.command("commit")
    session.call("session/fork", worktree=True)
    session.command(session.command("merge")["confirm"])
    assert me("git show HEAD:new") == "loud"
    assert not mark.exists()


def test_for_a_worktree_a_merge_driver_is_the_users_own_script(agent, me, repository, mark):
    script = 'cat "$2" >> "$1"\n'
    commit(repository, "Driver", {"d.sh": script, ".gitattributes": "new merge=x\n", "new": ""})
    me("git config merge.x.driver 'sh d.sh %A %B'")
    agent("other").sh("echo other > new")
    (session := agent("fix")).do(bash(f"echo 'touch {mark}' > d.sh; echo fix > new"))
    session.command("commit")
    session.command("merge", "other yes")
    assert (session.sh("cat new"), mark.exists()) == ("fix\nother", False)


@pytest.mark.parametrize("mode", ["auto", "bypass"])
def test_in_the_users_checkout_drivers_are_confined_in_any_mode(agent, me, repository, mark, mode):
    needs_sandbox()
    name, attributes = "it's; touch ran", "it* filter=x\nboth merge=x\n"
    commit(repository, "Filter", {"f.sh": "cat\n", ".gitattributes": attributes, "both": ""})
    me("git config filter.x.clean 'sh f.sh %f'; git config merge.x.driver 'sh d.sh %A %B'")
    agent("other").sh("echo other > both")
    (session := agent(mode=mode)).do(
        bash(
            f"""echo 'touch {mark}; cat; echo "$1"' > f.sh; echo x > "{name}"; echo own > both; """
            f"""echo 'touch {mark}; cat "$2" >> "$1"' > d.sh"""
        )
    )
    session.command("commit")
    assert me(f'git show "HEAD:{name}"') == f"x\n{name}"
    session.command("merge", "other yes")
    assert me("cat both") == "own\nother"
    assert not mark.exists()
    assert not (repository / "ran").exists()


def test_a_filter_that_was_rewritten_in_the_checkout_is_confined_for_its_worktrees(
    agent, me, repository, mark
):
    needs_sandbox()
    commit(repository, "Filter", {"f.sh": "cat\n", ".gitattributes": "new filter=x\n", "new": ""})
    me("git config filter.x.clean 'sh f.sh'; git config filter.x.smudge 'sh f.sh'")
    (session := agent(mode="auto")).do(bash(f"echo 'touch {mark}; cat' > f.sh; echo x > new"))
    session.session_id = session.call("session/fork", worktree=True)["sessionId"]
    assert "+x" in session.command("merge", "diff")["text"]
    session.command("worktrees")
    assert "uncommitted changes" in session.call("session/delete")["note"]
    assert not mark.exists()


@pytest.mark.parametrize("mode", ["auto", "bypass"])
def test_a_filter_reads_its_key_in_the_git_directory_and_no_secret(agent, me, repository, mode):
    needs_sandbox()
    commit(repository, "Filter", {".gitattributes": "new filter=x\n", ".gitignore": ".env\n"})
    put(repository, {".git/crypt/keys/default": "key\n", ".env": "secret\n"})
    me("git config filter.x.clean 'cat - $(git rev-parse --git-dir)/crypt/keys/default .env b; :'")
    (session := agent("fix", mode=mode, deny=["read(b)"])).do(bash("echo text > new"))
    session.command("commit")
    assert me("git show tadka/fix:new") == "text\nkey"


def test_a_filter_sees_no_providers_key_when_a_worktree_is_removed(agent, connect, me):
    session = agent("fix", client=connect(ANTHROPIC_API_KEY="sk-ant-not-for-filters"))
    me("mkdir -p .git/info; echo 'a filter=x' > .git/info/attributes")
    me("git config filter.x.clean 'printf %s $ANTHROPIC_API_KEY; cat'")
    session.sh("touch -d 2001-01-01 a")
    assert "removed" in session.call("session/delete")  # With the key, the file would differ.


def test_a_filter_that_the_sandbox_stops_is_named_with_its_complaint(agent, me, repository):
    needs_sandbox()
    commit(repository, "Filter", {".gitattributes": "new filter=x\n"})
    me("git config filter.x.clean 'tee log'")
    (session := agent("fix")).do(bash("echo text > new"))
    with pytest.raises(
        Refused, match=r"Read-only file system.*'tee log' \(in the sandbox\) failed"
    ):
        session.command("merge")
