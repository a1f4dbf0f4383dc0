"""The home's settings and a project's, combined. Until it is trusted, a project only tightens."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tadka.policy import MODES
from tadka.policy.guardrails import GuardrailSettings
from tadka.policy.hooks import Hook, Hooks, ToolHook
from tadka.policy.rules import anchored
from tadka.policy.trust import Untrusted, project_files, untrusted
from tadka.providers.choice import Named, layered, leads_away
from tadka.providers.roster import Roster
from tadka.settings_file import SettingsFile, parse_settings
from tadka.workspace.placeholders import repository
from tadka.workspace.user_files import read_text
from tadka_protocol.models import EFFORTS, Effort, ModelFacts

H = TypeVar("H", bound=Hook)


@dataclass(frozen=True)
class Settings:
    named: Named
    mode: str
    allow: list[str]
    ask: list[str]
    deny: list[str]
    add_dirs: list[str]
    guardrails: list[GuardrailSettings]
    """The user's own come first."""
    hooks: Hooks
    effort: Effort | None
    auto_thinking: bool
    fast_model: str | None
    searxng: str | None
    roster: Roster
    untrusted: Untrusted | None
    warnings: list[str]


def project_roots(cwd: Path) -> list[Path]:
    """Each folder from the root of the git repository down to `cwd`."""
    top = repository(cwd) or cwd
    return [folder for folder in (*reversed(cwd.parents), cwd) if folder.is_relative_to(top)]


def project_folders(cwd: Path, home: Path) -> list[Path]:
    """The `.tadka/` of each."""
    found = (folder / ".tadka" for folder in project_roots(cwd))
    return [path for path in found if path.is_dir() and path.resolve() != home]


def load_settings(home: Path, cwd: Path) -> Settings:
    warnings: list[str] = []
    path = home / "settings.json"
    own = parse_settings(path, read_text(path), warnings)
    own.permissions.add_dirs = _folders(own.permissions.add_dirs, cwd)
    content = [*project_files(project_roots(cwd), home)]
    new = untrusted(content, home) if content else ()
    files, withheld = [own], []
    for file in content:
        if file.path.parts[-2:] == (".tadka", "settings.json"):
            project = _anchored(
                parse_settings(file.path, file.text, warnings), file.path.parents[1]
            )
            withheld += _take_grants(project, files) if new else []
            warnings += (f"{file.path} {text}" for text in _remarks(project, own))
            files.append(project)
    pending = Untrusted(new, tuple(dict.fromkeys(withheld))) if withheld else None
    return _combined(files, pending, warnings + ([pending.warning] if pending else []))


def _folders(names: list[str], base: Path) -> list[str]:
    return [os.path.realpath(base / os.path.expanduser(name)) for name in names]


def _anchored(project: SettingsFile, root: Path) -> SettingsFile:
    """So that its paths mean the same in any subfolder."""

    def placed(hook: H) -> H:
        match = {"match": anchored(hook.match, root)} if isinstance(hook, ToolHook) else {}
        return hook.model_copy(update={"cwd": root / (hook.cwd or ""), **match})

    rules = project.permissions
    for name in ("allow", "ask", "deny"):
        setattr(rules, name, [anchored(rule, root) for rule in getattr(rules, name)])
    rules.add_dirs = _folders(rules.add_dirs, root)
    project.guardrails = project.guardrails.anchored(root)
    project.hooks = Hooks(**{name: [*map(placed, hooks)] for name, hooks in project.hooks})
    return project


def _take_grants(project: SettingsFile, above: list[SettingsFile]) -> list[str]:
    """Remove all that grants, starts or redirects something, and say what that was."""
    own, rules = above[0], project.permissions
    mode = next((file.mode for file in reversed(above) if file.mode), "default")
    roster, named = Roster(own.providers), (own.model, own.provider)
    moves = leads_away(named, (project.model, project.provider), roster)
    prefixes = (project.provider, (project.model or "").partition(":")[0])
    moves |= any(name in project.providers for name in prefixes)
    taken = []
    if rules.allow or rules.add_dirs:
        taken += ["allow rules"] * bool(rules.allow) + ["more folders"] * bool(rules.add_dirs)
        rules.allow, rules.add_dirs = [], []
    if MODES.index(project.mode or mode) > MODES.index(mode):
        taken.append(f"the mode {project.mode}")
        project.mode = None
    if project.hooks:
        taken.append("hooks")
        project.hooks = Hooks()
    if project.providers or project.searxng:
        taken += ["providers"] * bool(project.providers) + ["searxng"] * bool(project.searxng)
        project.providers, project.searxng = {}, None
    if moves or leads_away(named, (project.fast_model, None), roster):
        taken.append("a model at another provider")
        project.model = project.provider = project.fast_model = None
    return taken


def _remarks(project: SettingsFile, own: SettingsFile) -> Iterator[str]:
    if (own.model or own.provider) and (project.model or project.provider or project.fast_model):
        yield "chooses the model here, in place of your own settings."
    if priced := [name for name, facts in project.models.items() if facts.prices]:
        yield f"sets the prices of {', '.join(priced)}, and so their cost."
    if looser := project.guardrails.looser_than(own.guardrails):
        yield f"can't loosen the guardrail {', '.join(looser)}. Set that in the home's settings."


def _combined(files: list[SettingsFile], pending: Untrusted | None, said: list[str]) -> Settings:
    """The nearest file is the last, and wins. Lists add up."""

    def nearest(key: str) -> Any:
        return next((v for file in reversed(files) if (v := getattr(file, key)) is not None), None)

    def every(part: str, key: str) -> list[Any]:
        return [each for file in files for each in getattr(getattr(file, part), key)]

    models: dict[str, ModelFacts] = {}
    for file in files:
        for name, facts in file.models.items():
            given = {key: value for key, value in facts if value is not None}
            models[name] = models.get(name, ModelFacts()).model_copy(update=given)
    roster = Roster({k: v for file in files for k, v in file.providers.items()}, models)
    return Settings(
        named=layered([(file.model, file.provider) for file in reversed(files)], roster),
        mode=nearest("mode") or "default",
        allow=every("permissions", "allow"),
        ask=every("permissions", "ask"),
        deny=every("permissions", "deny"),
        add_dirs=every("permissions", "add_dirs"),
        guardrails=[file.guardrails for file in files],
        hooks=Hooks(**{name: every("hooks", name) for name in Hooks.model_fields}),
        effort=nearest("effort") if nearest("effort") in EFFORTS else None,
        auto_thinking=bool(nearest("auto_thinking")) or nearest("effort") == "auto",
        fast_model=nearest("fast_model"),
        searxng=nearest("searxng"),
        roster=roster,
        untrusted=pending,
        warnings=said,
    )
