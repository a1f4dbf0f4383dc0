"""Rules such as `bash`, `bash(git status*)` and `edit(src/**)`, and the calls that they match."""

import glob
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from tadka.kernel.errors import ConfigError
from tadka.kernel.tool import Action
from tadka.kernel.workspace import Workspace

_RULE = re.compile(r"([\w*-]+)(?:\((.+)\))?", re.ASCII | re.DOTALL)
_COVERS = {"write": "edit", "find": "read", "search": "read"}
# Words and quotes only: nothing that chains, redirects, substitutes, escapes or starts a line.
_PLAIN_COMMAND = re.compile(r"""[\w \t.,:/@%+=~^*?'"-]+""")
_SHELL_SYNTAX = re.compile(r"[;&|()`\n{}]")
# What may stand before a command's name: keywords, assignments, programs that run it, its folder.
_LEAD_IN = re.compile(
    r"(?:(?:if|then|elif|else|do|while|until|!|time|exec|command|env|sudo|nohup|nice|xargs|timeout"
    r"|\w+=\S*|-\S+|\d+\w?) )*+(?:\S*/|\\)?"
)


@dataclass(frozen=True)
class Rule:
    text: str
    tool: str
    scope: str | None

    def allows(self, action: Action, workspace: Workspace) -> bool:
        """Whether the rule covers all that the call does."""
        if not self._names(action):
            return False
        if self.scope is None:
            return True
        if action.paths:
            scope = self.scope + "**" * self.scope.endswith("/")
            return all(map(_matcher([scope], workspace), action.paths))
        subject = action.subject or ""
        if action.spec.name == "bash" and not _PLAIN_COMMAND.fullmatch(subject):
            return self.scope == glob.escape(subject)
        return fnmatchcase(subject, self.scope)

    def spells_out(self, action: Action) -> bool:
        """Whether the scope is the call's very subject, and no pattern."""
        return self._names(action) and self.scope == glob.escape(action.subject or "")

    def forbids(self, action: Action, workspace: Workspace) -> bool:
        """Whether the rule covers any of what the call does."""
        if not self._names(action) and (self.tool, action.spec.name) != ("write", "edit"):
            return False
        if self.scope is None:
            return True
        if action.paths:
            # As written too: the name that the user forbade may be a link.
            written = (posixpath.normpath(workspace.cwd / path) for path in action.mentions)
            return any(map(self.hides(workspace), [*action.paths, *map(Path, written)]))
        texts = [action.subject or "", *action.mentions]
        if action.spec.name == "bash":
            for part in _SHELL_SYNTAX.split(texts[0]):
                texts += [words := " ".join(part.split()), _LEAD_IN.sub("", words, 1)]
        return any(fnmatchcase(text, self.scope) for text in texts)

    def hides(self, workspace: Workspace) -> Callable[[Path], bool]:
        """Tells whether a path is in the scope, or under a folder that is."""
        scope = (self.scope or "").rstrip("/") or "/"
        return _matcher([scope, f"{scope}/**"], workspace)

    def _names(self, action: Action) -> bool:
        name = action.spec.name.lower()
        return fnmatchcase(name, self.tool) or _COVERS.get(name) == self.tool


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    if not (match := _RULE.fullmatch(text.strip())):
        raise ConfigError(
            f"The rule {text!r} is malformed. Write a tool's name, with or without a scope: "
            "bash, bash(git status*), edit(src/**)."
        )
    # Other agents' settings spell these `Bash(git status:*)`.
    tool, scope = match[1].lower(), match[2]
    if scope and tool == "web_fetch":
        scope = scope.lower().removeprefix("domain:").removesuffix(".")
    return Rule(text, tool, re.sub(r":\*$", "*", scope) if scope and tool == "bash" else scope)


def idle_rules(rules: Iterable[str], tools: Collection[str]) -> list[str]:
    """A warning for each rule that names no tool, and so protects nothing."""
    names = {*map(str.lower, tools), *_COVERS, *_COVERS.values()}
    return [
        f"The rule {rule.text} has no effect: it names none of the tools ({', '.join(tools)})."
        for rule in map(parse_rule, rules)
        if not any(fnmatchcase(name, rule.tool) for name in names)
    ]


def anchored(text: str, root: Path) -> str:
    """The rule with a relative path made absolute, so that it means the same in any subfolder."""
    from wcmatch.glob import escape

    rule = parse_rule(text)
    is_path = _COVERS.get(rule.tool, rule.tool) in _COVERS.values()
    if not is_path or rule.scope is None or rule.scope.startswith("~/"):
        return text
    return f"{rule.tool}({posixpath.join(escape(str(root)), rule.scope)})"


def narrowest_rule(action: Action, workspace: Workspace) -> str:
    """A rule that allows this call and as little else as can be written."""
    name = action.spec.name
    if len(action.paths) == 1:
        from wcmatch.glob import escape

        path = action.paths[0]
        if path.is_relative_to(workspace.cwd) and path != workspace.cwd:
            path = path.relative_to(workspace.cwd)
        return f"{_COVERS.get(name, name)}({escape(str(path))})"
    if name in ("bash", "web_fetch") and action.subject:
        return f"{name}({glob.escape(action.subject)})"
    return name


def _matcher(scopes: list[str], workspace: Workspace) -> Callable[[Path], bool]:
    """Matches paths. A scope is relative to the workspace, unless it starts with / or ~/.

    The scope's own links are not followed: a link made later must not widen a rule.
    """
    from wcmatch import glob

    def absolute(scope: str) -> str:
        root = workspace.resolve("~") if scope.startswith("~/") else workspace.cwd
        return posixpath.normpath(posixpath.join(glob.escape(str(root)), scope.removeprefix("~/")))

    compiled = glob.compile([*map(absolute, scopes)], flags=glob.GLOBSTAR | glob.DOTGLOB)
    # With the slash, `src/**` also matches the folder `src`, which `find` and `search` name.
    return lambda path: compiled.match(str(path)) or compiled.match(f"{path}/")
