"""What a batch tells its user: progress while it runs, and a summary."""

import os
import sys
from collections import Counter
from collections.abc import Collection

from tadka_clients.batch.tasks import Result
from tadka_clients.output import DIM, RED, plural, say
from tadka_protocol.messages import Usage
from tadka_protocol.text import one_line

_BAR = 20


class Progress:
    def __init__(self, total: int, earlier: Collection[Result]) -> None:
        self._total, self._done = total, len(earlier)
        self._failed = sum(1 for result in earlier if not result.succeeded)
        self._noted: set[str] = set()
        self._is_live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def draw(self, spent: float) -> None:
        if self._is_live:
            bar = ("█" * (_BAR * self._done // max(self._total, 1))).ljust(_BAR, "░")
            failed = f"  {self._failed:,} failed" if self._failed else ""
            self.erase()
            say(f"{bar} {self._done:,}/{self._total:,}  ${spent:.2f}{failed}", end="")

    def erase(self) -> None:
        if self._is_live:
            sys.stderr.write("\r\x1b[K")

    def ended(self, result: Result) -> None:
        self._done += 1
        self._failed += 0 if result.succeeded else 1
        for note in (each for each in result.notes or () if each not in self._noted):
            self._noted.add(note)
            self.erase()
            say(note)
        how = result.error.message if result.error else result.status
        how += ", and failed its check" if result.check and not result.check.passed else ""
        how += f", but was denied {', '.join(result.wanted_rules)}" if result.wanted_rules else ""
        how += f", on {result.worktree.branch}" if result.worktree else ""
        if result.wanted_rules or not (result.succeeded and self._is_live):
            self.erase()
            line = f"[{self._done}/{self._total}] {result.id}: {how}"
            line += f". {result.changes.summary}" if result.changes else ""
            say(one_line(line, 400), DIM if result.succeeded else RED)


def summary(results: Collection[Result], total: int, checks: int) -> str:
    """Sum up a batch. `checks` counts the finished tasks with a check, even one that never ran."""
    counts = Counter[str](result.status for result in results)
    counts["unfinished"] = total - len(results)
    statuses = ", ".join(f"{n:,} {name}" for name, n in counts.items() if n)
    lines = [f"{plural(total, 'task')}: {statuses}"]
    if denied := sum(1 for result in results if result.wanted_rules):
        lines.append(f"Denied: calls in {denied:,} of them. --mode or --allow lets such calls pass")
    if known := [result.changes for result in results if result.changes]:
        unsure = sum(1 for each in known if each.unknown and not each.count)
        perhaps = f", and perhaps in {unsure:,} more" if unsure else ""
        lines.append(f"Changed: files in {sum(1 for x in known if x.count):,} of them{perhaps}")
    if kept := [result.session_id for result in results if result.worktree]:
        how = f"tadka run --session {'ID' if kept[1:] else kept[0]} /merge"
        lines.append(f"Worktrees: {len(kept):,} with work. To merge one: {how}")
    if checks:
        passed = sum(1 for result in results if result.check and result.check.passed)
        unrun = checks - sum(1 for result in results if result.check)
        rest = f", and {unrun:,} never ran" if unrun > 0 else ""
        lines.append(f"Checks: {passed:,} of {checks:,} passed ({passed / checks:.0%}){rest}")
    usage = sum((result.usage for result in results), Usage())
    cost = "an unknown cost" if usage.cost is None and usage.requests else f"${usage.cost or 0:.4f}"
    lines.append(f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens:,} out, for {cost}")
    return "\n".join(lines)
