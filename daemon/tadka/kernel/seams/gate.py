"""The seam between the kernel and the permissions."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from tadka.kernel.seams.decision import Decision
from tadka.kernel.seams.tool import Action
from tadka.kernel.seams.workspace import Workspace
from tadka.kernel.state.state import State


@dataclass(frozen=True)
class Limits:
    """The guardrails that the kernel itself enforces."""

    max_turns: int | None = None
    max_subagent_depth: int = 2
    max_concurrent_subagents: int = 4


class Gate(Protocol):
    """Decides on every tool call, whoever makes it."""

    def decide(self, action: Action, state: State, workspace: Workspace) -> Decision: ...

    @property
    def limits(self) -> Limits: ...

    def briefing(self, state: State, workspace: Workspace) -> str:
        """Describe the present limits to the model, which is told whenever this text changes."""

    def remember(self, rule: str) -> None:
        """Keep a rule that the user approved for always."""


@runtime_checkable
class HoldsInCopies(Protocol):
    """A gate that has to know when it judges a sub-agent in a copy of the files."""

    def in_copy(self, cwd: Path, move: Callable[[str], str]) -> Gate:
        """Return the gate for the copy's folder. `move` gives a path's place in the copy."""


@runtime_checkable
class ReadsRules(Protocol):
    """A gate that can check the rules that a user writes in an answer. A gate need not."""

    def read_rules(self, text: str, offered: list[str]) -> list[str]:
        """Return the rules in a text that replaces the offered ones, or raise `ConfigError`."""


@runtime_checkable
class AllowsHosts(Protocol):
    """A gate that can list its `network` rules, so that the sandbox opens the ports they name."""

    def hosts(self, state: State) -> list[str]:
        """Return the scope of each allow rule. Every connection is still put to `decide`."""
