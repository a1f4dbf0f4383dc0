"""Chooses the rules that a question offers to keep, so that the next such call passes too.

Only a program that is listed here gets a rule for any arguments. Any other may be an interpreter,
or may destroy something, and gets a rule for exactly what was asked.
"""

import glob
import re
from collections.abc import Collection, Sequence

from tadka.kernel.errors import ConfigError
from tadka.policy.call import Call
from tadka.policy.command_rules import parts_without_a_rule
from tadka.policy.folders import Folders, escape
from tadka.policy.rules import EDITING_TOOLS, Rule, allowing_rules, parse_rule, rules_for_tool
from tadka.policy.shell import Part, parse

MAX_OFFERED = 6

_CHECKERS = (
    "pytest|unittest|tox|nox|mypy|pyright|pylint|flake8|black|isort|ruff (check|format)|shellcheck"
    "|jest|vitest|mocha|tsc|eslint|prettier|rspec|rubocop|phpunit|ctest"
)
_LAUNCHER = (
    r"(timeout \d+[sm]? )?((uv|poetry|pipenv|pdm|hatch) run |(pnpm|bundle) exec |npx )?"
    r"([\w./-]*/)?(python[\d.]* (-[BIu] )*-m )?"
)
_TASKS = (
    r"git (-C [\w./-]+ |--no-pager )?(add|commit|status|diff|log|show)",
    r"cargo (test|build|check|clippy|fmt|nextest run)",
    r"go (test|build|vet|fmt)",
    r"(npm|pnpm|yarn|bun|deno|dotnet|swift|mix) test",
    r"(pnpm|yarn|dotnet|swift) (build|lint)",
    r"(make|just|mvn|gradle|\./mvnw|\./gradlew)( -[sq]| -j\d*)* \w[\w:-]*",
)
_TAKES_ANY_ARGUMENTS = re.compile(rf"({_LAUNCHER}({_CHECKERS})|{'|'.join(_TASKS)})(?= |$)")
_RUNS_A_SCRIPT = re.compile(r"(npm|pnpm|yarn|bun) run \w[\w:-]*\w(?= |$)")


def offered_rules(
    call: Call, allow: Sequence[Rule], folders: Folders, free: Collection[Part]
) -> tuple[str, ...]:
    """Return the rules to offer for a call, or none if the narrowest rule is the one to offer."""
    if call.name != "bash":
        offered = _for_edits(call, folders)
    else:
        allowed = [rule.scope for rule in rules_for_tool(allow, "bash", call) if rule.scope]
        offered = _for_command(call.subject, allowed, folders, free)
        # With no sandbox, even a command that only looks needs a rule.
        offered = offered or _for_command(call.subject, allowed, folders, ())
    try:
        with_them = [*allow, *map(parse_rule, offered)]
    except ConfigError:  # The command holds text that no rule can.
        return ()
    return offered if allowing_rules(with_them, call.name, call, folders, free) else ()


def _for_edits(call: Call, folders: Folders) -> tuple[str, ...]:
    """Offer edits in the whole folder of the workspace that holds the call's files."""
    for root in folders.roots if call.name in EDITING_TOOLS else ():
        holds_them = all(path.is_relative_to(root) for path in call.paths)
        if holds_them and not folders.user_home.is_relative_to(root):
            return (f"edit({'.' if root == folders.cwd else escape(root)}/**)",)
    return ()


def _for_command(
    command: str, allowed: Sequence[str], folders: Folders, free: Collection[Part]
) -> tuple[str, ...]:
    """Offer a rule for each part that is not `free`, and that no `allowed` pattern covers.

    Offer none if only a rule for the whole command would do.
    """
    script = parse(command)
    if not script.understood:
        return ()
    changes_folder = any(
        part.words[0].text in ("cd", "pushd", "popd") and part not in free for part in script.parts
    )
    patterns = []
    for part in parts_without_a_rule(allowed, script, folders.cwd, free):
        if (pattern := _wide_pattern(part)) is None:
            # By itself, the part would also be allowed with other input, or in another folder.
            is_unknown = any(word.kind == "unknown" for word in part.words)
            if part.is_piped or is_unknown or (changes_folder and part.words[0].text != "cd"):
                return ()
            pattern = glob.escape(part.source)
        patterns.append(glob.escape(part.assignments) + pattern)
    rules = tuple(f"bash({pattern})" for pattern in dict.fromkeys(patterns))
    return rules if len(rules) <= MAX_OFFERED else ()


def _wide_pattern(part: Part) -> str | None:
    if start := _RUNS_A_SCRIPT.match(part.source):
        return f"{start[0]}*"
    start = _TAKES_ANY_ARGUMENTS.match(part.source)
    return f"{start[0]} *" if start else None
