"""A git repository of the user's, and sessions in worktrees of it."""

from pathlib import Path

from tests.support.git import git, user_runs


def make_repository(folder: Path, files: dict[str, str] | None = None) -> Path:
    """Commit a folder's files and these on the branch `main`, as a user with a name would."""
    folder.mkdir(parents=True, exist_ok=True)
    put(folder, files or {})
    git(folder, "init", "-q", "-b", "main", "--template=")
    with (folder / ".git/config").open("a") as config:
        config.write("[user]\n\tname = test\n\temail = test@example.org\n")
    commit(folder, "Start")
    return folder.resolve()


def put(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder: Path, subject: str, files: dict[str, str] | None = None) -> None:
    """Commit all that has changed in a checkout, and these files."""
    put(folder, files or {})
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", subject)


def start_in_worktree(client, cwd: Path, name: str | bool = True, **params) -> Path:
    """Give a `Raw` client a new session in a worktree, and return that session's folder."""
    client.new(cwd, worktree=name, **params)
    return Path(client.call("session/get")["cwd"])


def what_git_has(repository: Path) -> tuple[list[str], int]:
    """Return a repository's branches, and how many checkouts it has."""
    branches = user_runs(repository, "git for-each-ref --format='%(refname:short)' refs/heads")
    return branches.split(), 1 + len([*repository.glob(".git/worktrees/*")])
