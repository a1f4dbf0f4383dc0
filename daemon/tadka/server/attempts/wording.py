"""Words the report on attempts: a table, what went wrong, and what to do next."""

from collections.abc import Iterator

from tadka_protocol.board import aligned, cost_text, lines_text
from tadka_protocol.methods import Attempt
from tadka_protocol.text import harmless, one_line


def summary(rows: list[Attempt], best: Attempt | None, is_over: bool) -> str:
    table = aligned([_cells(row) for row in rows])
    return harmless("\n".join([*table, *_problems(rows), "", *_advice(rows, best, is_over)]))


def _cells(row: Attempt) -> dict[str, str]:
    check = "not run" if row.check is None else "passed" if row.check.passed else "failed"
    return {
        "#": str(row.number),
        "STATE": "done" if row.state in ("passed", "completed") else row.state,
        "CHECK": f"{check}*" if row.check and row.check.changed else check,
        "LINES": lines_text(row.added, row.removed),
        "COST": cost_text(row.cost),
        "BRANCH": row.branch,
        "SESSION": row.session_id,
    }


def _problems(rows: list[Attempt]) -> Iterator[str]:
    changed: dict[str, list[str]] = {}
    for row in rows:
        if row.check and row.check.changed:
            names = one_line(", ".join(row.check.changed), 200)
            changed.setdefault(names, []).append(str(row.number))
    for names, numbers in changed.items():
        yield f"* {_named(numbers)} changed tests, or files that the check names: {names}"
    for row in rows:
        if row.check and row.check.had_jobs:
            yield f"Attempt {row.number} ran background jobs, whose changes to tests are not known."
    stopped: dict[str, list[str]] = {}
    for row in rows:
        if row.error:
            stopped.setdefault(one_line(row.error.message, 300), []).append(str(row.number))
    for message, numbers in stopped.items():
        yield f"{_named(numbers)}: {message}"


def _named(numbers: list[str]) -> str:
    return f"{'Attempts' if numbers[1:] else 'Attempt'} {', '.join(numbers)}"


def _advice(rows: list[Attempt], best: Attempt | None, is_over: bool) -> Iterator[str]:
    if not rows:
        yield "The attempts' sessions have been deleted."
    elif not is_over:
        waits = any(row.state == "waiting" for row in rows)
        yield f"Some are still at work.{' `tadka inbox` has their questions.' if waits else ''}"
    elif merged := next((row for row in rows if row.state == "merged"), None):
        yield f"Attempt {merged.number} is merged."
        if len(rows) > 1:
            yield f"To drop the others: tadka run --session {merged.session_id} /attempts drop"
    elif best:
        yield f"The best is attempt {best.number}."
        yield f"To merge it:        tadka run --session {best.session_id} /merge"
        if len(rows) > 1:
            yield f"To drop the others: tadka run --session {best.session_id} /attempts drop"
    else:
        yield "No attempt passed. All are kept: `tadka attach SESSION` goes on with one."
