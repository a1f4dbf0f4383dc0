"""Whether the pattern of a `bash(…)` rule fits a command.

An allow pattern must fit a part's text from end to end. A deny or ask pattern is read as words,
so that options, quotes and programs such as `sudo` don't lead round it.
"""

import glob
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Literal

from tadka.policy.shell import RUNS_TEXT, Part, Word, parse

Fit = Literal["no", "maybe", "yes"]

_RUNS_ITS_ARGUMENTS = re.compile(
    "sudo|doas|env|time|exec|command|builtin|nohup|nice|ionice|setsid|stdbuf|timeout|xargs|watch"
    r"|find|flock|busybox|coproc|if|then|elif|else|do|while|until|!|\{|\w+=.*"
)
_CLUSTER = re.compile(r"-[A-Za-z]+")
_MOST_LEAD_IN, _MOST_NESTING = 32, 3


def allows(patterns: Sequence[str], command: str, cwd: Path) -> bool:
    """Whether the patterns, between them, cover all that the command runs."""
    if "*" in patterns or glob.escape(command) in patterns:
        return True
    script, staying = parse(command), (Word("cd"), Word(str(cwd)))
    parts = [part for part in script.parts if part.words != staying or part.assignments]
    covered = (any(_allows_part(pattern, part) for pattern in patterns) for part in parts)
    return script.understood and bool(parts) and all(covered)


def _allows_part(pattern: str, part: Part) -> bool:
    # A variable such as LD_PRELOAD changes what runs, so no wildcard stands for one.
    if not pattern.startswith(spelt := glob.escape(part.assignments)):
        return False
    pattern, name = pattern.removeprefix(spelt), part.words[0].text
    first = pattern.partition(" ")[0]
    if name.count("/") != first.count("/") and first != "*":
        return False  # `ls*` is not meant for `ls/../../bin/rm`.
    texts = [part.source]
    if all(word.kind == "literal" for word in part.words):
        texts.append(shlex.join(word.text for word in part.words))
    wanted = [pattern, *([pattern[:-2]] if pattern.endswith(" *") else ())]
    return any(fnmatchcase(text, each) for text in texts for each in wanted)


@lru_cache(maxsize=256)
def catches(pattern: str, command: str, nesting: int = 0) -> Fit:
    """Whether the command runs something that the pattern names."""
    if fnmatchcase(command, pattern):
        return "yes"
    script = parse(command)
    fits = {_catches_part(pattern, part, nesting) for part in script.parts}
    if "yes" not in fits and any(_catches_part(pattern, p, None) != "no" for p in script.guesses):
        return "maybe"
    return _best(fits)


def _best(fits: Iterable[Fit]) -> Fit:
    return max(fits, key=("no", "maybe", "yes").index, default="no")


def _catches_part(pattern: str, part: Part, nesting: int | None) -> Fit:
    fits: list[Fit] = []
    for words in _commands(part.words):
        texts = [word.text for word in words]
        if fnmatchcase(" ".join(texts), pattern):
            return "yes"
        fits.append(_fit(pattern.split(), words))
        if texts[0].rpartition("/")[2] in RUNS_TEXT and nesting is not None:
            for text in {*texts[1:], " ".join(texts[1:])}:
                deeper = nesting < _MOST_NESTING
                fits.append(catches(pattern, text, nesting + 1) if deeper else "maybe")
    return _best(fits)


def _commands(words: tuple[Word, ...]) -> Iterator[tuple[Word, ...]]:
    """The command itself, and each that it may be told to run."""
    if words:
        yield words
        if _RUNS_ITS_ARGUMENTS.fullmatch(words[0].text.rpartition("/")[2]):
            starts = range(1, min(len(words), _MOST_LEAD_IN))
            yield from (words[at:] for at in starts if words[at].kind == "literal")


def _fit(wanted: list[str], words: tuple[Word, ...]) -> Fit:
    """Options may stand anywhere. Other words come in order, past options and their values."""
    name, *arguments = words
    if not wanted or wanted[0].startswith("*"):
        return "no"
    if "/" not in wanted[0]:
        last = name.text.rpartition("/")[2].removesuffix('"')
        name = Word(last, "literal" if re.fullmatch(r"[\w.-]+", last) else name.kind)
    if not all(_has_option(each, arguments) for each in wanted[1:] if each.startswith("-")):
        return "no"
    sure, at = _is(wanted[0], name), 0
    anywhere = False
    for each in (each for each in wanted[1:] if not each.startswith("-")):
        if each == "*":
            anywhere = True
            continue
        places = range(at, len(arguments)) if anywhere else _places(arguments, at)
        fits = {place: _is(each, arguments[place]) for place in places}
        if (best := _best(fits.values())) == "no":
            return "no"
        at = next(place for place, fit in fits.items() if fit == best) + 1
        sure, anywhere = min(sure, best, key=("no", "maybe", "yes").index), True
    return sure


def _places(arguments: list[Word], start: int) -> Iterator[int]:
    """Where a subcommand may be: a word after an option may be only that option's value."""
    after_option = False
    for at in range(start, len(arguments)):
        is_option = arguments[at].text.startswith("-")
        if not is_option:
            yield at
            if not after_option:
                return
        after_option = is_option and not re.match(r"--no-|.*=", arguments[at].text)


def _is(wanted: str, word: Word) -> Fit:
    if fnmatchcase(word.text, wanted):
        return "yes"
    expands = word.kind == "glob" and fnmatchcase(wanted.rstrip("*"), word.text)
    return "maybe" if expands or word.kind == "unknown" else "no"


def _has_option(wanted: str, arguments: list[Word]) -> bool:
    texts = [word.text for word in arguments]
    letters = {letter for text in texts if _CLUSTER.fullmatch(text) for letter in text}
    letters |= {"r"} if "R" in letters or "--recursive" in texts else set()
    letters |= {"f"} if "--force" in texts else set()
    if wanted.rstrip("*") == "--force" and "f" in letters:
        return True
    if _CLUSTER.fullmatch(cluster := wanted.rstrip("*")) and len(cluster) <= 4:
        return letters.issuperset(cluster[1:])  # `-rf` is also `-fr` and `-r -f`.
    return any(fnmatchcase(text, wanted) for text in texts)
