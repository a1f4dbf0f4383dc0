"""The `find` and `search` tools."""

import asyncio
from collections.abc import Awaitable, Iterator
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import ToolContext
from tadka.kernel.seams.workspace import BadPattern, Found, Match, Workspace
from tadka.tools.decorator import tool
from tadka.tools.results import display_path, lines_that_fit, reporting_os_errors
from tadka.tools.search_hints import Query, as_plain_text, next_step
from tadka.tools.suggestions import missing_path_error

T = TypeVar("T")
Row = tuple[str, int]
"""A line of a result, and how many of the results in all it stands for."""
_LineCount = Annotated[int, Field(ge=0, le=200)]

FIND_LIMIT = 500
SEARCH_LIMIT = 200
CONTEXT_LIMIT = 1_000
"""The most lines in a result that has lines of context."""
PROGRAM_LIMIT = 10_000
TIMEOUT_SECONDS = 60


@tool(risk="read")
async def find(context: ToolContext, pattern: str, path: Path = Path()) -> str:
    """List the files that match a glob. Ignored files and .git are skipped.

    Args:
        pattern: `*.py` matches names at any depth; `src/**/*.{ts,tsx}` matches from path.
        path: The folder to look in.
    """
    workspace = context.workspace
    if pattern.startswith(("/", "~/", "../")):
        raise ToolError("The pattern is matched inside path. Give the folder as path instead.")
    limit = PROGRAM_LIMIT if context.in_program else FIND_LIMIT
    walk = workspace.find(path, pattern, limit=limit, hidden=context.hidden)
    found = await _await_walk(walk, path, workspace)
    rows = [(display_path(file, workspace), 1) for file in found.first]
    if not rows and not context.in_program:
        hint = await next_step(context, Query("find", pattern, path))
        return _with_notes([f"No files match.{hint}"], found.incomplete)
    return _report(context, rows, found.total, found.incomplete)


@tool(risk="read")
async def search(
    call: ToolContext,
    pattern: str,
    path: Path = Path(),
    glob: str = "",
    ignore_case: bool = False,
    context: _LineCount = 0,
    output: Literal["lines", "files", "count"] = "lines",
    # These stand for grep's -B and -A in other harnesses' calls. No model is shown them.
    before: SkipJsonSchema[_LineCount | None] = None,
    after: SkipJsonSchema[_LineCount | None] = None,
) -> str:
    r"""Search file contents, giving path:line:text. Ignored and binary files and .git are skipped.

    Args:
        pattern: A regular expression in ripgrep's syntax. With \n or (?s) it spans lines.
        path: A file or folder.
        glob: Search only files that match, such as `*.py`; a leading ! excludes them.
        context: Lines to show around each match.
    """
    workspace, per_file = call.workspace, output != "lines"
    around = (context if before is None else before, context if after is None else after)
    limit = FIND_LIMIT if per_file else CONTEXT_LIMIT if any(around) else SEARCH_LIMIT

    async def look_for(regex: str) -> Found[Match]:
        walk = workspace.search(
            path,
            regex,
            glob=glob,
            ignore_case=ignore_case,
            limit=PROGRAM_LIMIT if call.in_program else limit,
            hidden=call.hidden,
            context=around,
            per_file=per_file,
        )
        return await _await_walk(walk, path, workspace)

    notes = []
    try:
        found = await look_for(pattern)
    except BadPattern as error:
        found = await look_for(as_plain_text(pattern))
        if not found.first:
            query = Query("search", pattern, path, glob, ignore_case)
            hint = await next_step(call, query, is_regex=False)
            raise ToolError(f"{error}\nAs plain text it has no matches.{hint}") from None
        notes.append("[The pattern is no valid regular expression, so it was taken as plain text.]")
    if not found.first and not call.in_program:
        hint = await next_step(call, Query("search", pattern, path, glob, ignore_case))
        return _with_notes([f"No matches.{hint}"], found.incomplete)
    if output == "lines":
        rows = [*_lines(found.first, workspace, has_context=any(around))]
    elif output == "files":
        rows = [(display_path(hit.path, workspace), 1) for hit in found.first]
    else:
        rows = [(f"{display_path(hit.path, workspace)}:{hit.count}", 1) for hit in found.first]
        if 1 < len(rows) == found.total:
            notes.append(f"[{sum(hit.count for hit in found.first):,} in all.]")
    return _report(call, rows, found.total, found.incomplete, *notes)


def _lines(hits: list[Match], workspace: Workspace, has_context: bool) -> Iterator[Row]:
    """Write lines as grep does: context has dashes for colons, and `--` marks each gap."""
    last = None
    for hit in hits:
        if has_context and last and (last.path, last.line + 1) != (hit.path, hit.line):
            yield "--", 0
        mark, last = ":" if hit.count else "-", hit
        yield f"{display_path(hit.path, workspace)}{mark}{hit.line}{mark}{hit.text}", hit.count


async def _await_walk(walk: Awaitable[T], path: Path, workspace: Workspace) -> T:
    """Await a search of `path`, and turn a timeout or a file error into a `ToolError`."""
    with reporting_os_errors(f"search {display_path(path, workspace)}"):
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return await walk
        except FileNotFoundError:
            raise await missing_path_error(path, workspace) from None
        except TimeoutError:
            raise ToolError(f"Stopped after {TIMEOUT_SECONDS} s. Give a narrower path.") from None


def _report(
    context: ToolContext, rows: list[Row], total: int, incomplete: bool, *notes: str
) -> str:
    """Join the results: all of them for a program, and as many as fit for the model."""
    if context.in_program:
        if total > sum(count for _, count in rows):
            raise ToolError(f"There are {total:,} matches. Narrow the pattern or the path.")
        return "\n".join(text for text, _ in rows)
    lines = lines_that_fit(text for text, _ in rows)
    if omitted := total - sum(count for _, count in rows[: len(lines)]):
        lines.append(f"[{omitted:,} more not shown. Narrow the pattern or the path.]")
    return _with_notes([*lines, *notes], incomplete)


def _with_notes(lines: list[str], incomplete: bool) -> str:
    notes = ["[Some files or folders could not be read.]"] if incomplete else []
    return "\n".join([*lines, *notes])
