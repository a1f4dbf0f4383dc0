"""Words the inbox, for `tadka inbox` and `/inbox` alike. Questions are those of `inbox/list`."""

from collections.abc import Iterator, Mapping
from typing import Any

from tadka_protocol.questions import Line, shown_lines, takes_reason
from tadka_protocol.text import one_line

EMPTY = "No session waits for an answer."
IN_WORDS = "text"
"""What stands in place of an option, for an answer in the user's own words."""


def not_open(name: str) -> str:
    """Return the error for an id that no open question has."""
    return (
        f"No open question has the id {name[:64]!r}: it was answered or withdrawn, or the id is "
        "mistyped. `tadka inbox` lists the open ones."
    )


def entry_lines(question: Mapping[str, Any], command: str) -> Iterator[Line]:
    """Yield whose question it is, all of it, and the line that gives each answer.

    Args:
        command: What the user types to answer, such as `tadka answer`.
    """
    where = one_line(question.get("branch") or question["cwd"], 200)
    title = one_line(question["sessionTitle"], 60)
    yield Line("title", f"{question['id']}  {title} ({question['sessionId']}, {where})")
    yield from shown_lines(question, question["cwd"])
    ways = {}
    for option in question["options"]:
        reason = " [REASON]" if takes_reason(question, option["id"]) else ""
        ways[option["id"] + reason] = option["label"]
    if question["kind"] == "ask":
        ways[f"{IN_WORDS} WORDS"] = "Answer in your own words"
    width = max(map(len, ways), default=0)
    for way, label in ways.items():
        yield Line("plain", f"  {command} {question['id']} {way:{width}}  # {one_line(label, 200)}")
