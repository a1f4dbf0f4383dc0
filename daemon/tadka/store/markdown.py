"""Renders a session as a Markdown document, for people to read."""

import re
from collections.abc import Iterator

from tadka_protocol import events as e
from tadka_protocol.messages import Text

_HEADINGS = {"user": "User", "notice": "Notice", "assistant": "Assistant"}


def render(events: list[e.Event], config: e.Config) -> str:
    head = [
        f"# {_escaped(config.title or 'Untitled')}",
        _escaped(
            f"Session {events[0].session_id}, in {config.cwd}, with {config.model or 'no model'}."
        ),
    ]
    return "\n\n".join([*head, *_parts(events)]) + "\n"


def _parts(events: list[e.Event]) -> Iterator[str]:
    speaker = None
    titles: dict[str | None, str] = {}
    for event in events:
        match event:
            case e.MessageAdded(message=message):
                if message.role != speaker or speaker == "user":
                    speaker = message.role
                    yield f"## {_HEADINGS.get(speaker, speaker)}"
                if text := message.typed.strip():
                    yield _close_fence(text)
                sources = (b.source for b in message.content if isinstance(b, Text) and b.source)
                yield from (f"**Attached:** {_escaped(source)}" for source in sources)
            case e.ToolStarted():
                titles[event.call_id] = event.title
            case e.Question():
                titles[event.call_id] = event.title
                yield f"**Question:** {_escaped(event.title)}"
            case e.Answered():
                answer = "withdrawn" if event.withdrawn else event.option
                yield f"**Answer:** {_escaped(': '.join(filter(None, [answer, event.text])))}"
            case e.ToolFinished():
                title = _escaped(event.title or titles.get(event.call_id, event.tool))
                yield f"**{'Failed' if event.is_error else 'Tool'}:** {title}"
                yield _fenced(event.diff, "diff") if event.diff else _fenced(event.text)
            case e.Checked() | e.Reviewed():
                yield f"**{_escaped(event.summary)}**"
            case e.Rewound():
                chosen = {"files": event.files, "conversation": event.conversation}
                parts = [name for name, was_rewound in chosen.items() if was_rewound]
                yield f"**Rewound to event {event.at}: the {' and the '.join(parts)}.**"
            case e.RunFinished() if event.status != "completed":
                reason = f" {_escaped(event.error.message)}" if event.error else ""
                yield f"**The run ended: {event.status}.**{reason}"


def _escaped(text: str) -> str:
    """Return the text as one line, in which nothing is read as Markdown."""
    return re.sub(r"([\\`*\[\]<&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _close_fence(text: str) -> str:
    """Close a code block that a message leaves open, which would swallow the rest of the page."""
    fence = ""
    for mark, rest in re.findall(r"^ {0,3}(`{3,}|~{3,})(.*)$", text, re.MULTILINE):
        if not fence:
            fence = "" if mark[0] == "`" and "`" in rest else mark
        elif mark.startswith(fence) and not rest.strip():
            fence = ""
    return f"{text}\n{fence}" if fence else text
