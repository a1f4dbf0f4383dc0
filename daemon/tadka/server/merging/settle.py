"""Prepares a worktree, and a prompt, for the agent to settle what keeps its work from merging."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from tadka.kernel.errors import NotFound
from tadka.server.merging.hooks import Hooks
from tadka.server.merging.merge import plan, run_hooks
from tadka.server.merging.request import GitRequest
from tadka.tools.diff import unified_diff
from tadka.tools.text import why_not_text
from tadka.workspace.checkpoints.versions import copy_with_unsaved
from tadka.workspace.merging import markers
from tadka.workspace.merging.merge import BOTH_CHANGED, MARKED, Merge
from tadka.workspace.merging.obstacles import IGNORED
from tadka.workspace.merging.repository import Repository
from tadka.workspace.merging.work import bring_in, commit_work
from tadka_protocol.messages import Block, Text
from tadka_protocol.text import printable

_MAX_DIFFS = 20_000
"""The most characters of the user's changes that the model is shown."""
_MAX_FILES = 100
_IN_CONFLICT = """\
Your work conflicts with {base}, so Tadka has merged {base} into your worktree. These files are in \
conflict:
{files}
Between `<<<<<<<` and `=======` is your side, and from there to `>>>>>>>` is that of {base}. Edit \
each file so that it does what both sides meant, and leave no marker. A file with no markers is \
binary, or was deleted or renamed on one side: decide what it should be. Other files may have \
changed too, so check that your work still holds. You need not commit. Don't abort the merge."""
_IN_THE_WAY = """\
Your work can't be merged into {base}, since the user has work of their own at these paths, which \
is not committed and must stay as it is:
{files}
Get your work done without changing them: move what you need to other files, and put these back \
as {base} has them, or delete them if it has none. `git restore --source={tip} -- FILE` puts one \
back. Don't copy the user's changes, and don't touch their checkout. If the task can't be done \
this way, say so and change nothing."""


async def settle(request: GitRequest, no_verify: bool) -> tuple[str, list[Block]] | str:
    """Merge the base into the worktree.

    Return a prompt and its attachments or, if the agent has nothing to do, a text for the user.
    """

    async def work(git: Repository) -> tuple[str, list[Block]] | str:
        await request.check_saved(git)
        merge = await plan(request, git)
        if not merge.conflicts:
            return await _catch_up(request, git, merge)
        base, reasons = merge.target.name, {*merge.conflicts.values()}
        parts, blocks = [], list[Block]()
        conflicts = [path for path, why in merge.conflicts.items() if why == MARKED]
        if BOTH_CHANGED in reasons and not conflicts:
            hooks, message = (
                await Hooks.find(request, git, no_verify),
                merge.work.subject or request.message(None),
            )
            if hooks.names and not merge.work.is_committed:
                if why := hooks.why_not():
                    raise hooks.refusal(why)
                message = await run_hooks(hooks, merge, message)
            async with request.writing(git.folder) as written:
                conflicts = await asyncio.to_thread(_merge_base, git, merge, message)
                written += await asyncio.to_thread(git.changes, merge.work.tree, merge.tree)
        if conflicts:
            parts.append(_IN_CONFLICT.format(base=base, files=_listed(git, request, conflicts)))
        if merge.obstacles and (paths := sorted(merge.obstacles.reasons)):
            files = _listed(git, request, paths)
            parts.append(_IN_THE_WAY.format(base=base, tip=merge.tip[:12], files=files))
            unsaved = await request.hub.editors.unsaved_files(merge.target.git.folder)
            if diff := await asyncio.to_thread(_users_diff, request, merge, unsaved):
                blocks.append(Text(text=f"The user's changes:\n{diff}", source="your changes"))
        if not parts:
            raise NotFound("Git has settled it. /merge shows what would come back.")
        return "\n\n".join(parts), blocks

    return await request.run(work)


async def _catch_up(request: GitRequest, git: Repository, merge: Merge) -> str:
    work, base = merge.work, merge.target.name
    has_base = await asyncio.to_thread(git.is_ancestor, merge.tip, work.parents[0])
    if has_base or work.parents[1:] or merge.dropped:
        raise NotFound("There is nothing to settle. /merge shows what would come back.")
    async with request.writing(git.folder) as written:
        written += await asyncio.to_thread(bring_in, git, work, merge.tip, merge.tree)
    request.record(told=f"The user brought {base} into your worktree, so read files again.")
    return f"Brought {base} into the worktree, with no conflict. /merge shows what would come back."


def _merge_base(git: Repository, merge: Merge, message: str) -> list[str]:
    commit_work(git, merge.work, message)
    subject = f"Merge branch '{merge.target.name}' into {merge.source.name}"
    return markers.merge_with_markers(git, merge.target_commit(), subject)


def _listed(git: Repository, request: GitRequest, paths: list[str]) -> str:
    """List paths as the model would name them, from the session's folder."""
    names = (os.path.relpath(git.folder / path, request.live.cwd) for path in paths[:_MAX_FILES])
    lines = [f"- {printable(name)}" for name in names]
    return "\n".join([*lines, "- and more"] if paths[_MAX_FILES:] else lines)


def _users_diff(request: GitRequest, merge: Merge, unsaved: Mapping[Path, bytes]) -> str:
    """Return the user's changes to the files in the way, apart from secrets and ignored files."""
    assert merge.obstacles
    git, secrets, diff = merge.target.git, request.secrets, ""
    for path, why in sorted(merge.obstacles.reasons.items())[:_MAX_FILES]:
        is_secret = git.folder / path in secrets or merge.source.git.folder / path in secrets
        now = None if is_secret or why == IGNORED else copy_with_unsaved(unsaved, git.folder / path)
        if now and now.data is not None and not why_not_text(now.data):
            old = git.run("cat-file", "--filters", f"{merge.tip}:{path}", accept=(0, 128))
            before = None if old.returncode else old.stdout
            diff += unified_diff(printable(path), before, now.data)
        if len(diff) > _MAX_DIFFS:
            return f"{diff[:_MAX_DIFFS]}\n[The rest is cut.]"
    return diff
