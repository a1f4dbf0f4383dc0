"""A sub-agent's own worktree: making it, and telling the parent of the work that it holds."""

import asyncio
import secrets
import shlex
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tadka.agents.worktree_setup import stop_hooks
from tadka.kernel.errors import ConfigError, ToolError, UsageError
from tadka.kernel.log import Log
from tadka.kernel.seams.sandbox import Sandbox
from tadka.kernel.state.state import State
from tadka.workspace.aside.watch import is_unguarded
from tadka.workspace.git.left_out import note_written
from tadka.workspace.merging import delegated
from tadka.workspace.merging.repository import Repository
from tadka.workspace.paths import repository
from tadka.workspace.sandbox.drivers import confining_drivers
from tadka.workspace.worktrees.lease import Lease, lease_of
from tadka.workspace.worktrees.make import NewWorktree, WorktreeRequest, is_whole, new_worktree
from tadka.workspace.worktrees.record import checked_folder, usual_folder
from tadka.workspace.worktrees.remove import remove_if_merged
from tadka.workspace.worktrees.source import Source
from tadka_protocol.events import ChangedFile, Info, ToolFinished, Worktree
from tadka_protocol.text import harmless, name_some, one_line, printable

_MAX_FILES, _SUBJECT_WIDTH = 50, 72


@dataclass(frozen=True)
class ParentFolder:
    """The folder of a run whose sub-agents get worktrees of it."""

    log: Log
    """The root session's log, for telling the user."""
    cwd: Path
    env: Mapping[str, str]
    home: Path
    hides: Callable[[str], bool]
    """Tests an absolute path. Such a file is neither copied nor committed."""
    sandbox: Sandbox | None
    """That of the run's commands. Git's filters run in it, as the agent may have written them."""

    @asynccontextmanager
    async def new_worktree(self, agent: str, folder: Path | None) -> AsyncIterator[NewWorktree]:
        """Make a worktree with the files as they are now, or raise `ToolError`."""
        cannot = f"{agent} did not run: it needs a git worktree of its own"
        instead = "Do the task yourself, or use another agent."
        if repository(self.cwd) is None:
            raise ToolError(f"{cannot}, and this folder is in no git repository. {instead}")
        if is_unguarded(self._top / ".git"):  # It could add a filter for our git to run.
            raise ToolError(f"{cannot}, and a job that is older than .git is running. Stop it.")

        def snapshot(source: Source) -> str:
            git = Repository(self._top, source.git.env, self.home)
            return delegated.snapshot_commit(git, source.commit, self._is_secret)

        name = f"{agent[:40]}-{secrets.token_hex(3)}".lstrip("-")
        try:
            folder = checked_folder(folder or usual_folder(self.home), self.home)
            async with AsyncExitStack() as stack:
                async with confining_drivers(self.cwd, self.env, self.sandbox) as env:
                    wanted = WorktreeRequest(
                        self.cwd,
                        name,
                        folder,
                        env,
                        commit=snapshot,
                        lease=Lease(self.log.state.session_id),
                        hides=self._is_secret,
                    )
                    made = await stack.enter_async_context(new_worktree(wanted))
                yield made
        except (ConfigError, UsageError) as error:
            raise ToolError(f"{cannot}. {instead} Or see to this first: {error}") from None

    def remark_on(self, prompt: str, worktree: Worktree) -> str:
        """Return what to add to a prompt that names the parent's files by their whole paths."""
        if str(self._top) not in prompt:
            return ""
        return f"\n\n[You have a copy of {self._top} in {worktree.path}. Work only in the copy.]"

    async def keep_work(self, child: State) -> str | None:
        """Commit an ended sub-agent's work on its branch, or remove its worktree if it has none.

        Return what the parent's model needs to know, or None if this was done before.
        """
        worktree = child.config.worktree
        assert worktree is not None
        await stop_hooks(worktree)
        try:
            async with confining_drivers(self.cwd, self.env, self.sandbox) as env:
                git = Repository(self._top, env, self.home)
                told = await asyncio.to_thread(self._keep_work, git, worktree, child)
        except (OSError, ToolError) as error:
            told = f"Its work is in {worktree.path}, and could not be committed: {error}"
        if told and is_whole(worktree):
            name, run = Path(worktree.path).name, self.log.state.run
            text = f"A sub-agent's work is on the branch {worktree.branch}. /merge {name} shows it."
            self.log.tell(Info(run_id=run.id if run else None, text=text))
        return told

    def _keep_work(self, git: Repository, worktree: Worktree, child: State) -> str | None:
        if not is_whole(worktree):
            if git.run("worktree", "unlock", worktree.path, accept=(0, 128)).returncode:
                return None
            kept = remove_if_merged(worktree, git.env)
            lost = "Its worktree was removed, with any work that it had not committed."
            return f"{lost} The branch {worktree.branch} is kept." if kept else lost
        if (lease := lease_of(Path(worktree.path))) is None:
            return None
        edits = (each for each in child.history if isinstance(each, ToolFinished) and each.diff)
        note_written(
            [Path(path) for each in edits for path in each.files or ()], Path(worktree.path)
        )
        subject = one_line(harmless(child.config.title or worktree.branch), _SUBJECT_WIDTH)
        files, left_out = delegated.commit_own_work(git, worktree, lease, subject, self._is_secret)
        if files:
            others = (
                f"\nOnly in {worktree.path}, as no commit can hold them: {name_some([*left_out])}"
            )
            return self._describe(worktree.branch, files) + (others if left_out else "")
        if reason := remove_if_merged(worktree, git.env):
            return f"It left nothing to commit. Its worktree {worktree.path} is kept, as {reason}."
        return "It changed no file."

    def _describe(self, branch: str, files: list[ChangedFile]) -> str:
        lines = [f"Its work is on the branch {branch}, and not yet in your folder:"]
        for file in files[:_MAX_FILES]:
            counts = "(binary)" if file.added is None else f"+{file.added} -{file.removed}"
            path = printable(file.path)
            lines.append(f"{file.status.capitalize()}: {path} {counts}")
        if files[_MAX_FILES:]:
            lines.append(f"and {len(files) - _MAX_FILES:,} more")
        # A merge would stop at uncommitted work. In a subfolder, `apply` skips the other files.
        top = self._top
        git = "git" if top == self.cwd else f"git -C {shlex.quote(str(top))}"
        command = f"{git} diff-tree -p --binary {branch} -- | {git} apply --whitespace=nowarn"
        lines.append(f"To take it in, run: {command}")
        lines.append(f"If that fails, nothing has changed: make the edits of `git show {branch}`.")
        return "\n".join(lines)

    @cached_property
    def _top(self) -> Path:
        return repository(self.cwd) or self.cwd

    def _is_secret(self, path: str) -> bool:
        return self.hides(str(self._top / path))
