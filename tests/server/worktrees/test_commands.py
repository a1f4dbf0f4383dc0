"""Commands in a worktree work on its own code, stashes and submodules."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.changes import bash
from tests.support.git import git, user_runs
from tests.support.programs import needs_sandbox
from tests.support.raw import of_type, said
from tests.support.worktrees import commit, make_repository, put, start_in_worktree

pytestmark = pytest.mark.slow


@pytest.fixture(params=["auto", "bypass"])
def mode(request):
    if request.param == "auto":
        needs_sandbox()
    return request.param


@pytest.mark.parametrize(
    ("root", "name", "text"),
    [
        ("src", "__editable__.shop-1.pth", "{top}/src\n"),
        (".", "_shop.pth", "{top}"),
        (".", "__editable___shop_1_finder.py", "MAPPING = {{'shop': '{top}/shop'}}"),
        ("src", "_editable_impl_shop.py", "F.map_module('shop', '{top}/src/shop/__init__.py')"),
    ],
)
def test_an_editable_install_of_the_checkout_imports_the_worktrees_code(
    connect, server, repository, do, root, name, text
):
    files = {f"{root}/shop/__init__.py": "print('users')", "tests/run.py": "import shop"}
    commit(repository, "Shop", files | {".gitignore": ".venv\n__pycache__\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv := repository / ".venv"])
    put(next(venv.glob("lib/*/site-packages")), {name: text.format(top=repository)})
    active = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{os.environ['PATH']}"}
    client = connect(**active)
    cwd = start_in_worktree(client, repository, mode="bypass")
    put(cwd, {f"{root}/shop/__init__.py": "print('sessions')"})
    assert do(client, bash("python tests/run.py")) == ["sessions\n[Exit code 0]"]
    server.script("Done.")
    assert client.run("go", until="python tests/run.py | grep sessions")["status"] == "completed"


def test_the_worktrees_own_programs_come_before_the_checkouts(connect, repository, do, mode):
    folders = [repository / name for name in (".venv/bin", "node_modules/.bin")]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    client = connect(PATH=path, VIRTUAL_ENV=f"{repository}/.venv")
    put(repository, {"node_modules/.bin/lint": "echo users", ".venv/bin/python": ""})
    (folders[1] / "lint").chmod(0o755)
    cwd = start_in_worktree(client, repository, mode=mode)
    show = bash("lint; echo $VIRTUAL_ENV")
    assert do(client, show) == [f"users\n{repository}/.venv\n[Exit code 0]"]
    put(cwd, {"node_modules/.bin/lint": "echo own", ".venv/bin/python": ""})
    (cwd / "node_modules/.bin/lint").chmod(0o755)
    assert do(client, show) == [f"own\n{cwd}/.venv\n[Exit code 0]"]


def test_each_worktree_pops_only_its_own_stash(connect, repository, do):
    needs_sandbox()
    user_runs(repository, "echo users >>notes.txt; git stash -q")
    one, two = connect(), connect()
    folders = [start_in_worktree(each, repository, mode="auto") for each in (one, two)]
    do(one, bash("echo old >notes.txt; git stash -m old; git checkout -q --detach"))
    do(one, bash("echo one >notes.txt; git stash"))
    do(two, bash("echo two >notes.txt; git stash"))
    user_runs(repository, "echo later >>notes.txt; git stash -q; git gc -q --prune=now")
    (listed,) = do(one, bash("git --no-pager stash list | cut -d: -f1,2"))
    assert listed.startswith("stash@{0}: WIP on (no branch)\nstash@{1}: On tadka/")
    assert "+old" in do(one, bash("git stash show -p 'stash@{1}'"))[0]
    do(one, bash("git stash pop -q; git stash clear"))
    do(two, bash("bash -c 'git stash pop'"))
    assert "[Exit code 1" in do(two, bash("git stash pop"))[0]
    assert [(each / "notes.txt").read_text() for each in folders] == ["one\n", "two\n"]
    assert user_runs(repository, "git stash list | cut -d: -f2") == "WIP on main\n WIP on main"


def test_nobody_in_the_checkout_pops_a_worktrees_stash_and_it_keeps_the_worktree(
    connect, repository, do
):
    needs_sandbox()
    (one := connect()).new(repository, mode="auto")
    cwd = start_in_worktree(two := connect(), repository, mode="auto")
    do(one, bash("echo one >notes.txt; git stash -q"))
    do(two, bash("echo two >notes.txt; git stash -q"))
    assert do(one, bash("git stash pop -q; cat notes.txt"))[0].startswith("one\n")
    assert user_runs(repository, "git stash list") == ""
    assert "refs/worktree/stash" in two.call("session/delete")["note"]
    assert user_runs(cwd, "git stash apply -q refs/worktree/stash; cat notes.txt") == "two"


def test_a_hook_imports_nothing_from_the_worktree_and_no_standard_module_is_hidden(
    connect, shared, repository, do, tmp_path
):
    commit(repository, "Shop", {"src/shop.py": ""})
    put(tmp_path, {"venv/lib/python3.11/site-packages/shop.pth": f"{repository}/src\n"})
    hook = {"command": f'echo "[$PYTHONPATH]" >{tmp_path}/seen'}
    commit(
        repository, "Hook", {".tadka/settings.json": json.dumps({"hooks": {"beforeTool": [hook]}})}
    )
    assert shared.tadka("trust", "--yes", cwd=repository).returncode == 0
    client = connect(VIRTUAL_ENV=str(tmp_path / "venv"), PYTHONPATH="")
    cwd = start_in_worktree(client, repository, mode="bypass")
    assert do(client, bash("echo $PYTHONPATH")) == [f"{cwd}/src\n[Exit code 0]"]
    assert (tmp_path / "seen").read_text() == "[]\n"
    put(cwd, {"src/queue.py": ""})
    assert do(client, bash('echo "[$PYTHONPATH]"')) == ["[]\n[Exit code 0]"]


def test_siblings_stash_test_and_pop_at_once(connect, repository, server):
    needs_sandbox()
    user_runs(repository, "echo users >>notes.txt; git stash -q")
    clients = [connect() for _ in range(3)]
    folders = [start_in_worktree(each, repository, mode="auto") for each in clients]
    steps = ["pwd >notes.txt", *["git stash", "git stash pop"] * 3]
    server.respond = lambda heard: (
        bash(steps[done]) if (done := json.dumps(heard.body).count("[Exit code")) < 7 else "Done."
    )
    runs = [each.prompt("go", unattended=True) for each in clients]
    for client, run, cwd in zip(clients, runs, folders, strict=True):
        assert client.wait(run)["status"] == "completed"
        results = [said(each) for each in of_type(client.history(), "toolFinished")]
        assert [each.endswith("[Exit code 0]") for each in results] == [True] * 7, results
        assert (cwd / "notes.txt").read_text() == f"{cwd}\n"
    assert user_runs(repository, "git stash list | cut -d: -f2") == "WIP on main"


def test_submodules_are_filled_from_the_checkouts_copies(user, repository, tmp_path, do, mode):
    def add(outer, name):
        git(outer, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / name, name)
        commit(outer, f"Add {name}")

    for name in ("lib", "deep", "unused"):
        make_repository(tmp_path / name, {"x": name})
    add(tmp_path / "lib", "deep")
    add(repository, "lib")
    add(repository, "unused")
    script = "git -c protocol.file.allow=always submodule update --init --recursive"
    user_runs(repository, f"{script}; git submodule deinit unused; rm -rf ../lib ../deep")
    name = "-c user.name=a -c user.email=a@b"
    user_runs(repository, f"cd lib; echo unpushed >x; git {name} commit -qam X")
    commit(repository, "Move lib")
    created = user.request("session/new", {"cwd": str(repository), "worktree": True, "mode": mode})
    user.session_id = created["sessionId"]
    (note,) = created["notes"]
    assert f"are empty, as {repository} lacks their commits: unused." in note
    look = "git status -s; cat lib/x lib/deep/x; git -C lib remote get-url origin"
    assert do(user, bash(look)) == [f"unpushed\ndeep{tmp_path}/lib\n[Exit code 0]"]
    assert user_runs(created["worktree"]["path"], "git submodule update lib; git status -s") == ""
    assert "removed" in user.call("session/delete")
    assert user_runs(repository, "git status -s; git -C lib fsck --no-dangling") == ""
