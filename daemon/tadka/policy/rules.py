"""Rules such as `bash`, `bash(git status*)` and `edit(src/**)`, and the calls that they match."""

import glob
import posixpath
import re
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
            return all(_path_matches(path, self.scope, workspace) for path in action.paths)
        subject = action.subject or ""
        if action.spec.name == "bash" and not _PLAIN_COMMAND.fullmatch(subject):
            return self.scope == glob.escape(subject)
        return fnmatchcase(subject, self.scope)

    def forbids(self, action: Action, workspace: Workspace) -> bool:
        """Whether the rule covers any of what the call does."""
        if not self._names(action):
            return False
        if self.scope is None:
            return True
        if action.paths:
            return any(_path_matches(path, self.scope, workspace) for path in action.paths)
        parts = [action.subject or ""]
        if action.spec.name == "bash":
            parts += [" ".join(part.split()) for part in _SHELL_SYNTAX.split(parts[0])]
        return any(fnmatchcase(part, self.scope) for part in parts)

    def _names(self, action: Action) -> bool:
        name = action.spec.name
        return fnmatchcase(name, self.tool) or _COVERS.get(name) == self.tool


@lru_cache(maxsize=4096)
def parse_rule(text: str) -> Rule:
    if not (match := _RULE.fullmatch(text.strip())):
        raise ConfigError(
            f"The rule {text!r} is malformed. Write a tool's name, with or without a scope: "
            "bash, bash(git status*), edit(src/**)."
        )
    return Rule(text, match[1], match[2])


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
    if name == "bash" and action.subject:
        return f"bash({glob.escape(action.subject)})"
    return name


def _path_matches(path: Path, scope: str, workspace: Workspace) -> bool:
    """Match a resolved path. A scope is relative to the workspace, unless it starts with / or ~/.

    The scope's own links are not followed: a link made later must not widen a rule.
    """
    from wcmatch.glob import DOTGLOB, GLOBSTAR, escape, globmatch

    root = workspace.cwd
    if scope.startswith("~/"):
        root, scope = workspace.resolve("~"), scope[2:]
    pattern = posixpath.normpath(posixpath.join(escape(str(root)), scope))
    # With the slash, `src/**` also matches the folder `src`, which `find` and `search` name.
    return any(globmatch(f"{path}{end}", pattern, flags=GLOBSTAR | DOTGLOB) for end in ("", "/"))
