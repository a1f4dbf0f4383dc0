"""Suggests the setting `lean` to the user of a small model."""

import json

from tadka.kernel.seams.provider import Request, Stream
from tadka.providers.constrained.shown_tools import edits_files
from tadka.providers.models.facts import Facts

SMALL_PARAMETERS = 5_000_000_000


def suggest_lean(request: Request, facts: Facts, stream: Stream) -> None:
    """Tell the user of the setting, if a small model is about to begin on a task with files."""
    size = facts.parameters
    if facts.lean is not None or not size or size >= SMALL_PARAMETERS:
        return
    if edits_files(request.tools) and not any(m.role == "assistant" for m in request.messages):
        setting = json.dumps({request.model: {"lean": True}})
        stream.info(
            f"{request.model} has {size / 1e9:.1f} billion parameters, and so small a model often "
            f'describes a change without making it. It does better with "models": {setting} in '
            "settings.json, which gives it a lean agent. `false` ends this note."
        )
