"""Starting a session in a worktree."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from tadka.kernel.errors import UsageError
from tadka.workspace.worktrees.names import check_name
from tests.support.changes import bash, tree, write
from tests.support.editor import Editor
from tests.support.git import git, user_runs
from tests.support.home import eventually
from tests.support.marks import slow
from tests.support.model_server import call
from tests.support.raw import Refused
from tests.support.worktrees import commit, make_repository, put, start_in_worktree, what_git_has

ONLY_MAIN = ["main"], 1


def new(client, cwd, name=True, **params):
    return client.request("session/new", {"cwd": str(cwd), "worktree": name, **params})


def test_a_session_works_on_its_own_branch_beside_the_home(user, shared, repository):
    (repository / "notes.txt").write_text("Not committed.\n")
    git(repository, "config", "branch.autoSetupMerge", "always")
    created = new(user, repository, "fix")
    path = Path(created["worktree"]["path"])
    assert created["worktree"] == {
        "path": str(path),
        "branch": "tadka/fix",
        "base": "main",
        "start": user_runs(repository, "git rev-parse HEAD"),
        "origin": str(repository),
    }
    assert (path.parents[1], path.name) == (Path(f"{shared.path}-worktrees"), "fix")
    assert (path / "notes.txt").read_text() == "The answer is 42.\n"
    assert user_runs(path, "git status -sb") == "## tadka/fix"
    assert created["notes"] == [
        f"The uncommitted changes in {repository} are not in the worktree: notes.txt."
    ]
    session = user.request("session/get", {"sessionId": created["sessionId"]})
    assert (session["cwd"], session["worktree"]) == (str(path), created["worktree"])


@pytest.mark.slow
def test_eight_start_at_once_and_only_one_gets_a_name_that_several_want(connect, repository):
    clients = [connect() for _ in range(11)]
    names = [True] * 8 + ["same"] * 3
    sent = [
        (client, client.send("session/new", {"cwd": str(repository), "worktree": name}))
        for client, name in zip(clients, names, strict=True)
    ]
    paths, errors = set(), []
    for client, request in sent:
        try:
            paths.add(Path(client.result(request)["worktree"]["path"]))
        except Refused as error:
            errors.append(str(error))
    assert len(paths) == 9
    assert ["is taken" in each for each in errors] == [True, True]
    assert {user_runs(path, "git status -s; cat notes.txt") for path in paths} == {
        "The answer is 42."
    }


def test_a_session_in_an_untracked_subfolder_works_in_the_same_one(user, repository):
    (repository / "new/deep").mkdir(parents=True)
    cwd = start_in_worktree(user, repository / "new/deep", "sub", addDirs=[str(repository)])
    assert cwd.parts[-3:] == ("sub", "new", "deep")
    assert cwd.is_dir()
    assert user.call("session/get")["addDirs"] == [str(cwd.parents[1])]


@pytest.mark.slow
def test_it_starts_from_what_is_checked_out_where_it_is_asked_for(user, repository, tmp_path):
    git(repository, "worktree", "add", "-b", "mine", by_hand := tmp_path.resolve() / "mine")
    commit(by_hand, "Mine", {"mine.txt": ""})
    first = new(user, by_hand)["worktree"]
    assert (first["base"], first["origin"]) == ("mine", str(by_hand))
    nested = new(user, first["path"])["worktree"]
    assert (nested["base"], nested["origin"]) == (first["branch"], str(by_hand))
    assert Path(nested["path"]).parent == Path(first["path"]).parent
    assert Path(nested["path"], "mine.txt").exists()
    git(repository, "switch", "--detach")
    assert new(user, repository)["worktree"]["base"] == user_runs(repository, "git rev-parse @")
    git(tmp_path, "clone", "--bare", repository, "bare.git")
    git(tmp_path / "bare.git", "worktree", "add", "../of-bare", "mine")
    assert (start_in_worktree(user, tmp_path / "of-bare") / "mine.txt").exists()
    assert "removed" in user.call("session/delete")


@pytest.mark.slow
def test_filters_and_a_sparse_checkout_hold_and_gits_hooks_do_not_run(user, repository):
    git(repository, "config", "filter.big.smudge", "sed s/pointer/content/")
    git(repository, "config", "filter.big.clean", "sed s/content/pointer/")
    files = {".gitattributes": "*.bin filter=big\n", "in/a.bin": "content\n", "out/b.txt": ""}
    commit(repository, "More", files)
    git(repository, "sparse-checkout", "set", "in")
    put(repository, {".git/hooks/post-checkout": "#!/bin/sh\ntouch ran\n"})
    (repository / ".git/hooks/post-checkout").chmod(0o755)
    cwd = start_in_worktree(user, repository)
    assert (cwd / "in/a.bin").read_text() == "content\n"
    assert sorted(os.listdir(cwd)) == [".git", ".gitattributes", "in", "notes.txt"]
    assert user_runs(cwd, "git status -s") == ""


@pytest.mark.slow
def test_a_submodule_can_have_a_worktree_itself(user, repository, tmp_path):
    inner = make_repository(tmp_path / "inner", {"inner.txt": ""})
    git(repository, "-c", "protocol.file.allow=always", "submodule", "add", inner, "inner")
    commit(repository, "Add")
    user.new(repository / "inner")
    user.command("permissions", "always bash(make *)")
    cwd = start_in_worktree(user, repository / "inner")
    assert sorted(os.listdir(cwd)) == [".git", "inner.txt"]
    assert "bash(make *)" in user.command("permissions")["text"]
    assert "removed" in user.call("session/delete")


def test_worktreeinclude_copies_only_ignored_files_with_their_modes_and_links(
    user, repository, tmp_path
):
    commit(repository, "Ignore", {".gitignore": ".env\nlocal/\nbuild/\nout\n"})
    listed = "\ufeff.env\r\nlocal/*\r\n!local/skip\r\nplain.txt\r\nout\r\nlate.txt"
    names = "web/.env", "local/deep/run.sh", "local/skip", "build/x", "plain.txt", "late.txt"
    put(repository, {".worktreeinclude": listed, **dict.fromkeys(names, "x")})
    put(tmp_path, {"outside/secret": ""})
    (repository / "local/deep/run.sh").chmod(0o750)
    (repository / "out").symlink_to(tmp_path / "outside")
    with (repository / ".gitignore").open("a") as file:
        file.write("late.txt\n")
    created = new(user, repository)
    path = Path(created["worktree"]["path"])
    copied = {name for name, (_, content) in tree(path).items() if content}
    assert copied == {".git", ".gitignore", "notes.txt", "web/.env", "local/deep/run.sh", "out"}
    assert (path / "local/deep/run.sh").stat().st_mode & 0o777 == 0o750
    assert (path / "out").readlink() == tmp_path / "outside"
    assert "git would not ignore them in the worktree: late.txt" in created["notes"][1]


@pytest.mark.slow
def test_the_model_is_told_once_and_undo_and_diff_work_there(user, repository, server, do):
    before = tree(repository)["notes.txt"]
    cwd = start_in_worktree(user, repository, "told", mode="bypass")
    do(user, *write("notes.txt", "Changed.\n"), bash("echo new > new.txt"))
    sent = json.dumps(server.requests[-1].body)
    assert sent.count("on the branch tadka/told, from main") == 1
    assert str(repository) not in sent
    assert "+Changed." in user.command("diff")["text"]
    user.command("undo", "yes")
    assert user_runs(cwd, "git status -s") == ""
    assert tree(repository)["notes.txt"] == before


@pytest.mark.slow
def test_only_an_editors_buffer_in_the_worktree_counts(user, shared, repository, do):
    cwd = start_in_worktree(user, repository)
    editor = Editor(shared.connect(initialize=False), repository, protocol=1)
    for folder, text in ((repository, "In the checkout."), (cwd, "In the worktree.")):
        editor.open(folder / "notes.txt")
        editor.type(folder / "notes.txt", text)
    editor.client.request("daemon/status")
    assert do(user, call("read", path="notes.txt")) == ["1\tIn the worktree."]


@pytest.mark.slow
def test_slash_worktree_starts_from_the_checkout_and_reset_stays(user, repository):
    user.new(repository, mode="accept-edits")
    for name in ("one", "two"):
        result = user.command("worktree", name)
        user.attach(result["sessionId"])
        session = user.call("session/get")
        assert f"on the branch tadka/{name} in {session['cwd']}" in result["text"]
        assert (session["mode"], session["worktree"]["base"]) == ("accept-edits", "main")
    user.attach(user.command("reset")["sessionId"])
    assert user.call("session/get")["worktree"] == session["worktree"]


# Bad input


def test_bad_names_are_refused(user, repository):
    for name in ("", "a/b", "..", "a..b", "-x", ".x", "x.lock", "x.", "a b", "x\n", "x" * 61):
        with pytest.raises(Refused, match="is not a valid name"):
            new(user, repository, name)
    assert what_git_has(repository) == ONLY_MAIN


@pytest.mark.slow
@examples(max_examples=200)
@given(st.text("a.-_/é@{ lock", max_size=7))
def test_every_name_that_passes_is_a_branchs(name):
    try:
        check_name(name)
    except UsageError:
        return
    subprocess.run(["git", "check-ref-format", f"refs/heads/tadka/{name}"], check=True)


CONFLICT = "git switch -c b; echo b >notes.txt; git commit -qam b; git switch main"
CONFLICT += "; echo a >notes.txt; git commit -qam a"
BROKEN_SETTINGS = "mkdir .tadka; echo { >.tadka/settings.json; git add .; git commit -m x"
FAILING_FILTER = "git config filter.x.smudge false; git config filter.x.clean cat"
FAILING_FILTER += "; git config filter.x.required true; echo '* filter=x' >.gitattributes"


@pytest.mark.parametrize(
    ("script", "params", "words"),
    [
        ("git branch tadka/fix", {}, "taken by the branch tadka/fix. Choose another"),
        ("true", {"provider": "nobody"}, "nobody"),
        *slow(
            ("git branch tadka/fix/inner", {}, "is taken"),
            ("git branch tadka", {}, "git branch -m tadka OTHER"),
            ("git switch --orphan empty", {}, "has no commit yet"),
            (f"{CONFLICT}; git merge b || true", {}, "git merge --abort"),
            (f"{CONFLICT}; git rebase b || true", {}, "git rebase --abort"),
            (f"{FAILING_FILTER}; git add .; git commit -m x", {}, "Can't make the.*smudge filter"),
            (
                f"{BROKEN_SETTINGS}; rm -r .tadka",
                {},
                "Fix the JSON",
            ),
        ),
    ],
)
def test_a_refused_start_leaves_nothing(user, shared, repository, script, params, words):
    user_runs(repository, script)
    before = what_git_has(repository), [*Path(f"{shared.path}-worktrees").glob("*/*")]
    with pytest.raises(Refused, match=words):
        new(user, repository, "fix", **params)
    assert (what_git_has(repository), [*Path(f"{shared.path}-worktrees").glob("*/*")]) == before
    assert user.request("session/list", {"cwd": str(repository)})["sessions"] == []


def test_it_needs_a_repository_and_a_git_that_is_new_enough(connect, project, tmp_path):
    with pytest.raises(Refused, match="needs a git repository"):
        new(connect(), project)
    make_repository(project)
    with pytest.raises(Refused, match="git, which is not on the PATH"):
        new(connect(PATH=str(tmp_path / "bin")), project)
    put(tmp_path, {"bin/git": "#!/bin/sh\nprintf '%s\\n' --path-format=absolute 1234 HEAD\n"})
    (tmp_path / "bin/git").chmod(0o755)
    with pytest.raises(Refused, match=r"git 2\.31 or later"):
        new(connect(PATH=str(tmp_path / "bin")), project)


@pytest.fixture
def own_user(home, server):
    """A client of a daemon of the test's own, whose worktrees go to a given folder."""

    def own_user(folder):
        put(home.path, {"settings.json": json.dumps({"worktreeFolder": str(folder)})})
        if not home.pid:
            home.start()
        return home.connect(server.env("anthropic"))

    return own_user


@pytest.mark.slow
def test_the_home_may_move_the_folder_but_not_into_the_checkout(own_user, home, repository):
    for folder, words in ((repository / "w", "inside the checkout"), (home.path, "Tadka's home")):
        with pytest.raises(Refused, match=words):
            new(own_user(folder), repository)
    put(repository, {".tadka/settings.json": '{"worktreeFolder": "/"}'})
    folder = repository.with_name("trees")
    assert start_in_worktree(own_user(folder), repository).parents[1] == folder


@pytest.mark.slow
def test_a_full_disk_leaves_nothing(own_user, repository, tmp_path):
    commit(repository, "Large", {"large.txt": "x" * 2_000_000})
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user can't mount a disk")
    try:
        with pytest.raises(Refused, match=f"make the worktree: the disk of {disk} is full. Free"):
            new(own_user(disk), repository)
        assert ([*disk.glob("*/*")], what_git_has(repository)) == ([], ONLY_MAIN)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture
def held(repository, tmp_path):
    """A file that appears when git begins to check out. Git goes on once it is removed."""
    commit(repository, "Filter", {".gitattributes": "notes.txt filter=wait\n"})
    wait = f"cd {tmp_path}; mkdir once && touch held; while [ -e held ]; do sleep 0.05; done; cat"
    git(repository, "config", "alias.lfs", f"!{wait} #")  # No other filter is unconfined.
    git(repository, "config", "filter.wait.smudge", "git lfs smudge")
    yield tmp_path / "held"
    (tmp_path / "held").unlink(missing_ok=True)


@pytest.mark.slow
def test_a_kill_while_it_is_made_does_not_block_the_name(own_user, home, repository, held):
    folder = repository.with_name("trees")
    own_user(folder).send("session/new", {"cwd": str(repository), "worktree": "fix"})
    eventually(held.exists)
    home.kill()
    held.unlink()
    client = own_user(folder)
    cwd = start_in_worktree(client, repository, "fix")
    assert user_runs(cwd, "git status -s; cat notes.txt") == "The answer is 42."
    assert os.listdir(cwd.parent) == ["fix"]


@pytest.mark.slow
def test_a_cancelled_request_leaves_nothing(user, repository, held):
    request = user.send("session/new", {"cwd": str(repository), "worktree": "fix"})
    eventually(held.exists)
    user.notify("$/cancelRequest", {"id": request})
    user.request("daemon/status")
    held.unlink()
    with pytest.raises(Refused, match="cancelled"):
        user.result(request)
    eventually(lambda: what_git_has(repository) == ONLY_MAIN)


@slow
def test_a_moved_worktree_is_refused_with_the_command_that_puts_it_back(
    user, repository, tmp_path, do
):
    cwd = start_in_worktree(user, repository)
    git(repository, "worktree", "move", cwd, tmp_path / "moved here")
    with pytest.raises(Refused, match="was moved") as refused:
        user.prompt("go")
    user_runs(repository, str(refused.value).partition("To put it back: ")[2].partition(", {")[0])
    assert do(user, call("read", path="notes.txt"))[0].endswith("The answer is 42.")
