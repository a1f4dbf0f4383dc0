"""Starting a session in a worktree."""

from pathlib import Path

from tests.support.git import user_runs


def test_a_session_works_on_its_own_branch_beside_the_home(connect, shared, repository):
    (repository / "notes.txt").write_text("Not committed.\n")
    client = connect()
    created = client.request("session/new", {"cwd": str(repository), "worktree": "fix"})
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
    session = client.request("session/get", {"sessionId": created["sessionId"]})
    assert (session["cwd"], session["worktree"]) == (str(path), created["worktree"])
