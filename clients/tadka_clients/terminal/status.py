"""What surrounds the transcript: the header, the tasks and the queue, and the status bar."""

import os
import time
from collections.abc import Iterator

from tadka_clients.connection.jsonrpc import Json
from tadka_clients.output import plural
from tadka_clients.terminal.calls import spinner
from tadka_clients.terminal.lines import Line, clip, length, paragraph, safe, wrapped
from tadka_clients.terminal.styles import ACCENT, BAD, BOLD, DIM, GOOD, NOTICE
from tadka_protocol import VERSION
from tadka_protocol.text import one_line

_MODES = {"plan": ACCENT, "accept-edits": GOOD, "auto": GOOD, "bypass": f"{BOLD} {BAD}"}
_OTHER_MODELS = (
    "This model runs here, and may need a download. For a hosted one, set ANTHROPIC_API_KEY or "
    "OPENAI_API_KEY and start again. /model lists others."
)
_MAX_TASKS, _MAX_QUEUED = 5, 3


def short_path(path: str) -> str:
    home = os.path.expanduser("~")
    return safe(f"~{path[len(home) :]}" if f"{path}/".startswith(f"{home}/") else path)


def header(session: Json, room: int) -> Iterator[Line]:
    bar: Line = [(ACCENT, "▌ ")]
    model = [(BOLD, "Tadka"), (DIM, f" {VERSION}  "), ("", safe(session["model"]))]
    yield from wrapped([*model, (DIM, f" at {safe(session['provider'])}")], room, bar, bar)
    parts = [f"agent {session['agent']}"] if session["agent"] != "default" else []
    parts += [f"{len(session['tools'])} tools"]
    parts += [
        f"{kind} {', '.join(names)}"
        for kind, names in (("sub-agents", session["subagents"]), ("MCP", session["mcpServers"]))
        if names
    ]
    advice = _OTHER_MODELS if session["provider"] == "local" and not session["title"] else ""
    for text in (short_path(session["cwd"]), " · ".join(parts), advice, session.get("readOnly")):
        if text:
            yield from paragraph(text, room, DIM, bar, bar)


def working(activity: str, began: float, room: int) -> Line:
    seconds = int(max(time.time() - began, 0))
    spent = f"{seconds // 60}m {seconds % 60}s" if seconds >= 60 else f"{seconds}s"
    doing = [(ACCENT, f"{spinner()} "), ("", safe(activity) or "Working")]
    return clip([*doing, (DIM, f"  {spent} · Esc cancels")], room)


def agenda(session: Json, room: int) -> Iterator[Line]:
    """Yield the tasks that are left, and the prompts that wait."""
    left = [task for task in session["tasks"] if task["status"] in ("pending", "in_progress")]
    for task in left[:_MAX_TASKS]:
        is_begun = task["status"] == "in_progress"
        mark = (ACCENT, "  ▶ ") if is_begun else (DIM, "  ☐ ")
        yield clip([mark, ("" if is_begun else DIM, safe(task["subject"]))], room)
    if len(left) > _MAX_TASKS:
        yield [(DIM, f"    and {len(left) - _MAX_TASKS} more")]
    yield from queued(session, room)


def queued(session: Json, room: int) -> Iterator[Line]:
    for prompt in session["queue"][-_MAX_QUEUED:]:
        how = "steers" if prompt["delivery"] == "steer" else "queued"
        yield clip([(DIM, f"  ↳ {how}: "), ("", safe(one_line(prompt["text"], room)))], room)


def bar(session: Json, context: Json, trouble: str, room: int) -> Line:
    """Return the status bar. If it is too wide, the parts with the highest keys are dropped."""
    usage, status, mode = session["usage"], session["status"], safe(session["mode"])
    status_style = {"waiting": NOTICE, "running": ACCENT}.get(status, DIM)
    parts = {0: (BAD, trouble) if trouble else (status_style, status)}
    parts[1] = _MODES.get(mode, DIM), f"{mode} autonomous" if session["autonomous"] else mode
    parts[5] = DIM, safe(session["model"])
    if usage["requests"]:
        parts[4] = DIM, f"↑{_count(usage['inputTokens'])} ↓{_count(usage['outputTokens'])}"
        parts[3] = DIM, _money(usage["cost"])
    if window := context.get("window"):
        share = context["tokens"] / window
        parts[2] = BAD if share > 0.75 else DIM, f"{share:.0%} full"
    if check := session.get("until"):
        parts[7] = DIM, f"until {safe(one_line(check, 24))}"
    if jobs := len(session["jobs"]):
        parts[6] = DIM, plural(jobs, "job")
    while True:
        line = [piece for part in parts.values() for piece in ((DIM, " · "), part)][1:]
        if length(line) <= room or len(parts) == 1:
            return line
        del parts[max(parts)]


def _count(tokens: int) -> str:
    if tokens < 1000:
        return str(tokens)
    return f"{tokens / 1e6:.1f}M" if tokens >= 1e6 else f"{tokens / 1e3:.1f}k"


def _money(cost: float | None) -> str:
    if not cost:
        return "$?" if cost is None else "free"
    return f"${cost:.2f}" if cost >= 0.01 else "<$0.01"
