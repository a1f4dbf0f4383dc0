"""Makes a branch's commits anew on top of another commit, away from any checkout."""

from dataclasses import replace

from tadka.workspace.merging.repository import Repository


def rebased(git: Repository, head: str, onto: str, without: str, tree: str) -> str:
    """Return commits like those that `onto` and `without` lack, the last of which has `tree`.

    If they don't lead there one by one, as after a conflict that was settled, they become one.
    """
    order = ("--reverse", "--topo-order", "--min-parents=1", "--max-parents=1")
    log = ("log", "-z", "--encoding=UTF-8", "--date=raw", "--format=%H%n%an%n%ae%n%ad%n%B", *order)
    commits = [each.split("\n", 4) for each in git.fields(*log, head, "--not", onto, without, "--")]
    new = onto
    for commit, name, email, date, message in commits:
        # With the same parent as the commit, this brings in just what that commit changed.
        sibling = git.draft_commit(before := git.tree_of(new), [f"{commit}^"])
        merged = git.run("merge-tree", "--write-tree", sibling, commit, accept=(0, 1))
        if merged.returncode:
            break
        if (after := merged.stdout.decode().strip()) != before:
            author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
            new = replace(git, env={**git.env, **author}).commit(after, [new], message)
    if git.tree_of(new) == tree:
        return new
    return git.commit(tree, [onto], "\n".join(each[-1] for each in commits) or "Merged work")
