"""The prefix of every request: the system prompt and the tool list."""

import hashlib
import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from pydantic_core import to_json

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
