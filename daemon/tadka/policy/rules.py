"""Rules such as `bash`, `bash(git status*)` and `edit(src/**)`, and the calls that they match."""

import glob
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from tadka.kernel.errors import ConfigError
from tadka.kernel.sandbox import Paths
from tadka.policy import command_rules
from tadka.policy.call import Call
from tadka.policy.command_rules import Fit
from tadka.policy.place import Place, escape

UNSANDBOXED = "unsandboxed"
"""In rules, the name of a `bash` call that leaves the sandbox."""

_RULE = re.compile(r"([\w*-]+)(?:\((.*\S.*)\))?", re.ASCII | re.DOTALL)
_COVERS = {"write": "edit", "find": "read", "search": "read"}
_COMMANDS = ("bash", UNSANDBOXED)


@dataclass(frozen=True)
class Rule:
    text: str
    tool: str
    scope: str | None

    def names(self, name: str) -> bool:
        return fnmatchcase(name, self.tool) or _COVERS.get(name) == self.tool

    def spells_out(self, call: Call) -> bool:
        """Whether the scope is the call's very subject, and no pattern."""
        return self.names(call.name) and self.scope == glob.escape(call.subject)

    def catches(self, call: Call, place: Place) -> Fit:
        """As a deny or ask rule: whether it covers any of what the call does."""
        names = [call.name, *[UNSANDBOXED] * call.unsandboxed, *["write"] * (call.name == "edit")]
        if not any(map(self.names, names)):
            return "no"
        if self.scope is None:
            return "yes"
        if call.paths:
            paths = self.paths(place)
            found = any(path in paths for path in (*call.reads, *call.writes))
        elif call.name == "bash":
            return command_rules.catches(self.scope, call.subject)
        else:
            found = any(fnmatchcase(text, self.scope) for text in (call.subject, *call.texts))
        return "yes" if found else "no"

    def keeps_from(self, call: Call, place: Place) -> bool:
        """Whether a rule on files covers one that a call of any other tool names."""
        touched = {"read": call.reads, "edit": call.writes, "write": call.writes}.get(self.tool, ())
        return self.scope is not None and any(path in self.paths(place) for path in touched)

    def paths(self, place: Place) -> Paths:
        """Those in the scope, and under a folder that is."""
        return Paths(place.under([self.scope or "/"]))


def allowing(rules: Sequence[Rule], name: str, call: Call, place: Place) -> list[Rule]:
    """The rules for that name, if between them they cover all that the call does."""
    rules = [rule for rule in rules if rule.names(name)]
    if whole := [rule for rule in rules if rule.scope is None]:
        return whole[:1]
    scopes = [rule.scope or "" for rule in rules]
    if call.paths:
        paths = Paths(tuple(place.glob(scope + "**" * scope.endswith("/")) for scope in scopes))
        covered = all(path in paths for path in call.paths)
    elif name in _COMMANDS:
        covered = command_rules.allows(scopes, call.subject)
    else:
        covered = any(fnmatchcase(call.subject, scope) for scope in scopes)
    return rules if covered else []


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    if not (match := _RULE.fullmatch(text.strip())):
        raise ConfigError(
            f"The rule {text!r} is malformed. Write a tool's name, with or without a scope: "
            "bash, bash(git status*), edit(src/**)."
        )
    # Other agents' settings spell these `Bash(git status:*)` and `WebFetch(domain:example.com)`.
    tool, scope = match[1].lower(), match[2]
    tool = {"webfetch": "web_fetch", "websearch": "web_search"}.get(tool, tool)
    if scope and tool == "web_fetch":
        scope = scope.lower().removeprefix("domain:").removesuffix(".")
    return Rule(text, tool, re.sub(r":\*$", "*", scope) if scope and tool in _COMMANDS else scope)


def idle_rules(rules: Iterable[str], tools: Collection[str]) -> list[str]:
    """A warning for each rule that names no tool, and so protects nothing."""
    names = {*map(str.lower, tools), *_COVERS, *_COVERS.values(), UNSANDBOXED}
    return [
        f"The rule {rule.text} has no effect: it names none of the tools ({', '.join(tools)})."
        for rule in map(parse_rule, rules)
        if not any(fnmatchcase(name, rule.tool) for name in names)
    ]


def anchored(text: str, root: Path) -> str:
    """The rule with a relative path made absolute, so that it means the same in any subfolder."""
    rule = parse_rule(text)
    is_path = _COVERS.get(rule.tool, rule.tool) in _COVERS.values()
    if not is_path or rule.scope is None or rule.scope.startswith("~/"):
        return text
    return f"{rule.tool}({posixpath.join(escape(root), rule.scope)})"


def narrowest_rule(name: str, call: Call, place: Place) -> str | None:
    """A rule that allows this call and as little else as can be written."""
    if len(call.paths) == 1:
        path = call.paths[0]
        if path.is_relative_to(place.cwd) and path != place.cwd:
            path = path.relative_to(place.cwd)
        return f"{_COVERS.get(name, name)}({'./' * str(path).startswith('~')}{escape(path)})"
    if name in (*_COMMANDS, "web_fetch"):
        return f"{name}({glob.escape(call.subject)})" if call.subject.strip() else None
    return name
