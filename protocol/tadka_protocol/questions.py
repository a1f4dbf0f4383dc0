"""Picks what to show of a question, so that it is the same wherever the question is asked.

Each function takes a `question` event as JSON, and uses only what the event stores. The two editor
plugins make the same choices, in `facts.lua` and `facts.ts`, and a test holds them to this file.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tadka_protocol.diffs import TITLE
from tadka_protocol.text import one_line

MAX_TITLE = 100
"""How much of a title every client shows."""
_DIFF_KINDS = {"+": "added", "-": "removed", "@": "faint"}


class Line(NamedTuple):
    """A line to print. Its kind is `title`, `plain`, `added`, `removed`, `faint` or `note`."""

    kind: str
    text: str


def command_of(question: Mapping[str, Any]) -> str:
    """Return the command that would run, or that wants a host. It is empty if there is none.

    A command in another folder is `cd FOLDER && COMMAND`. That is taken from the title, which has
    the real folder, while the argument `cwd` may name a link.
    """
    tool, title = question.get("tool"), str(question["title"])
    if not isinstance(command := question.get("args", {}).get("command"), str):
        return ""
    if tool == "bash" and title.startswith("bash cd ") and title.endswith(f" && {command}"):
        return title.removeprefix("bash ")
    return command if tool in ("bash", "network") else ""


def takes_reason(question: Mapping[str, Any], option: str) -> bool:
    """Return whether words that come with this option reach the model, as why it was denied."""
    return option == "deny" and ("callId" in question or "tool" in question)


def argument_lines(question: Mapping[str, Any]) -> list[str]:
    """Return a line for each argument that the title, the command or the diff does not show."""
    if question["kind"] != "permission" or question.get("diff"):
        return []
    args, title = dict(question.get("args", {})), question["title"]
    if command := command_of(question):
        if args.pop("command") != command:
            args.pop("cwd", None)
        if title == f"Connect to {args.get('host')}":
            args.pop("host", None)
    elif title == one_line(title, MAX_TITLE):
        in_title = [name for name, value in args.items() if value == title.partition(" ")[2]]
        if len(in_title) == 1:  # Of several, the title would not say which it shows.
            del args[in_title[0]]
    lines = (
        f"{name}: {json.dumps(value, ensure_ascii=False, separators=(',', ':'))}"
        for name, value in args.items()
    )
    return [*map(_unbroken, lines)]


def note_lines(question: Mapping[str, Any], cwd: str = "") -> list[str]:
    """Return the real paths, why the question is asked, and whether the sandbox holds the call.

    An obvious reason is left out. So is a path that the title names from `cwd`, the session's
    folder, or one in that folder if the diff has a heading with each file's real name.
    """
    in_title = cwd and f"{cwd}/{question['title'].partition(' ')[2]}"
    paths = [path for path in question.get("paths", ()) if path != in_title]
    if cwd and (question.get("diff") or "").startswith(TITLE):
        paths = [path for path in paths if not path.startswith(f"{cwd}/")]
    lines = [f"Path: {path}" for path in paths]
    if (reason := question.get("reason")) and reason != f"{question.get('tool')} needs approval":
        lines.append(f"Note: {reason}.")
    if question.get("sandboxed"):
        lines.append("It runs in the sandbox.")
    return [*map(_unbroken, lines)]


def command_lines(question: Mapping[str, Any]) -> list[str]:
    """Return the command as lines to show under the whole title, unless that has the command."""
    command = command_of(question)
    if not command or question["title"] == f"bash {command}":
        return []
    return ("$ " + command.replace("\n", "\n  ")).split("\n")


def detail_lines(question: Mapping[str, Any], cwd: str = "") -> list[str]:
    """Return all that there is to show under the whole title, as plain text."""
    bodies = filter(None, [question.get("diff"), question.get("text")])
    return [
        *command_lines(question),
        *argument_lines(question),
        *(line for body in bodies for line in body.rstrip("\n").split("\n")),
        *note_lines(question, cwd),
    ]


def shown_lines(question: Mapping[str, Any], cwd: str = "") -> Iterator[Line]:
    """Yield a question's lines for printing, with all that an approval would cover."""
    title = f"{question['agent']} asks: " if "agent" in question else ""
    title += question["title"]
    for line in question.get("text", "").splitlines():
        yield Line("plain", f"│ {line}")
    # With the bar, no line of a command can pass for the question itself.
    yield Line("title", f"? {title}".replace("\n", "\n│ "))
    if "\n" in title and question["kind"] == "permission":
        count = len(title.splitlines())
        yield Line("title", f"  That is {count} lines, from: {one_line(title, 60)}")
    for line in command_lines(question):
        yield Line("plain", f"│ {line}")
    for line in argument_lines(question):
        yield Line("plain", f"  {line}")
    if diff := question.get("diff"):
        for line in diff.replace("\r\n", "\n").rstrip("\n").split("\n"):
            yield Line(_DIFF_KINDS.get(line[:1], "plain"), f"  {line}")
    for line in note_lines(question, cwd):
        yield Line("faint" if line.startswith("Path: ") else "note", f"  {line}")


def _unbroken(line: str) -> str:
    """Spell out line breaks, so that a part of a name can't pass for a note."""
    return line.replace("\n", "\\n")
