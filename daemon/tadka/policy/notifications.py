"""Desktop notifications: when one is due, and showing it with the system's own program."""

import html
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tadka.workspace.paths import outside_program, repository
from tadka_protocol.events import Answered, Event, Question, RunFinished, RunStarted
from tadka_protocol.text import harmless, one_line

LONG_SECONDS = 30
"""A run that completes sooner after the prompt or the last answer is probably still watched."""
_IS_MACOS = sys.platform == "darwin"
_PROGRAM = "osascript" if _IS_MACOS else "notify-send"
_SCRIPT = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
_SECONDS = 5
MISSING = (
    f"`notify` is on, but {_PROGRAM} is not on PATH. Install it (on Debian, libnotify-bin; on WSL, "
    "one that passes messages to Windows), or turn `notify` off."
)


class Notification(NamedTuple):
    title: str
    body: str


def notification_for(
    event: Question | RunFinished, history: Sequence[Event], session_title: str
) -> Notification | None:
    """Return what to tell the user of an event, if anything. An unattended run tells nothing."""
    earlier = history[: event.seq]
    started = next((x for x in reversed(earlier) if isinstance(x, RunStarted)), None)
    if started is None or started.unattended:
        return None
    if isinstance(event, Question):
        word, body = "asks", event.title
    elif event.status in ("failed", "limit"):
        word = "failed" if event.status == "failed" else "met a limit"
        body = event.error.message if event.error else ""
    else:
        acted = next(x for x in reversed(earlier) if isinstance(x, RunStarted | Answered))
        if event.status != "completed" or (event.time or 0) < (acted.time or 0) + LONG_SECONDS:
            return None
        word, body = "is done", event.output_text
    title = f"Tadka {word}: {one_line(session_title, 60)}"
    return Notification(harmless(title), harmless(one_line(body, 200)))


def notifying_program(cwd: Path, env: Mapping[str, str]) -> str | None:
    """Find the program. It runs outside the sandbox, so one that the project supplies won't do."""
    return outside_program(_PROGRAM, [repository(cwd) or cwd], env)


def show(notification: Notification, cwd: Path, env: Mapping[str, str]) -> str | None:
    """Show a notification on the desktop that `env` names, and return any problem. This blocks."""
    if (program := notifying_program(cwd, env)) is None:
        return None  # The user was told when the run began.
    if _IS_MACOS:
        arguments = ["-e", _SCRIPT, *notification]
    else:  # notify-send reads backslash escapes in the body, and the desktop reads markup there.
        body = html.escape(notification.body, quote=False).replace("\\", "\\\\")
        arguments = ["--app-name=Tadka", "--", notification.title, body]
    try:
        done = subprocess.run(
            [program, *arguments],
            cwd="/",
            env=env,
            input=b"",
            capture_output=True,
            timeout=_SECONDS,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        return f"{_PROGRAM} did not end in {_SECONDS} s."
    except OSError as error:
        return f"{program} could not start: {error.strerror}."
    said = one_line(done.stderr.decode(errors="replace"), 200)
    return f"{_PROGRAM} exited with {done.returncode}. {said}".strip() if done.returncode else None
