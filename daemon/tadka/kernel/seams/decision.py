"""What the gate says about a tool call."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from tadka.kernel.seams.sandbox import Sandbox
from tadka.kernel.seams.workspace import Hidden


@dataclass(frozen=True)
class Decision:
    """The gate's verdict on one call, and what it grants."""

    verdict: Literal["allow", "ask", "deny"]
    reason: str
    rule: str | None = None
    """The narrowest rule that would let a call that asks pass, if any would."""
    hidden: Hidden = None
    """The files under the call's paths that it must leave out."""
    names_subject: bool = False
    """Whether an allow rule or a lasting approval names the subject itself, with no wildcard.

    For paths outside the workspace, it is enough that a rule's pattern covers them.
    """
    sandbox: Sandbox | None = None
    """Where the call's command must run."""
    offered: tuple[str, ...] = ()
    """Wider rules to offer in place of `rule`, which let the next such call pass too."""
    only_looks: Callable[[], bool] = field(default=lambda: False, kw_only=True, compare=False)
    """Finds out whether a command only looks, and so may run beside others. It reads the disk."""
