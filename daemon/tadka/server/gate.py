"""A daemon session's gate: the settings, the session's own mode and rules, and saved approvals."""

import json
import os
import tempfile
from pathlib import Path

from tadka.kernel.errors import ConfigError, StoreError
from tadka.kernel.seams import Decision
from tadka.kernel.state import State
from tadka.kernel.tool import Action
from tadka.kernel.workspace import Workspace
from tadka.policy import Permissions
from tadka.settings import Settings, parse_object, read_text


class SessionGate:
    """It reads the session's configuration at each call, so a change holds at once."""

    def __init__(self, settings: Settings, home: Path, cwd: str) -> None:
        self._settings = settings
        self._file = home / "approvals.json"
        self._cwd = cwd

    def decide(self, action: Action, state: State, workspace: Workspace) -> Decision:
        def with_approvals(saved: list[str]) -> Decision:
            settings, config = self._settings, state.config
            return Permissions(
                config.mode or settings.mode,
                allow=[*settings.allow, *(config.allow or ()), *saved],
                ask=settings.ask,
                deny=[*settings.deny, *(config.deny or ())],
            ).decide(action, state, workspace)

        decision = with_approvals([])
        if decision.verdict == "ask" or (action.spec.risk == "network" and not decision.named):
            return with_approvals(self._saved().get(self._cwd, []))
        return decision

    def remember(self, rule: str) -> None:
        saved = self._saved()
        saved[self._cwd] = list(dict.fromkeys([*saved.get(self._cwd, []), rule]))
        try:
            with tempfile.TemporaryDirectory(dir=self._file.parent) as folder:
                draft = Path(folder, self._file.name)
                draft.touch(mode=0o600)
                draft.write_text(json.dumps(saved, indent=2) + "\n", encoding="utf-8")
                os.replace(draft, self._file.resolve())
        except OSError as error:
            raise StoreError(
                f"Can't save the approval in {self._file}: {error.strerror}. "
                "Fix that, or answer `session`."
            ) from error

    def _saved(self) -> dict[str, list[str]]:
        saved = parse_object(self._file, read_text(self._file))
        for folder, rules in saved.items():
            if not isinstance(rules, list) or not all(isinstance(rule, str) for rule in rules):
                raise ConfigError(f"{self._file}: {folder!r} must hold a list of rules. Fix it.")
            try:
                Permissions(allow=rules)
            except ConfigError as error:
                raise ConfigError(f"{self._file}: {error}") from None
        return saved
