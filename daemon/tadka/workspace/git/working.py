"""Runs git in a checkout, with its working files, for what the user has asked Tadka to do there."""

import os
import subprocess
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from tadka.workspace.git.checkout import GitError
from tadka.workspace.git.program import git_command, git_environment
from tadka.workspace.process import UMASK

_SECONDS = 600
_USERS_OWN = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
"""The starts of the variables that say who the user is, and where their settings are."""


@dataclass(frozen=True)
class WorkingGit:
    """Git in one folder. It uses the user's name and filters, and no hook. Its methods block."""

    folder: Path
    env: Mapping[str, str]

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        index: Path | None = None,
        accept: Container[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        """Run a command, and raise `GitError` unless its exit status is one to accept."""
        env = git_environment(self.env)
        env |= {name: value for name, value in self.env.items() if name.startswith(_USERS_OWN)}
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        try:
            command = [*git_command([self.folder], self.env), "--literal-pathspecs", *args]
            done = subprocess.run(
                command,
                cwd=self.folder,
                env=env,
                input=stdin,
                capture_output=True,
                timeout=_SECONDS,
                start_new_session=True,
                umask=int(self.env.get(UMASK, "-1"), 8),
            )
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} took over {_SECONDS} s") from None
        except OSError as error:
            raise GitError(str(error)) from None
        if done.returncode not in accept:
            said = " ".join(done.stderr.decode(errors="replace").split())[-500:]
            raise GitError(said.removeprefix("fatal: ") or f"git {args[0]} failed")
        return done

    def text(self, *args: str, stdin: bytes = b"", index: Path | None = None) -> str:
        """Return a command's output, without its last newline."""
        return os.fsdecode(self.run(*args, stdin=stdin, index=index).stdout).removesuffix("\n")

    def fields(self, *args: str, index: Path | None = None) -> list[str]:
        """Return the output of a command that is given `-z`, split at each NUL."""
        return os.fsdecode(self.run(*args, index=index).stdout).split("\0")[:-1]
