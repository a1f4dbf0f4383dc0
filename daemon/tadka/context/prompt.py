"""The prefix of every request: the system prompt and the tool list."""

import hashlib
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from pydantic_core import to_json

from tadka.kernel.seams import Gate
from tadka.kernel.state import State
from tadka.kernel.workspace import Workspace
from tadka_protocol.events import Config
from tadka_protocol.messages import ToolSpec


def prefix(instructions: str, tools: Sequence[ToolSpec], cwd: Path, current: Config) -> Config:
    """The session's own prefix while the agent is unchanged, so that caches stay warm."""
    definition = hashlib.sha256(to_json([ascii((instructions, cwd)), tools])).hexdigest()[:16]
    if definition == current.definition:
        return Config(definition=definition, system=current.system, tools=current.tools)
    environment = (
        f"Working folder: {cwd}\n"
        f"System: {'macOS' if sys.platform == 'darwin' else 'Linux'}\n"
        f"This conversation began on {date.today()}."
    )
    system = f"{instructions.strip()}\n\n{environment}".lstrip()
    return Config(definition=definition, system=system, tools=list(tools))


_AUTONOMOUS = (
    "Work autonomously. Before you change anything, look around and ask all that you need to know. "
    "Then make a task list and work until every task is completed or cancelled, with no more "
    "questions. Your permissions are the same as before."
)


def briefing(gate: Gate | None, workspace: Workspace, state: State) -> str:
    """What changes during a session, and so is told in a notice and not in the prefix."""
    limits = gate.briefing(state, workspace) if gate else ""
    return "\n".join(filter(None, [limits, _AUTONOMOUS if state.config.autonomous else ""]))
