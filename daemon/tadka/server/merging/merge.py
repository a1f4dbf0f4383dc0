"""Merges a session's worktree into its base, or another `tadka/` branch into the session's own."""

import asyncio

from tadka.kernel.errors import NotFound, UsageError
from tadka.server.changes.rewind import MAX_DIFF
from tadka.server.merging import wording
from tadka.server.merging.request import Request, check_plan
from tadka.workspace.merging import merge as merging
from tadka.workspace.merging.merge import BOTH_CHANGED, MARKED, Branch, Merge
from tadka.workspace.merging.move import turn
from tadka.workspace.merging.repository import Repository
from tadka.workspace.worktrees.names import PREFIX
from tadka_protocol.events import Merged
from tadka_protocol.methods import MergeParams, MergeResult


async def merge(request: Request, params: MergeParams) -> MergeResult:
    """Work out a merge and, unless it is a dry run or has conflicts, carry it out."""

    async def dry_run(git: Repository) -> MergeResult:
        return await asyncio.to_thread(_result, await plan(request, git, params.name), params)

    async def for_real(git: Repository) -> MergeResult:
        source, target = await asyncio.to_thread(_sides, request, git, params.name)
        if source.is_checked_out:
            request.check_no_run_in(source.git.folder)
            await request.check_saved(source.git)
        default = f"Work of {source.name}" if params.name else None
        message = request.message(params.message or default)

        def carry_out() -> Merge:
            with turn(git):
                sides = _sides(request, git, params.name)
                planned = merging.plan_merge(*sides, unsaved, request.secrets)
                check_plan(params.plan, planned.work)
                return merging.do_merge(planned, message)

        async with request.writing(target.git.folder) as written:
            unsaved = await request.unsaved()
            done = await asyncio.to_thread(carry_out)
            if done.commit and done.obstacles:
                written += [file.path for file in done.files]
        if done.commit and params.name:
            names = wording.name_some(written)
            request.record(told=f"The user merged {source.name} into your folder. Changed: {names}")
        elif done.commit:
            told = f"The user committed all of your work, and merged it into {target.name}."
            request.record(Merged(branch=target.name, commit=done.commit), told=told)
        return await asyncio.to_thread(_result, done, params)

    return await request.run(dry_run if params.dry_run else for_real, dry_run=params.dry_run)


async def plan(request: Request, git: Repository, name: str | None = None) -> Merge:
    unsaved = await request.unsaved()
    return await asyncio.to_thread(
        lambda: merging.plan_merge(*_sides(request, git, name), unsaved, request.secrets)
    )


async def diff(request: Request, name: str | None) -> str:
    """Return the whole diff of what a merge would bring."""

    async def work(git: Repository) -> str:
        if not (planned := await plan(request, git, name)).files:
            return "No file differs."
        command = ("diff-tree", "--patch", "--find-renames", *planned.compared)
        data = (await asyncio.to_thread(git.run, *command)).stdout
        text = data[:MAX_DIFF].decode(errors="replace").removesuffix("\n")
        return f"{text}\n[The rest is cut.]" if data[MAX_DIFF:] else text

    return await request.run(work, dry_run=True)


def _sides(request: Request, git: Repository, name: str | None) -> tuple[Branch, Branch]:
    """Return the branch whose work is merged, and the one that gets it."""
    if not name:
        return Branch.of(git), merging.base_of(request.worktree, git)
    name = PREFIX + name.removeprefix(PREFIX)
    if (source := Branch.named(git, name)) is None:
        raise NotFound(
            f"There is no branch {wording.shown(name[:100])}. `git branch --list 'tadka/*'` lists "
            "them. The options of /merge are `diff`, `yes` and `settle`."
        )
    if source == Branch.of(git):
        raise UsageError(f"{name} is this session's own branch. Send /merge without a name.")
    return source, Branch.of(git)


def _result(merge: Merge, params: MergeParams) -> MergeResult:
    reasons = {wording.on_wire(path): why for path, why in sorted(merge.conflicts.items())}
    left_out = wording.reason_lines("Left out", merge.left_out)
    return MergeResult(
        branch=merge.target.name,
        summary=wording.summary(*_describe(merge, params), *left_out),
        files=wording.files_on_wire(merge.files),
        conflicts=[*reasons],
        reasons=reasons,
        commit=merge.commit,
        plan=merge.work.id if merge.tree else "",
    )


def _describe(merge: Merge, params: MergeParams) -> list[str]:
    source, target = merge.source, merge.target
    if not merge.tree:
        return [f"There is nothing to merge: {target.name} has all the work of {source.name}."]
    what = f"{source.name} into {target.name}"
    if target.is_checked_out:
        what += f", in {target.git.folder}"
    lines = [*wording.commit_lines(merge.commits), *wording.file_lines(merge.files)]
    if merge.conflicts:
        conflicts = wording.reason_lines("Conflict", merge.conflicts)
        heading = f"Can't merge {what}. Nothing was changed."
        return [heading, *lines, *conflicts, *_advice(merge, is_own=not params.name)]
    if not target.is_checked_out:
        lines.append(f"No checkout is on {target.name}, so only the branch moves, and no file.")
    unsettled = dict.fromkeys(merge.unsettled, "nobody has changed it since its conflict")
    lines += wording.reason_lines("Taken from the worktree", unsettled)
    if not merge.commit:
        return [f"Would merge {what}.", *lines]
    kept = dict.fromkeys(merge.left, "it was changed during the merge, and keeps that change")
    hooks = wording.hook_lines(target.git, wording.MERGE_HOOKS)
    heading = f"Merged {what}. It is now at {merge.commit[:10]}."
    return [heading, *lines, *wording.reason_lines("Left alone", kept), *hooks]


def _advice(merge: Merge, is_own: bool) -> list[str]:
    reasons, lines = {*merge.conflicts.values()}, []
    if reasons - {BOTH_CHANGED, MARKED}:
        lines.append("You can save and commit or stash your own changes, and then /merge again.")
    if is_own:
        lines.append("/merge settle asks the agent to settle this in its worktree.")
    elif BOTH_CHANGED in reasons:
        lines.append(f"You can ask the agent to run `git merge {merge.source.name}` and settle it.")
    return lines
