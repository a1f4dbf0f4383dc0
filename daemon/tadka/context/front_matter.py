"""Markdown files that begin with `key: value` lines between two `---`."""

import re
from pathlib import Path

from tadka.workspace.user_files import read_text

_BLOCK = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?:[ \t-].*|(?=\n)))*)", re.MULTILINE)


def read(path: Path) -> tuple[dict[str, str], str]:
    return split(read_text(path))


def split(text: str) -> tuple[dict[str, str], str]:
    """The fields and the body.

    They are not read as YAML: files written for other agents hold values such as `[from] [to]`
    and `Use when: x`, which YAML refuses.
    """
    if not (front := _BLOCK.match(text := text.strip())):
        return {}, text
    return {key: _value(raw) for key, raw in _FIELD.findall(front[1])}, text[front.end() :].strip()


def _value(raw: str) -> str:
    value = " ".join(re.sub(r"^[ \t]*[>|][+-]?[ \t]*\n", "", raw).split())
    if quoted := re.fullmatch(r"""(["'])(.*)\1(?: #.*)?""", value):
        return quoted[2].replace("''" if quoted[1] == "'" else '\\"', quoted[1])
    return re.sub(r"^(\S+) # .*", r"\1", value)  # In a sentence, it is more likely no comment.


def filled(body: str, arguments: str) -> str:
    """With `$ARGUMENTS` replaced, and `$ARGUMENTS[N]` by that word, counted from 0."""
    words = dict(enumerate(arguments.split()))
    return re.sub(
        r"\$ARGUMENTS(?:\[(\d{1,4})\])?",
        lambda found: words.get(int(found[1]), "") if found[1] else arguments,
        body,
    )


def listed(value: str) -> list[str]:
    """From `a, b`, `[a, b]` or a line for each."""
    return [word for word in re.findall(r"[^\s,\[\]\"']+", value) if word != "-"]
