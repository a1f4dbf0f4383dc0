"""Notices a model that makes the same calls, with the same results, again and again.

Whole turns are compared, so a call that recurs between different ones, as a test does between
edits, is no repetition. The fold starts `recent_turns` afresh when the user speaks, and when the
model answers in words.
"""

import json
import re
from collections.abc import Sequence

from tadka.kernel.errors import LimitReached
from tadka.kernel.jobs import still_running
from tadka.kernel.run import Run
from tadka.kernel.state.fold import notice
from tadka.kernel.state.open_run import OpenCall
from tadka_protocol.events import MessageAdded
from tadka_protocol.messages import Text
from tadka_protocol.text import one_line

LONGEST_CYCLE = 5
"""The most turns in a cycle that is noticed."""
TOLD_AFTER = 3
"""How many times a cycle goes round before the model is told, and the turns between reminders."""
TURNS_TO_RECOVER = 7
"""How many more turns the model may repeat once it was told."""

_Turn = list[OpenCall]
_INCIDENTAL = re.compile(r"\b\d+\.\d+ ?m?s\b|artifact://[\w-]+")
"""What differs between two results that say the same: a timing, or the id of a long result."""
_SLEEP = re.compile(r"(?:^|[;&])[ \t]*sleep ", re.MULTILINE)
_HOW_TO_WAIT = (
    "To wait for something, run a loop that checks it as a background job, and call job_output "
    "with wait_seconds or until."
)


def check_repeats(run: Run) -> list[MessageAdded]:
    """Return the notice that is due to a stuck model, or raise `LimitReached` if it stays stuck."""
    if not run.agent.stop_when_stuck or run.state.steers:
        return []
    turns = [*run.so_far.recent_turns]
    for period in range(1, LONGEST_CYCLE + 1):
        length = period + _count_repeats(turns, period)
        if (since_told := length - period * TOLD_AFTER) < 0:
            continue
        calls = [call for turn in turns[-period:] for call in turn]
        made = [each for call in calls for each in call.inner.values() or [call]]
        if all(map(_reads_running_job, made)):
            return []
        what, pauses = _describe(calls, times=length // period), any(map(_pauses, made))
        if pauses and not _last_error(calls):  # It polls, so the result may yet change.
            text = f"You have made {what} {_HOW_TO_WAIT}"
            return [] if since_told else [MessageAdded(message=notice(text))]
        if since_told >= TURNS_TO_RECOVER:
            raise LimitReached(
                f"The model is stuck: it made {what} Prompt again with what to do instead, "
                f"or choose a stronger model.{_last_error(calls)}",
                "stuck",
            )
        if since_told % TOLD_AFTER:
            return []
        text = (
            f"You have made {what} Repeating will not help, and will end the run. Change the "
            "arguments, use another tool, or tell the user what is in your way."
        )
        return [MessageAdded(message=notice(f"{text} {_HOW_TO_WAIT}" if pauses else text))]
    return []


def _reads_running_job(call: OpenCall) -> bool:
    if call.call.name != "job_output" or call.result is None:
        return False
    return still_running(str(call.call.args.get("job_id"))) in call.result.text


def _pauses(call: OpenCall) -> bool:
    """Return whether a call lets time pass on purpose."""
    args = call.call.args
    if call.call.name == "bash":
        return bool(_SLEEP.search(str(args.get("command"))))
    return _reads_running_job(call) and bool(args.get("wait_seconds") or args.get("until"))


def _count_repeats(turns: Sequence[_Turn], period: int) -> int:
    """Count the latest turns that each repeat the one `period` turns earlier."""
    count = 0
    for turn, earlier in zip(reversed(turns), reversed(turns[:-period]), strict=False):
        if len(turn) != len(earlier) or not all(map(_is_repeat, turn, earlier)):
            break
        count += 1
    return count


def _is_repeat(this: OpenCall, earlier: OpenCall) -> bool:
    if (this.call.name, this.call.args) != (earlier.call.name, earlier.call.args):
        return False
    if not (this.result and earlier.result):
        return False
    if not this.result.is_error and this.changes != earlier.changes:
        return False  # It says the same each time, but it gets on with the files.
    return _gist(this) == _gist(earlier)


def _gist(call: OpenCall) -> list[object]:
    blocks = call.result.content if call.result else []
    return [without_timings(each.text) if isinstance(each, Text) else each for each in blocks]


def without_timings(text: str) -> str:
    """Remove from a result what would differ even if it said the same again."""
    return _INCIDENTAL.sub("", text)


def _describe(calls: list[OpenCall], times: int) -> str:
    """Name the repeated calls, as the end of a sentence."""
    titles = [f"`{one_line(_title(call), 80)}`" for call in calls[:LONGEST_CYCLE]]
    if len(calls) == 1:
        return f"the call {titles[0]} {times} times in a row, with the same result."
    more = f" and {len(calls) - len(titles)} more" if len(calls) > len(titles) else ""
    return f"the calls {', '.join(titles)}{more} {times} times in a row, with the same results."


def _title(call: OpenCall) -> str:
    if call.started:
        return call.started.title
    return f"{call.call.name} {json.dumps(call.call.args, ensure_ascii=False, default=str)}"


def _last_error(calls: list[OpenCall]) -> str:
    errors = [call.result.text for call in calls if call.result and call.result.is_error]
    return f" The error was: {one_line(errors[-1], 200)}" if errors else ""
