"""Commits what a session has changed since its last commit, and nothing else."""

import asyncio
from dataclasses import dataclass

from tadka.kernel.errors import ConfigError, NotFound
from tadka.kernel.state.timeline import last_seq_of
from tadka.server.changes.own_changes import OwnChanges
from tadka.server.changes.rewind_plan import trails
from tadka.server.merging import wording
from tadka.server.merging.request import Request
from tadka.workspace.merging import markers
from tadka.workspace.merging.move import Move, carry_out, turn
from tadka.workspace.merging.repository import BRANCHES, Repository
from tadka.workspace.merging.work import commit_work, work_in
from tadka_protocol.events import Changed, Committed
from tadka_protocol.methods import CommitResult

_NOTHING = "There is nothing to commit: this session has no uncommitted changes."


@dataclass(frozen=True)
class _Made:
    commit: str
    parent: str | None
    notes: list[str]


async def commit(request: Request, given_message: str | None) -> CommitResult:
    """Commit the session's changes on the branch that its folder is on."""

    async def work(git: Repository) -> CommitResult:
        message = request.message(given_message)
        if request.live.state.config.worktree:
            await request.check_saved(git)
            made = await asyncio.to_thread(_commit_all, git, request, message)
        else:
            made = await _commit_own(git, request, message)
        result = await asyncio.to_thread(_describe, git, made)
        told = f"The user committed this session's changes as {made.commit[:10]}."
        request.record(Committed(commit=made.commit), told=told)
        return result

    return await request.run(work)


def _commit_all(git: Repository, request: Request, message: str) -> _Made:
    """Commit all that a worktree holds, since nobody else works there."""
    with turn(git):
        git.check_nothing_under_way(allowed="merge")
        if marked := markers.remaining(git):
            raise ConfigError(
                f"There are still conflict markers in {wording.name_some(marked)}. Resolve them, "
                "or have the agent do so with /merge settle."
            )
        work = work_in(git, request.secrets)
        notes = wording.left_out_lines(work)
        if work.is_committed:
            raise NotFound(wording.summary(_NOTHING, *notes))
        return _Made(commit_work(git, work, message), work.parents[0], notes)


async def _commit_own(git: Repository, request: Request, message: str) -> _Made:
    """Commit the session's hunks in a folder that it shares with the user."""
    history, unsaved = [*request.live.state.history], await request.unsaved()
    since = last_seq_of(history, Committed)
    gaps = (event.unknown for event in history[since:] if isinstance(event, Changed))
    unknown = [f"The session may have changed more: {gap}." for gap in {*gaps} if gap]

    def make() -> _Made:
        with turn(git):
            git.check_nothing_under_way()
            ref, head = git.head_ref(), git.commit_at("HEAD")
            own = OwnChanges(git, request.live.checkpoints, head, unsaved)
            tree = own.tree(trails(history, since))
            if own.refused:
                lines = wording.reason_lines("In the way", own.refused)
                advice = "Nothing was committed. Commit those files yourself, and then the rest."
                raise ConfigError(wording.summary(*lines, advice))
            notes = [*wording.reason_lines("Left out", own.left_out), *unknown]
            if tree == own.head_tree:
                raise NotFound(wording.summary(_NOTHING, *notes))
            new = git.commit(tree, [head] if head else [], message)
            carry_out(git, Move(ref, head, new, "tadka: commit", own.index_trees()))
            return _Made(new, head, notes)

    return await asyncio.to_thread(make)


def _describe(git: Repository, made: _Made) -> CommitResult:
    files, ref = git.counted(git.tree_of(made.parent), made.commit), git.head_ref()
    where = "on no branch" if ref == "HEAD" else f"on {ref.removeprefix(BRANCHES)}"
    subject = git.text("log", "-1", "--no-color", "--format=%h %s", made.commit, "--")
    lines = [*wording.file_lines(files), *made.notes, *wording.hook_lines(git)]
    text = wording.summary(f"Committed {where}: {subject[:200]}", *lines)
    return CommitResult(commit=made.commit, summary=text, files=wording.files_on_wire(files))
