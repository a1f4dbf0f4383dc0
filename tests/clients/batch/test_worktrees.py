"""A batch's tasks with `worktree` and `until`."""

import signal
import subprocess

import pytest

from tests.support.git import user_runs
from tests.support.home import eventually
from tests.support.model_server import call
from tests.support.worktrees import put, what_git_has

BATCH = ["batch", "tasks.jsonl", "--out", "out.jsonl", "--allow", "bash"]


@pytest.mark.slow
def test_work_stays_for_a_merge_and_a_worktree_with_none_goes(tadka, write, results, repo):
    put(repo, {"mine": ""})
    write(
        {
            "id": "a",
            "prompt": "$echo 3 >count",
            "worktree": "a",
            "cwd": "../repo",
            "check": "grep 3 count",
        },
        {"id": "idle", "prompt": "Hello.", "cwd": "../repo", "check": "touch junk"},
        {"id": "shared", "prompt": "$touch shared", "cwd": "../repo", "worktree": False},
        {"id": "clone", "prompt": "$touch new", "repo": "../repo"},
        {"id": "no repository", "prompt": "Hello."},
    )
    done, found = tadka(*BATCH, "--worktree", "--jobs", "1"), results()
    assert done.stderr.count("are not in the worktree: mine") == 1
    assert "Worktrees: 1 with work" in done.stdout
    assert {key: x["worktree"]["branch"] for key, x in found.items() if "worktree" in x} == {
        "a": "tadka/a"
    }
    assert (found["a"]["check"]["passed"], "new file" in found["clone"]["patch"]) == (True, True)
    assert "needs a git repository" in found["no repository"]["error"]["message"]
    assert what_git_has(repo) == (["main", "old", "tadka/a"], 2)
    assert "Hello." in tadka("sessions", "show", found["idle"]["sessionId"]).stdout
    assert tadka("run", "--session", found["a"]["sessionId"], "/merge yes").returncode == 0
    assert user_runs(repo, "cat count; git status -s") == "3\n?? mine\n?? shared"


@pytest.mark.slow
def test_what_a_job_makes_during_the_check_is_kept(tadka, server, write, results, repo, tmp_path):
    job = f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo 3 >late"
    server.respond = lambda heard: (
        "Started." if heard.messages[1:] else call("bash", command=job, background=True)
    )
    check = f"touch {tmp_path}/go; until [ -s late ]; do sleep 0.05; done"
    write({"id": "a", "prompt": "Go.", "cwd": "../repo", "worktree": True, "check": check})
    tadka(*BATCH, "--mode", "bypass", "--check-seconds", "20")
    assert user_runs(results()["a"]["worktree"]["path"], "cat late") == "3"


@pytest.mark.slow
def test_until_sends_the_model_back_and_is_part_of_what_was_asked(tadka, server, write, results):
    server.respond = lambda heard: (
        call("bash", command="touch made") if len(heard.messages) == 3 else "Done."
    )
    write(
        {"id": "flag", "prompt": "go"},
        {"id": "both", "prompt": "go", "until": "true", "check": "false"},
        {"id": "never", "prompt": "go", "until": "false", "check": "true"},
    )
    done, found = tadka(*BATCH, "--until", "ls made", "--jobs", "1"), results()
    assert (found["flag"]["status"], found["flag"]["check"]["tries"]) == ("completed", 2)
    assert (found["both"]["until"]["passed"], found["both"]["check"]["passed"]) == (True, False)
    assert (found["never"]["status"], done.returncode) == ("limit", 1)
    assert "from another prompt, check" in tadka(*BATCH).stderr


@pytest.mark.slow
def test_a_retry_keeps_the_earlier_work_and_its_name_if_there_was_none(
    tadka, write, results, repository, tmp_path
):
    check = f"ls {tmp_path}/go"
    write(
        {"id": "a", "prompt": "$echo x >>made", "worktree": "a", "check": check},
        {"id": "b", "prompt": f"$cp {tmp_path}/go .", "worktree": "b", "check": check},
        {"id": "taken", "prompt": "go", "worktree": "taken"},
    )
    user_runs(repository, "git branch tadka/taken")
    assert tadka(*BATCH).returncode == 1
    assert "is taken" in results()["taken"]["error"]["message"]
    (tmp_path / "go").touch()
    assert tadka(*BATCH, "--retry-failed").returncode == 0
    retried = results()["a"]["worktree"]
    assert retried["branch"].startswith("tadka/a-retry-")
    assert user_runs(retried["path"], "cat made ../a/made") == "x\nx"
    assert results()["b"]["worktree"]["branch"] == "tadka/b"


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_batch_that_was_ended_finds_its_worktree_again(
    tadka, shared, server, write, results, repository, tmp_path, how
):
    wait = (
        f"$echo x >>made; touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    )
    write({"id": "a", "prompt": wait, "worktree": "a"})
    env = shared.env | server.env("anthropic")
    with subprocess.Popen([shared.program, *BATCH], env=env, cwd=repository) as first:
        eventually((tmp_path / "began").exists)
        first.send_signal(how)
    (tmp_path / "go").touch()
    tadka(*BATCH)
    assert user_runs(results()["a"]["worktree"]["path"], "cat made") == "x"
    assert what_git_has(repository) == (["main", "tadka/a"], 2)


def test_bad_worktrees_and_checks_are_named_before_anything_runs(tadka, write):
    write(
        {"prompt": "x", "worktree": "a"},
        {"prompt": "y", "worktree": "a"},
        {"prompt": "x", "worktree": True, "repo": "r"},
        {"prompt": "x", "worktree": []},
        {"prompt": "x", "until": ""},
    )
    said = tadka(*BATCH).stderr.splitlines()
    wanted = "line 1 has this", "clone of its own", "`worktree` is wrong", "is empty", "Nothing was"
    assert [words in line for words, line in zip(wanted, said, strict=True)] == [True] * 5
