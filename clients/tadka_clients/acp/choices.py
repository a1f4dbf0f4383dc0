"""The mode, the model and the effort, as an ACP editor's pickers show them."""

from typing import Any

from acp import schema

from tadka_protocol.methods import SessionDetails
from tadka_protocol.models import EFFORTS

_MODES = {
    "default": "Edits and commands ask",
    "plan": "Only reads, until you approve a plan",
    "accept-edits": "Edits in the folder pass",
    "auto": "Edits and sandboxed commands pass",
    "bypass": "Nothing asks",
}
EFFORT_LEVELS: dict[str, str] = {
    "default": "As the settings or the model have it",
    "auto": "Chosen for each prompt",
    **{str(level): "" for level in EFFORTS},
}
NO_MODEL = "none yet"


class Choices:
    def __init__(self, details: SessionDetails) -> None:
        self.models: list[str] = []
        self.update(details)

    def update(self, details: SessionDetails) -> None:
        self.mode, self.effort = details.mode, details.effort or "default"
        self.model = f"{details.provider}:{details.model}" if details.provider else NO_MODEL

    @property
    def modes(self) -> schema.SessionModeState:
        modes = [schema.SessionMode(id=n, name=n, description=about) for n, about in _MODES.items()]
        return schema.SessionModeState(current_mode_id=self.mode, available_modes=modes)

    @property
    def options(self) -> list[Any]:
        models = dict.fromkeys([self.model, *self.models], "")
        return [
            _select("mode", "mode", self.mode, _MODES),
            _select("model", "model", self.model, models),
            _select("effort", "thought_level", self.effort, EFFORT_LEVELS),
        ]


def _select(
    name: str, category: str, current: str, values: dict[str, str]
) -> schema.SessionConfigOptionSelect:
    options = [
        schema.SessionConfigSelectOption(value=value, name=value, description=about or None)
        for value, about in values.items()
    ]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=category, current_value=current, options=options
    )
