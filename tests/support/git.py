"""The user's own git, outside the sandbox."""

import os
import subprocess

from tests.support.changes import tree

IDENTITY = "[user]\n\tname = test\n\temail = test@example.org\n[init]\n\tdefaultBranch = main\n"


def git(folder, *arguments):
    """Run one git command, with a name to commit under."""
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def user_runs(folder, script):
    """Run a script as the user would, and return what it printed."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env=env | {"GIT_EDITOR": "true"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def subjects(folder, ref="HEAD"):
    return user_runs(folder, f"git log --format=%s {ref} --").split("\n")


def changed_lines(folder, command):
    """Return the lines that a `git diff` or `git show` adds and removes, such as `+one`."""
    lines = user_runs(folder, f"git {command} --format= -U0").split("\n")
    return [line for line in lines if line[:1] in ("+", "-") and line[:4] not in ("+++ ", "--- ")]


def exactly(checkout):
    """Return every byte of a checkout: its files, its index and its refs, and any lock."""
    aside = (".git/objects", ".git/worktrees")
    return {name: held for name, held in tree(checkout).items() if not name.startswith(aside)}
