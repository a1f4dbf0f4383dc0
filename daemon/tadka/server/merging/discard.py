"""Drops the work in a session's worktree."""

import asyncio

from tadka.server.merging import wording
from tadka.server.merging.request import GitRequest, check_plan
from tadka.workspace.merging import discard as discarding
from tadka.workspace.merging.move import turn
from tadka.workspace.merging.repository import Repository
from tadka_protocol.events import Discarded
from tadka_protocol.methods import DiscardParams, DiscardResult


async def discard(request: GitRequest, params: DiscardParams) -> DiscardResult:
    """List what a worktree has and its base lacks and, unless it is a dry run, drop that."""
    worktree, secrets = request.worktree, request.secrets

    def drop(git: Repository, shown: str) -> str:
        with turn(git):
            loss = discarding.plan_discard(git, worktree, secrets)
            check_plan(shown, loss.work.id)
            return discarding.discard(git, worktree, loss, secrets)

    async def work(git: Repository) -> DiscardResult:
        loss = await asyncio.to_thread(discarding.plan_discard, git, worktree, secrets)
        plan = "" if loss.is_empty else loss.work.id
        check_plan(params.plan, plan)
        staying = wording.reason_lines("Stays until you remove it", loss.work.left_out)
        if loss.is_empty:
            nothing = f"{worktree.branch} has no work to discard."
            return DiscardResult(summary=wording.summary(nothing, *staying))
        lines = [*wording.commit_lines(loss.commits), *wording.file_lines(loss.files), *staying]
        if params.dry_run:
            lines.insert(0, f"Would drop this work of {worktree.branch}.")
        else:
            request.check_no_job_in(git.folder)
            await request.check_saved(git)
            async with request.writing(git.folder) as written:
                written += await asyncio.to_thread(git.changes, loss.work.tree, loss.tip)
                kept = await asyncio.to_thread(drop, git, loss.work.id)
            told = (
                f"The user discarded all of your work that was not merged. The files are now as "
                f"{worktree.base} has them, so read them again."
            )
            request.record(Discarded(commit=kept), told=told)
            lines.insert(0, f"Dropped this work of {worktree.branch}.")
            lines.append(
                f"The worktree is back at {worktree.base}. The commit {kept[:10]} keeps the work "
                "for now, and `git reflog TADKA_DROPPED` lists it."
            )
        files = wording.files_on_wire(loss.files)
        return DiscardResult(summary=wording.summary(*lines), files=files, plan=plan)

    async def work_and_remove(git: Repository) -> DiscardResult:
        result, session_id = await work(git), request.live.state.session_id
        released = await request.hub.worktrees.release(worktree, git.env, given_up_by=session_id)
        result.summary += f"\n{released.note}"
        return result

    removes = params.remove and not params.dry_run
    return await request.run(work_and_remove if removes else work, dry_run=params.dry_run)
