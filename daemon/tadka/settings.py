"""`settings.json`, in the home and in a project."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from tadka.kernel.errors import ConfigError
from tadka.policy import MODES, Permissions
from tadka.policy.rules import anchored, parse_rule
from tadka.providers.choice import Named, layered
from tadka.providers.roster import WIRES, ProviderSettings, Roster, checked_name
from tadka_protocol.methods import EffortSetting
from tadka_protocol.model import Model
from tadka_protocol.models import EFFORTS, Effort, ModelFacts, Prices

MAX_FILE = 1_000_000


_Rule = Annotated[str, AfterValidator(lambda text: parse_rule(text).text)]
_Mode = Annotated[str, AfterValidator(lambda mode: Permissions(mode).mode)]
_ProviderName = Annotated[str, AfterValidator(checked_name)]


class _Rules(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)
    allow: list[_Rule] = []
    ask: list[_Rule] = []
    deny: list[_Rule] = []


class _Prices(Prices, extra="forbid"):
    pass


class _Facts(ModelFacts, extra="forbid"):
    prices: _Prices | None = None


class _File(Model, extra="allow"):
    model: str | None = None
    provider: str | None = None
    mode: _Mode | None = None
    permissions: _Rules = Field(default_factory=_Rules)
    effort: EffortSetting | None = None
    auto_thinking: bool | None = None
    fast_model: str | None = None
    searxng: str | None = None
    providers: dict[_ProviderName, ProviderSettings] = Field(default_factory=dict)
    models: dict[str, _Facts] = Field(default_factory=dict)


_PARTS: dict[str, type[BaseModel]] = {
    "permissions": _Rules,
    "providers": ProviderSettings,
    "models": _Facts,
    "prices": _Prices,
}


@dataclass(frozen=True)
class Settings:
    """The home's settings and a project's, combined."""

    named: Named
    mode: str
    allow: list[str]
    ask: list[str]
    deny: list[str]
    effort: Effort | None
    auto_thinking: bool
    fast_model: str | None
    searxng: str | None
    roster: Roster
    warnings: list[str]


def project_folders(cwd: Path, home: Path) -> list[Path]:
    """Each `.tadka/` from the root of the git repository down to `cwd`."""
    folders = [cwd, *cwd.parents]
    depth = next((n for n, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    found = (folder / ".tadka" for folder in folders[depth::-1])
    return [path for path in found if path.is_dir() and path.resolve() != home]


def load_settings(home: Path, cwd: Path) -> Settings:
    """A project's file may come with a clone, so it can tighten permissions but not loosen them."""
    warnings: list[str] = []
    own = _load(home / "settings.json", warnings)
    mode, ask, deny = own.mode or MODES[0], own.permissions.ask, own.permissions.deny
    files = [own]
    for folder in project_folders(cwd, home):
        path = folder / "settings.json"
        project = _load(path, warnings)
        ask += [anchored(rule, folder.parent) for rule in project.permissions.ask]
        deny += [anchored(rule, folder.parent) for rule in project.permissions.deny]
        mode = min(mode, project.mode or mode, key=MODES.index)
        if project.permissions.allow or project.mode not in (None, mode):
            warnings.append(
                f"{path}: a project can't grant permissions, so its allow rules and a looser mode "
                f"are ignored. Put them in {home / 'settings.json'}."
            )
        if project.providers or project.searxng:
            warnings.append(
                f"{path}: a project can't say where your code and keys are sent, so its "
                f"`providers` and `searxng` are ignored. Put them in {home / 'settings.json'}."
            )
        if (own.model or own.provider) and (
            project.model or project.provider or project.fast_model
        ):
            warnings.append(f"{path} chooses the model here, in place of your own settings.")
        if priced := [name for name, facts in project.models.items() if facts.prices]:
            warnings.append(f"{path} sets the prices of {', '.join(priced)}, and so their cost.")
        files.insert(0, project)

    def nearest(key: str) -> Any:
        return next((value for file in files if (value := getattr(file, key)) is not None), None)

    models: dict[str, ModelFacts] = {}
    for file in reversed(files):
        for name, facts in file.models.items():
            given = {key: value for key, value in facts if value is not None}
            models[name] = models.get(name, ModelFacts()).model_copy(update=given)
    roster = Roster(own.providers, models)
    return Settings(
        named=layered([(file.model, file.provider) for file in files], roster),
        mode=mode,
        allow=own.permissions.allow,
        ask=ask,
        deny=deny,
        effort=nearest("effort") if nearest("effort") in EFFORTS else None,
        auto_thinking=bool(nearest("auto_thinking")) or nearest("effort") == "auto",
        fast_model=nearest("fast_model"),
        searxng=own.searxng,
        roster=roster,
        warnings=warnings,
    )


def read_text(path: Path) -> str:
    """A file that a user wrote for Tadka, or "" if there is none."""
    try:
        if not path.exists():
            return ""
        if not path.is_file() or path.stat().st_size > MAX_FILE:
            raise ConfigError(f"{path} must be a plain file of at most 1 MB. Fix or remove it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise ConfigError(f"Can't read {path}: {error.strerror}. Fix or remove it.") from None


def parse_object(path: Path, text: str) -> dict[str, Any]:
    """The JSON object in a user's file."""
    try:
        data = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}. "
            "Fix the JSON there; it allows no comments and no trailing commas."
        ) from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{path} is nested too deeply, or has a huge number. Fix it.") from None
    if not isinstance(data, dict):
        raise ConfigError(f"{path}, line 1: the file must hold one JSON object, in braces.")
    return data


def _load(path: Path, warnings: list[str]) -> _File:
    text = read_text(path)

    def place(word: object) -> str:
        line = text.count("\n", 0, max(0, text.find(json.dumps(word, ensure_ascii=False)))) + 1
        return f"{path}, line {line}"

    try:
        file = _File.model_validate(parse_object(path, text))
    except ValidationError as error:
        problem = error.errors()[0]
        keys = [key for key in problem["loc"] if isinstance(key, str)]
        known = _keys(_PARTS.get("prices" if "prices" in keys[2:-1] else keys[0], _File))
        advice = {
            "extra_forbidden": f"there is no such key; use one of {known}",
            "model_type": f"this should be an object, with keys among {known}",
        }.get(problem["type"], problem["msg"].replace("Input", "this"))
        if problem["type"] == "missing":
            raise ConfigError(f"{place(keys[1])}: {'.'.join(keys)} is missing. Add it.") from None
        if cause := problem.get("ctx", {}).get("error"):
            raise ConfigError(f"{place(problem['input'])}: {cause}") from None
        raise ConfigError(f"{place(keys[-1])}: {'.'.join(keys)}: {advice}.") from None
    warnings += [
        f"{place(key)}: {key!r} has no effect. The keys are {_keys(_File)}."
        for key in file.model_extra or ()
        if key != "$schema"
    ]
    for name, provider in file.providers.items():
        if name not in WIRES and not (provider.base_url or provider.wire):
            raise ConfigError(f"{place(name)}: the provider {name} needs a `baseUrl`. Add it.")
        if name in WIRES and provider.wire:
            raise ConfigError(
                f"{place('wire')}: the provider {name} is built in, and has its own wire. "
                "Remove `wire`, or give this provider another name."
            )
    return file


def _keys(part: type[BaseModel]) -> str:
    return ", ".join(field.alias or name for name, field in part.model_fields.items())
