"""Runs the user's git hooks before a commit, in the sandbox wherever there can be one.

A hook gets an index of its own, which holds the commit to be. There, git is told to skip each file
with other changes. So a hook that stashes or stages what is unstaged finds none of the user's work.
"""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tadka.kernel.errors import ConfigError, ToolError
from tadka.kernel.seams.sandbox import Sandbox
from tadka.kernel.secrets import without_keys
from tadka.kernel.state.state import State
from tadka.server.merging import wording
from tadka.server.merging.request import GitRequest
from tadka.workspace import LocalWorkspace
from tadka.workspace.git.origin import origin_of
from tadka.workspace.merging.repository import Repository
from tadka_protocol.events import Changed
from tadka_protocol.text import name_some

PRE_COMMIT = "pre-commit"
_NAMES = (PRE_COMMIT, "prepare-commit-msg", "commit-msg")
_SECONDS, _MAX_OUTPUT, _SHOWN = 600, 1_000_000, 6_000
_SCRIPT = """\
set -e
scratch=$(mktemp -d); trap 'rm -rf "$scratch"' EXIT
message=$scratch/COMMIT_EDITMSG; cat > "$message"; exec < /dev/null
cp -p "$(git rev-parse --git-path index)" "$scratch/index" 2> /dev/null || :
export GIT_INDEX_FILE=$scratch/index GIT_CONFIG_PARAMETERS="'core.sparseCheckout=false'"
hook() { name=$1; shift; [ ! -x "$TADKA_HOOKS/$name" ] || "$TADKA_HOOKS/$name" "$@"; }
if [ "$TADKA_TREE" ]; then
    git read-tree -i --reset "$TADKA_TREE"
    git update-index -q --ignore-submodules --refresh > /dev/null 2>&1 || :
    git diff-files -z --name-only --ignore-submodules=dirty |
        git update-index -z --skip-worktree --stdin
    hook pre-commit
fi
hook prepare-commit-msg "$message" message
hook commit-msg "$message"
printf %s "$TADKA_MARK$(cat "$message")$TADKA_MARK"
"""
_named: set[tuple[str, ...]] = set()
"""Each session whose user was told of hooks that have no sandbox, with their names."""


@dataclass(frozen=True)
class Hooks:
    """The hooks that a commit in the session's checkout runs."""

    request: GitRequest
    git: Repository
    folder: Path
    names: list[str]

    @classmethod
    async def find(cls, request: GitRequest, git: Repository, no_verify: bool) -> "Hooks":
        folder = await asyncio.to_thread(_folder, git)
        names = [name for name in _NAMES if os.access(folder / name, os.X_OK) and not no_verify]
        return cls(request, git, folder, names)

    def why_not(self, against_pre_commit: str | None = None) -> str | None:
        """Say why the hooks can't run, if so. The argument is what keeps only `pre-commit` back."""
        why = against_pre_commit if PRE_COMMIT in self.names else None
        if self.names and (policy := self.request.policy).wants_sandbox and policy.no_sandbox:
            why = f"this session's commands need a sandbox, and {policy.no_sandbox}"
        return why and f"Your git hooks can't run, since {why}."

    def refusal(self, *lines: str) -> ConfigError:
        skip = f"To skip the hooks, add `no-verify` after /{self.request.verb}."
        return ConfigError(wording.summary(*lines, f"Nothing was committed. {skip}"))

    async def run(self, message: str, tree: str = "") -> str:
        """Run the hooks, and return the message as they leave it. `pre-commit` needs the tree."""
        policy = self.request.policy
        if why := policy.check_sandbox():
            self._name_first(why)
        sandbox = None if why else policy.sandbox or replace(policy, mode="auto").sandbox
        mark, output, code = secrets.token_hex(16), bytearray(), -1
        env = {**self.git.env, "TADKA_HOOKS": str(self.folder), "TADKA_TREE": tree}
        workspace = LocalWorkspace(self.git.folder, env | {"TADKA_MARK": mark}).for_hooks()
        stdin = f"{message.strip()}\n".replace("\r\n", "\n").encode(errors="replace")

        def keep_end(data: bytes) -> None:
            output.extend(data)
            del output[:-_MAX_OUTPUT]

        async def command() -> bool:
            nonlocal code
            try:
                async with self._as_call(sandbox) as confined, asyncio.timeout(_SECONDS):
                    code = await workspace.run(_SCRIPT, keep_end, confined, stdin)
            except (TimeoutError, ToolError) as error:
                keep_end(f"\n{str(error) or f'It took over {_SECONDS} s.'}".encode())
            return True

        live = self.request.live
        before = live.state.last_seq
        await live.checkpoints.record_command(command, live.session.jobs, self.git.env)
        said, *marked = output.decode(errors="replace").split(mark)
        if code or not marked:
            where = " in the sandbox" if sandbox else ""
            said = without_keys(said)[-_SHOWN:].strip()
            raise self.refusal(f"A git hook failed{where}:", said, *self._ways_on(before))
        if not marked[0].strip():
            raise self.refusal("A git hook left the message empty.")
        return marked[0]

    def _ways_on(self, since: int) -> list[str]:
        """Say what the user can do about a hook that began after the event `since`, and failed."""
        state, verb = self.request.live.state, self.request.verb
        events = (event for event in state.history[since:] if isinstance(event, Changed))
        changed = name_some(each.path for event in events for each in event.changes)
        lines = [f"The hook changed {changed}. Send /{verb} again."] if changed else []
        lines.append("You can give the agent this output, and ask it to fix the cause.")
        if worktree := state.config.worktree:
            lines.append(f"If the hook needs newer files of {worktree.base}, send /merge settle.")
        return lines

    def _name_first(self, why_no_sandbox: str) -> None:
        """Refuse a session's first try, so that the user learns what would run unconfined."""
        if (key := (self.request.live.state.session_id, *self.names)) not in _named:
            _named.add(key)
            raise self.refusal(
                f"Your git hooks ({', '.join(self.names)}) would run with your rights, on files "
                f"that the agent may have changed. There is no sandbox: {why_no_sandbox}.",
                f"To run them, now and later in this session, send /{self.request.verb} again.",
            )

    @asynccontextmanager
    async def _as_call(self, sandbox: Sandbox | None) -> AsyncIterator[Sandbox | None]:
        """Give a sandbox the session's /tmp and caches. No host can be asked for."""
        live = self.request.live
        caller = _Caller(live.state, live.recorded)
        try:
            yield sandbox and replace(sandbox, proxied=False, caller=caller)
        finally:
            caller.ended.set()


@dataclass
class _Caller:
    """Stands for a tool call, as a sandboxed command needs one."""

    session: State
    is_stored: bool
    attended: bool = False
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def allowed_hosts(self) -> list[str]:
        return []

    async def refusal(self, destination: str, name: str | None = None) -> str | None:
        return "a git hook has no network"

    async def until_idle(self) -> None:
        await self.ended.wait()


def _folder(git: Repository) -> Path:
    # The last value is the one by which Tadka turns them off.
    configured = git.answer("config", "--type=path", "--get-all", "core.hooksPath").split("\n")[:-1]
    if not configured:
        return git.common / "hooks"
    own = git.folder / configured[-1]  # Husky's folder is ignored, so a worktree may lack it.
    return own if own.is_dir() else (origin_of(git.folder) or git.folder) / configured[-1]
