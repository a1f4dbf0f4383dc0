"""Points a small model to the words, hits and lines that a request is most likely about.

Left alone, it searches for a phrase of its own, and changes the first line that looks a little
right, be it in a test or a README.
"""

import re
from collections import Counter

_WORD = re.compile(r"\d+(?:\.\d+)+|\w{2,}")
_COMMON = "a an and be but by for from in is it not of on should that the this to with"
_QUOTED = re.compile(r"(?<!\w)(['\"`])(.{2,80}?)\1(?!\w)")
_LIKE_CODE = re.compile(r"\b(?:(?=\w+?(?:_\w|[A-Z]))\w+|[A-Za-z]\w+(?=\(|\.[A-Z]))")
_DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|type|const|let) (\w+)|^\s*(\w+)\s*=[^=]")
_HIT = re.compile(r"(.+?):\d+:(.*)")
_NOT_SOURCE = re.compile(r"(^|[/_.])(tests?|docs?|spec)[/_.]|\.(md|rst|txt)$")
_MOST_NAMES = 8
_BEST_HITS = 4
_SHORT_FILE_LINES = 15
_LONGEST_BLOCK = 32


def search_words(request: str) -> list[str]:
    """Return patterns for a first search: the request's names of code, and its quotations."""
    quoted = [match[2] for match in _QUOTED.finditer(request)]
    names = "|".join([*dict.fromkeys(_LIKE_CODE.findall(request))][:_MOST_NAMES])
    return [*dict.fromkeys(filter(None, [names, *quoted]))]


def plain_words(request: str) -> list[str]:
    common = _COMMON.split()
    return [*dict.fromkeys(word for word in _WORD.findall(request) if word.lower() not in common)]


def best_hits(request: str, result: str) -> str:
    """Return a search's result with its best hits first, and with the rest only counted."""
    hits = [hit for line in result.split("\n") if (hit := _HIT.fullmatch(line))]
    if len(hits) < 2:
        return result
    scores = _scores(request, [hit[2] for hit in hits])
    rank = [
        (not _NOT_SOURCE.search(hit[1]), score) for hit, score in zip(hits, scores, strict=True)
    ]
    order = sorted(range(len(hits)), key=rank.__getitem__, reverse=True)
    lines = [hits[index][0] for index in order[:_BEST_HITS]]
    if others := dict.fromkeys(hits[index][1] for index in order[_BEST_HITS:]):
        lines.append(f"[More matches are in: {', '.join(others)}]")
    return "\n".join(lines)


def best_passage(request: str, text: str) -> str:
    """Return the line of a long text that best fits the request, with the block that it opens."""
    lines = text.split("\n")
    scores = _scores(request, lines)
    if len(lines) <= _SHORT_FILE_LINES or not any(scores):
        return ""
    start = scores.index(max(scores))
    margin = len(lines[start]) - len(lines[start].lstrip())
    end = start + 1
    while end < len(lines) and not lines[end][: margin + 1].strip():
        end += 1
    # Of a long block, only the first line would be sure to matter.
    return "\n".join(lines[start:end]).rstrip() if end - start <= _LONGEST_BLOCK else lines[start]


def _scores(request: str, lines: list[str]) -> list[float]:
    """Score each line by the request's words in it. Rare words count most, and definitions more."""
    wanted = _stems(" ".join(plain_words(request)))
    names = _stems(" ".join(_LIKE_CODE.findall(request)))
    shared = [_stems(line) & wanted for line in lines]
    counts = Counter(word for words in shared for word in words)
    scores = []
    for line, words in zip(lines, shared, strict=True):
        defined = _stems(match[1] or match[2]) if (match := _DEFINITION.search(line)) else set()
        bonus = len(defined & wanted) / 2 + 2 * len(defined & names)
        scores.append(bonus + sum(1 / counts[word] for word in sorted(words)))
    return scores


def _stems(text: str) -> set[str]:
    return {word.strip("_").removesuffix("s") for word in _WORD.findall(text.lower())}
