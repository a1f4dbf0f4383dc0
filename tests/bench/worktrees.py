"""How long a session with a worktree takes to start, against a bare `git worktree add`."""

import os
import shutil
from itertools import count
from pathlib import Path

from tests.bench.commands import make_repository
from tests.bench.measuring import report, timed
from tests.support.git import git
from tests.support.home import ROOT
from tests.support.worktrees import make_repository as commit_files


def worktrees(home, env, project):
    """Set BENCH_REPOSITORY to a folder, to make the large repository there once and keep it."""
    large = Path(os.environ.get("BENCH_REPOSITORY") or project.with_name("huge"))
    if not large.exists():
        make_repository(large)
    git(project.parent, "clone", "-q", ROOT, small := project.with_name("clone"))
    files = {f"package{n // 10}/file{n}.py": f"value = {n}\n" * 200 for n in range(100)}
    tiny = commit_files(project.with_name("tiny"), files)
    sizes = ("100 files", tiny, 40), ("a clone of Tadka", small, 20), ("50,000 files", large, 6)
    home.start()
    client, numbers, bare = home.connect(env), count(), project.with_name("bare")
    print("\n| Work | Unit | Median | Worst | Target | Runs |\n|---|---|---|---|---|---|")
    for name, root, times in sizes:
        taken = []

        def with_git(root=root, taken=taken):
            taken.append(timed(lambda: git(root, "worktree", "add", "-b", "bare", bare)))
            shutil.rmtree(bare)
            git(root, "worktree", "prune")
            git(root, "branch", "-D", "bare")
            return taken[-1]

        def with_tadka(root=root):
            took = timed(lambda: client.new(root, worktree=True))
            client.call("session/delete")
            return took

        def ratio(with_git=with_git, with_tadka=with_tadka):
            if next(numbers) % 2:  # Each goes first in turn, since one may slow the next.
                return with_tadka() / with_git()
            return 1 / (with_git() / with_tadka())

        report(f"A session with a worktree of {name}, against git", 1.3, ratio, times, "times")
        report(f"`git worktree add` of {name}", "", taken.pop, times)
