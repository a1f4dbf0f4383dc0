import random

import pytest

from tests.support.changes import bash, tree, write
from tests.support.model_server import call
from tests.support.raw import of_type

AFTER_COMMANDS = "No files changed in the project (ignored files are not checked)."


@pytest.fixture
def client(agent):
    return agent()


@pytest.fixture
def worker(client, shared, project):
    """A sub-agent that may write."""
    (project / ".tadka/agents").mkdir(parents=True)
    (project / ".tadka/agents/worker.md").write_text("---\ndescription: Works.\n---\nWork.")
    assert shared.tadka("trust", cwd=project).returncode == 0
    client.new(project, mode="bypass")


@pytest.fixture
def changes(client, server):
    """Runs the replies and an answer, and returns the changes in the run's result."""

    def changes(*replies, **options):
        server.script(*replies, "I changed it.")
        return client.run("go", **options)["changes"]

    return changes


def test_a_model_that_only_says_so_has_changed_nothing(changes):
    assert changes() == {"summary": "No files changed.", "count": 0, "files": []}


def test_edits_and_commands_are_summed_up_net_over_the_run(changes, client, project):
    (project / "a.py").write_bytes(b"one\r\ntwo\r\nthree")
    (project / "old.txt").write_text("x\ny\n")
    found = changes(
        call("read", path="a.py"),
        call("edit", path="a.py", old_string="two", new_string="2"),
        call("edit", path="a.py", old_string="2", new_string="2a\n2b\n2c"),
        call("write", path="b.py", content="b\n"),
        call("write", path="scratch", content="gone soon"),
        bash("rm scratch old.txt"),
    )
    assert found["summary"] == "Changed 3 files: a.py +3 -1, b.py (new), old.txt (deleted)."
    assert found["files"] == [
        {"path": "a.py", "status": "modified", "added": 3, "removed": 1},
        {"path": "b.py", "status": "new", "added": 1, "removed": 0},
        {"path": "old.txt", "status": "deleted", "added": 0, "removed": 2},
    ]
    assert client.history()[-1]["changes"] == found
    assert changes(bash("true"))["summary"] == AFTER_COMMANDS


def test_an_edit_that_was_taken_back_or_refused_is_no_change(changes, project):
    before = (project / "notes.txt").read_text()
    refused = call("edit", path="notes.txt", old_string="not there", new_string="x")
    found = changes(*write("notes.txt", "other"), *write("notes.txt", before), refused)
    assert found["summary"] == "No files changed."


def test_one_patch_may_add_move_and_delete_files(changes, project):
    (project / "a.txt").write_text("one\n")
    patch = (
        "*** Begin Patch\n*** Add File: new.txt\n+new\n*** Delete File: notes.txt\n"
        "*** Update File: a.txt\n*** Move to: b.txt\n@@\n-one\n+two\n*** End Patch"
    )
    reads = [call("read", path=name) for name in ("a.txt", "notes.txt")]
    assert changes(reads, call("apply_patch", patch=patch))["summary"] == (
        "Changed 4 files: a.txt (deleted), b.txt (new), new.txt (new), notes.txt (deleted)."
    )


@pytest.mark.slow
def test_a_subagents_changes_count(changes, client, worker):
    task = call("task", agent="worker", prompt="Write it.")
    found = changes(task, call("write", path="made", content="x"), "Written.")
    assert [each["status"] for each in of_type(client.history(), "childFinished")] == ["completed"]
    assert found["summary"] == "Changed 1 file: made (new)."


def test_a_run_that_meets_a_limit_says_what_it_changed(changes):
    assert changes(bash("touch made"), maxTurns=1)["summary"] == "Changed 1 file: made (new)."


def test_a_cancelled_command_counts(client, server):
    server.script(bash("echo more >> notes.txt; echo on; sleep 600"))
    run_id = client.prompt("go")
    client.next("delta")
    client.call("session/cancel")
    result = client.call("run/wait", runId=run_id)
    assert result["status"] == "cancelled"
    assert result["changes"]["summary"] == "Changed 1 file: notes.txt +1 -0."


def test_beside_a_job_it_does_not_claim_that_nothing_changed(changes):
    found = changes(call("bash", command="sleep 600", background=True), "Started.")
    assert found["summary"] == "Can't tell whether files changed: a background job was running."
    assert changes(call("write", path="made", content=""))["summary"] == (
        "Changed 1 file: made (new). There may be more: a background job was running."
    )


@pytest.mark.slow
def test_a_subagents_job_is_a_doubt_too(changes, worker):
    job = call("bash", command="sleep 600", background=True)
    found = changes(call("task", agent="worker", prompt="Go."), job, "Started.", "It runs.")
    assert found["unknown"] == "a sub-agent's background job was running"


def test_a_change_beside_another_sessions_job_is_marked_as_doubtful(changes, agent):
    agent().do(call("bash", command="sleep 600", background=True), "Started.")
    found = changes(bash("touch made"))
    assert found["summary"] == "Changed 1 file: made (new, perhaps by someone else)."


def test_many_files_and_odd_names_make_one_short_harmless_line(changes, project):
    (project / "0.bin").write_bytes(b"\0old")
    odd = r"printf '\0new' > 0.bin; touch $'1\e[2J\n%41' $'2\xff'"
    found = changes(bash(f"{odd}; touch a{{100..299}}"))
    assert found["summary"] == (
        r"Changed 203 files: 1\x1b[2J %41 (new), 2\xff (new), a100 (new), a101 (new), "
        "a102 (new) and 198 more."
    )
    assert (found["count"], len(found["files"])) == (203, 100)


def test_binary_files_that_commands_leave_are_named_only_if_nothing_else_changed(changes):
    found = changes(bash(r"for n in {1..120}; do printf '\0' > $n.pyc; done; echo x > z.py"))
    assert found["summary"] == "Changed 121 files: z.py (new) and 120 more."
    assert changes(bash(r"printf '\0' > a.png"))["summary"] == "Changed 1 file: a.png (new)."


def test_a_run_that_only_compacts_says_nothing_of_files(changes, client, server):
    changes()
    server.script("A summary.")
    run_id = client.call("session/compact")["runId"]
    assert "changes" not in client.call("run/wait", runId=run_id)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_the_list_is_the_difference_between_the_folder_before_and_after(changes, project, seed):
    chance = random.Random(seed)
    steps = ["echo 1 > {0}", "echo 2 >> {0}", "rm -f {0}", "cp {0} {1}", "mv {0} {1}"]
    for _ in range(3):
        before = tree(project)
        commands = [chance.choice(steps).format(*chance.sample("abc", 2)) for _ in range(5)]
        found, after = changes(*map(bash, commands)), tree(project)
        differing = {name for name in before | after if before.get(name) != after.get(name)}
        assert {each["path"] for each in found["files"]} == differing
        for each in found["files"]:
            old, new = (
                side.get(each["path"], (0, b""))[1].count(b"\n") for side in (before, after)
            )
            assert each["added"] - each["removed"] == new - old
