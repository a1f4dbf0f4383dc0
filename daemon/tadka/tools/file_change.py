"""What the tools that change files share: reading a file to change, and writing the change."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Contents, StaleFile
from tadka.kernel.secrets import HIDDEN, holds_key
from tadka.kernel.state.seen import Lines, every_line
from tadka.tools.diff import unified_diff
from tadka.tools.notebook import is_notebook, open_document
from tadka.tools.results import file_key, lines_that_fit, reporting_os_errors
from tadka.tools.text import Document, encode, why_not_text
from tadka.tools.unasked import allowed_unasked
from tadka.tools.unseen import unseen_after, unseen_error, unseen_lines

_EMPTY_NOTEBOOK = b'{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'


@dataclass(frozen=True)
class Change:
    """A planned change to a file. `before` is `None` if the file does not exist yet."""

    name: str
    before: Contents | None
    after: bytes
    summary: str
    unseen: Lines = field(default_factory=list)
    """The lines of `after` that the model has not seen."""

    async def diff(self) -> str:
        before = self.before.data if self.before else None
        return await asyncio.to_thread(unified_diff, self.name, before, self.after)


def has_read(context: ToolContext, path: Path) -> bool:
    """Return whether the model has seen any of a file. To edit it unread is not to see it."""
    if (version := context.state.files.get(key := file_key(path))) is None:
        return False
    return context.state.seen.unseen(key, version, in_program=context.in_program) != every_line()


def must_look_absent(context: ToolContext, path: Path) -> bool:
    """Return whether a preview, which runs before approval, must not tell if a file exists."""
    return not has_read(context, path) and not path.is_relative_to(context.workspace.cwd)


async def check_readable(context: ToolContext, path: Path, name: str) -> None:
    """Refuse a file that the model has not read, unless its `read` would pass with no question.

    Whether a change applies tells what a file holds, so this comes before any look at the file.
    """
    if not has_read(context, path):
        await check_may_read(context, path, name)


async def check_may_read(context: ToolContext, path: Path, name: str) -> None:
    """Refuse a file unless a `read` of it would pass the gate and the hooks with no question."""
    if not await allowed_unasked(context, "read", path):
        raise ToolError(f"You have not read {name}. Read it first.")


async def read_unchanged(context: ToolContext, path: Path, name: str) -> Contents | None:
    """Read a file, which must be as the model last saw it, if it has. `None` means absent."""
    with reporting_os_errors(f"change {name}"):
        try:
            contents = await context.workspace.read(path)
        except FileNotFoundError:
            return None
    if has_read(context, path) and context.state.files[file_key(path)] != contents.version:
        raise stale_error(name)
    return contents


def check_text(name: str, file: Contents) -> None:
    if reason := why_not_text(file.data):
        raise ToolError(f"{name} {reason}.")
    check_size(name, file)


def check_size(name: str, file: Contents) -> None:
    if len(file.data) < file.size:
        raise ToolError(f"{name} is too large to change here ({file.size:,} bytes). Use bash.")


async def check_replaceable(
    context: ToolContext,
    path: Path,
    name: str,
    file: Contents,
    content: str,
    ways: tuple[str, str] = ("write", "edit"),
) -> None:
    """Refuse to put `content` in place of a file that the model has not seen whole.

    `ways` names how the model replaces a whole file, and how it changes a part.
    """
    if file_key(path) not in context.state.files:
        raise ToolError(f"{name} exists, and you have not read it. Read it first.")
    check_text(name, file)
    if HIDDEN in content and holds_key(file.data):
        raise ToolError(
            f"{name} holds a key that you are not shown, and would lose it. Use {ways[1]}."
        )
    if unseen := unseen_lines(context, path, file):
        raise await asyncio.to_thread(unseen_error, name, file.data, unseen, *ways)
    if unseen_lines(context, path, file, as_of_reply=True):
        raise ToolError(
            f"You wrote this before you saw what you read of {name}. Check it, then write again."
        )


def whole_file(name: str, before: bytes | None, content: str) -> bytes:
    """Return the bytes of a file whose whole text is to be `content`. A notebook's may be cells."""
    if before is None and is_notebook(name) and content.startswith("# %% ["):
        before = _EMPTY_NOTEBOOK
    return encode(content) if before is None else open_document(name, before).rewrite(content)


def stale_error(name: str) -> ToolError:
    return ToolError(f"{name} has changed since you last saw it. Read it again first.")


@contextmanager
def reporting_failed_write(name: str, verb: str = "write") -> Iterator[None]:
    with reporting_os_errors(f"{verb} {name}"):
        try:
            yield
        except StaleFile:
            raise stale_error(name) from None


@contextmanager
def keeping_amendment(context: ToolContext) -> Iterator[None]:
    """Add the user's amended version to a `ToolError`, so that their work is not lost."""
    try:
        yield
    except ToolError as error:
        if context.amended is None:
            raise
        note = "The user had amended your change. Keep their amendments, which are in this version"
        raise ToolError(f"{error}\n{note}:\n{context.amended}") from None


async def apply_change(context: ToolContext, path: Path, change: Change) -> ToolOutput:
    """Write one file, as the user amended it if they did."""
    text = f"{change.summary}."
    if context.amended is not None:
        change, text = await asyncio.to_thread(_amend, change, context.amended)
    diff = await change.diff()
    before, key = change.before, file_key(path)
    unseen = {key: change.unseen}
    if before and before.data == change.after:
        text += " The file is as it was."
        return ToolOutput(text, files={key: before.version}, unseen=unseen)
    with reporting_failed_write(change.name):
        replaces = before.version if before else None
        version = await context.workspace.write(path, change.after, replaces=replaces)
    return ToolOutput(text, diff=diff, files={key: version}, unseen=unseen)


def _amend(change: Change, amended: str) -> tuple[Change, str]:
    """Return the change as the user amended it, and the text that tells the model of that."""
    after = Document(change.after).rewrite(amended)
    if after == change.after:
        return change, f"{change.summary}."
    lines = unified_diff(change.name, change.after, after).removesuffix("\n").split("\n")
    kept = lines_that_fit(line.removesuffix("\r") for line in lines)
    is_shown = len(kept) == len(lines)
    unseen = unseen_after(change.name, change.after, after, change.unseen, is_shown=is_shown)
    if not is_shown:
        kept.append("[The rest is cut. Read the file to see it.]")
    intro = f"The user amended your change to {change.name}. From your version to the one written:"
    return replace(change, after=after, unseen=unseen), "\n".join([intro, *kept])
