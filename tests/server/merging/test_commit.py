"""`/commit` commits what the session changed, and leaves the user's work as it was."""

import random
import shutil

import pytest

from tests.support.changes import bash, tree, write
from tests.support.editor import Editor
from tests.support.git import changed_lines, exactly, subjects, user_runs
from tests.support.model_server import call
from tests.support.raw import Refused

pytestmark = pytest.mark.slow


def change(number, text, file="a"):
    return f"sed -i.bak 's/^{number}$/{text}/' {file}; rm {file}.bak"


def edit(old, new, path="a"):
    return call("read", path=path), call("edit", path=path, old_string=old, new_string=new)


def committed(me):
    return me("git show --format= --name-status --no-renames").split()


def test_only_the_sessions_files_are_committed_and_staged_work_stays_staged(agent, me, server):
    me("echo staged >> b; git add b; echo unstaged >> b; echo mine > mine")
    other, session = agent(), agent()
    other.do(bash("echo theirs > theirs"))
    session.do(edit("12\n", "twelve\n"), bash("echo new > new; rm notes.txt; echo x > out.log"))
    session.do(call("write", path="debug.log", content="x"))
    result = session.call("session/commit")
    assert result["commit"] == me("git rev-parse HEAD")
    assert committed(me) == ["M", "a", "A", "new", "D", "notes.txt"]
    assert me("git log -1 --format='%an: %B'") == "test: Do the work"
    assert me("git status --short; git diff-files --name-only") == "MM b\n?? mine\n?? theirs\nb"
    assert result["files"][0] == {"path": "a", "status": "modified", "added": 1, "removed": 1}
    assert "Left out: debug.log (git ignores it)" in result["summary"]
    assert session.next("committed")["commit"] == result["commit"]
    with pytest.raises(Refused, match="nothing to commit"):
        session.command("commit")
    session.do(edit("13\n", "thirteen\n"), prompt="Spell out 13\nplease")
    assert "The user committed this session's changes" in str(server.requests[-1])
    assert "Committed on main: " in session.command("commit")["text"]
    assert me("git log -1 --format=%B") == "Spell out 13"


@pytest.mark.parametrize("attributes", ["", "a text eol=crlf", "a filter=lower"])
def test_the_users_hunks_in_the_same_file_stay_theirs(agent, me, repository, attributes):
    me(f"echo '{attributes}' > .gitattributes; git config filter.lower.clean 'tr A-Z a-z'")
    me("git add -A; git commit -qm attributes; rm a; git checkout a")

    def spell(number, text):
        return f"perl -pi -e 's/^{number}(?=\\r?$)/{text}/' a"

    me(f"{spell(1, 'staged')}; git add a; {spell(4, 'before')}")
    (session := agent()).do(bash(spell(7, "FIRST" if "lower" in attributes else "first")))
    me(spell(10, "between"))
    session.do(edit("14", "second"))
    me(spell(19, "after"))
    before = (repository / "a").read_bytes()
    session.command("commit", "Mine\n\nAnd why.")
    assert (repository / "a").read_bytes() == before
    assert changed_lines(repository, "show") == ["-7", "+first", "-14", "+second"]
    assert changed_lines(repository, "diff --cached") == ["-1", "+staged"]
    assert changed_lines(repository, "diff")[1::2] == ["+before", "+between", "+after"]
    assert me("git log -1 --format=%B") == "Mine\n\nAnd why."


def test_a_file_that_was_committed_with_crlf_keeps_it(agent, me, repository):
    me("perl -pi -e 's/\\n/\\r\\n/' a; git commit -qam crlf; git config core.autocrlf true")
    me("perl -pi -e 's/^1\\r/mine\\r/' a")
    (session := agent()).do(edit("14", "second"))
    me("perl -pi -e 's/^19/mine/' a")
    session.command("commit")
    assert me("git show --format= --numstat") == "1\t1\ta"
    assert me("git diff --numstat") == "2\t2\ta"


@pytest.mark.parametrize(
    ("mine", "theirs", "name"),
    [
        (change(5, "mine"), change("mine", "both"), "a"),
        ("echo mine > new", "echo more >> new", "new"),
        (change(5, "mine"), "rm a", "a"),
        ("printf '\\0mine' > a", "printf more >> a", "a"),
        (f"{change(5, 'mine')}; git add a; git restore -s HEAD a", change(5, "its"), "a"),
        ("rm a", "mkdir a; echo x > a/x", "a"),
    ],
)
def test_changes_that_cannot_be_separated_are_refused(agent, me, repository, mine, theirs, name):
    me(mine)
    (session := agent()).do(bash(f"{theirs}; echo x > other"))
    before = exactly(repository)
    with pytest.raises(Refused, match=f"In the way: {name} "):
        session.command("commit")
    assert exactly(repository) == before
    me(f"git add -A {name}; git commit -qm 'by hand'")
    session.command("commit")
    assert committed(me) == ["A", "other"]


def test_modes_links_binaries_and_odd_names_are_committed_from_a_subfolder(agent, me, repository):
    me("mkdir sub; echo x > sub/x; git add .; git commit -qm sub; echo mine >> b; echo u > sub/u")
    work = "chmod +x ../b; ln -s x link; printf '\\0\\1' > bin; echo > ':*\"é\n'; rm x; mkdir x"
    (session := agent(cwd=repository / "sub")).do(
        bash(f"{work}; echo y > x/y; head -c 9000000 /dev/zero > big; git add -N bin; mv u v")
    )
    result = session.call("session/commit")
    assert "Left out: sub/v (it is an untracked file of yours, moved)" in result["summary"]
    assert me("git status --short") == "M b\n?? sub/v"
    assert changed_lines(repository, "diff") == ["+mine"]
    assert me("git ls-tree HEAD b sub/link | cut -c-6").split() == ["100755", "120000"]
    names = ["b", 'sub/:*"é\n', "sub/big", "sub/bin", "sub/link", "sub/x", "sub/x/y"]
    assert [each["path"] for each in result["files"]] == names


def test_what_was_committed_or_taken_back_meanwhile_is_not_committed(agent, me, repository):
    session = agent()
    session.do(bash(f"{change(2, 'draft')}; echo x > notes.txt; git commit -qam own"))
    session.do(bash(f"{change('draft', 'two')}; git show HEAD~:notes.txt > notes.txt"))
    session.do(bash(change(8, "undone")))
    session.command("undo", "yes")
    session.do(bash(f"{change(12, 'rejected')}; {change(3, 'gone', 'b')}"))
    me(f"{change('rejected', 12)}; {change(18, 'mine')}; git restore b")
    session.command("commit")
    assert changed_lines(repository, "show") == ["-draft", "+two", "-x", "+The answer is 42."]
    assert changed_lines(repository, "diff HEAD") == ["-18", "+mine"]


def test_undo_after_a_commit_leaves_the_commit_and_can_itself_be_committed(agent, me, repository):
    (session := agent()).do(edit("12\n", "twelve\n"))
    commit = session.call("session/commit")["commit"]
    assert f"The commit {commit[:10]} stays" in session.command("undo", "yes")["text"]
    assert changed_lines(repository, "diff") == ["-twelve", "+12"]
    session.command("redo")
    assert me("git status --short") == ""
    session.command("undo", "yes")
    session.command("commit", "Back")
    assert changed_lines(repository, "show") == ["-twelve", "+12"]


@pytest.mark.parametrize("start", ["git switch -q --detach", "rm -rf .git; git init -qb main"])
def test_a_commit_needs_no_branch_and_no_earlier_commit(agent, me, start):
    me(f"{start}; git config user.name test; git config user.email test@example.org")
    (session := agent()).do(write("new", "x\n")[1])
    text = session.command("commit")["text"]
    assert ("on no branch" in text) == ("detach" in start)
    assert committed(me) == ["A", "new"]
    assert me("git status --short new") == ""


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("git rev-parse HEAD > .git/MERGE_HEAD", "A merge is in progress"),
        ("mkdir .git/rebase-merge", "A rebase is in progress"),
        ("git config --remove-section user; git config user.useConfigOnly true", "user.name NAME"),
        ("touch .git/index.lock", "another git process holds"),
        ("touch .git/refs/heads/main.lock", "main.lock"),
        ("git config commit.gpgSign true; git config gpg.program false", "gpg failed to sign"),
        ("rm -rf .git", "is in no git repository"),
    ],
)
def test_a_repository_that_cannot_take_a_commit_is_untouched(agent, me, repository, trouble, words):
    (session := agent()).do(edit("12\n", "twelve\n"))
    me(trouble)
    before = exactly(repository)
    with pytest.raises(Refused, match=words):
        session.command("commit")
    assert exactly(repository) == before


def test_a_commit_of_the_users_at_the_same_moment_stays(agent, connect, me, repository, tmp_path):
    real, wrapper = shutil.which("git"), tmp_path / "bin/git"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\ncase "$*" in *commit-tree*) {real} commit -qm mine --allow-empty;; esac\n'
        f'exec {real} "$@"\n'
    )
    wrapper.chmod(0o755)
    session = agent(client=connect(PATH=f"{wrapper.parent}:{me('echo $PATH')}"))
    session.do(edit("12\n", "twelve\n"))
    with pytest.raises(Refused, match="someone else has just moved the branch"):
        session.command("commit")
    assert me("git status --short") == "M a"
    wrapper.unlink()
    session.command("commit", "Its")
    assert subjects(repository)[:2] == ["Its", "mine"]


def test_a_commit_is_signed(agent, me, tmp_path):
    signer = tmp_path / "sign"
    signer.write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED ' >&2; echo SEAL")
    me(f"chmod +x {signer}; git config gpg.program {signer}; git config commit.gpgSign true")
    (session := agent()).do(edit("12\n", "twelve\n"))
    session.command("commit")
    assert "gpgsig SEAL" in me("git cat-file commit HEAD")


@pytest.mark.parametrize(
    ("mine", "its", "later", "commit", "left"),
    [
        (change(5, "mine"), change(6, "its"), "true", "-6 +its", "-5 +mine"),
        (change(5, "&\\nmine"), change("mine", "&\\nits"), "true", "+its", "+mine"),
        (change(5, "mine"), change("mine", "&\\nits"), "git add a", "+its", "-5 +mine"),
        (
            change(5, "mine"),
            f"{change(6, 'its')}; {change(9, 'kept')}",
            change("its", 6),
            "-9 +kept",
            "-5 +mine",
        ),
    ],
)
def test_a_line_next_to_the_users_is_committed_alone(
    agent, me, repository, mine, its, later, commit, left
):
    me(mine)
    (session := agent()).do(bash(its))
    me(later)
    session.command("commit")
    assert changed_lines(repository, "show") == commit.split()
    assert changed_lines(repository, "diff HEAD") == left.split()


def test_a_change_that_is_only_in_an_editor_must_be_saved_first(agent, shared, server, repository):
    client = shared.connect(initialize=False)
    client.notify("client/environment", {"env": shared.env | server.env("anthropic")})
    editor, file = Editor(client, repository, protocol=1), repository / "a"
    editor.open(file)
    editor.type(file, "typed\n" + file.read_text())
    editor.serve["editor/save"] = lambda _: {}
    (session := agent(client=client)).do(edit("12\n", "twelve\n"))
    with pytest.raises(Refused, match="unsaved changes to it: save it first"):
        session.command("commit")
    file.write_text(editor.texts[file.as_uri()])
    editor.type(file, file.read_text() + "more\n")
    session.command("commit")
    assert changed_lines(repository, "show") == ["-12", "+twelve"]


def test_in_a_worktree_too_only_the_sessions_changes_are_committed(agent, me):
    (session := agent("fix")).do(bash(f"echo x > new; git init -q inner; {change(3, 'its')}"))
    session.sh("echo by hand >> a; echo staged >> b; git add b; echo KEY=1 > .env")
    text = session.command("commit")["text"]
    assert changed_lines(session.folder, "show") == ["-3", "+its", "+x"]
    assert session.sh("git status --short") == "M a\nM  b\n?? .env\n?? inner/"
    assert "Left out: b (this session did not change it, but /merge takes it)" in text
    assert "Left out: inner/ (it is a repository of its own)" in text
    session.command("merge", "yes")
    assert me("tail -qn1 a b; ls -a | grep -c env || true") == "by hand\nstaged\n0"


@pytest.mark.parametrize("seed", range(8))
def test_mixed_edits_never_lose_or_commit_the_users_bytes(agent, me, repository, seed):
    """On even seeds all edits are apart, so no commit may be refused."""
    chance, session, is_apart = random.Random(seed), agent(), seed % 2 == 0
    me("seq 60 > a; seq 60 > b; git commit -qam longer")
    free = [(file, n) for file in "ab" for n in range(1, 60, 3 if is_apart else 1)]
    chance.shuffle(free)

    def words(command, of):
        return {line for line in user_runs(repository, command).split("\n") if line.startswith(of)}

    for turn in range(4):
        for step in range(6):
            (file, number), who = free.pop(), chance.choice(["user", "agent"])
            word = f"{who}-{turn}-{step}"
            kept = chance.choice(["", "$&\\n"])
            script = f"perl -pi -e 's/^{number}$/{kept}{word}/' {file}"
            if chance.random() < 0.15:
                script = f"echo {word} > {word}"
            me(script) if who == "user" else session.do(bash(script))
            if chance.random() < 0.2:
                me(f"git add {file}")
        files = {name: held for name, held in tree(repository).items() if name[:4] != ".git"}
        staged, before = words("git grep --cached -h ''", "user"), exactly(repository)
        try:
            session.command("commit")
        except Refused as refusal:
            assert "nothing to commit" in str(refusal) or not is_apart, refusal  # noqa: PT017
            assert exactly(repository) == before
            continue
        assert files.items() <= tree(repository).items()
        assert words("git grep -h '' HEAD", "user") == set()
        assert words("git grep --cached -h ''", "user") == staged
        agents = words("cat *", "agent")
        assert words("git grep -h '' HEAD", "agent") == agents
        assert words("git grep --cached -h ''", "agent") == agents
