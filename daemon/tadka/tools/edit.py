"""The `write` and `edit` tools, which plan a change to one file, preview it and apply it."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, WithJsonSchema
from pydantic.json_schema import SkipJsonSchema

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import Action, FileEdit, ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Contents
from tadka.tools.decorator import WrappedTool, tool
from tadka.tools.file_change import (
    Change,
    apply_change,
    check_readable,
    check_replaceable,
    check_text,
    has_read,
    keeping_amendment,
    must_look_absent,
    read_unchanged,
    whole_file,
)
from tadka.tools.notebook import Notebook, open_document
from tadka.tools.results import counted, display_path
from tadka.tools.suggestions import closest_text
from tadka.tools.text import Document, with_lf
from tadka.tools.unseen import unseen_after, unseen_lines

MAX_EDITS = 100
_MAX_LISTED_MATCHES = 20


async def _preview_write(context: ToolContext, path: Path, content: str) -> str:
    if must_look_absent(context, path):  # The call itself still refuses to overwrite it.
        return await _creation(display_path(path, context.workspace), content).diff()
    return await (await _plan_write(context, path, content)).diff()


@tool(risk="write", preview=_preview_write)
async def write(context: ToolContext, path: Path, content: str) -> ToolOutput:
    """Create a file with any missing folders, or replace a file that you have read whole.

    To change part of a file, use edit.
    """
    with keeping_amendment(context):
        return await apply_change(context, path, await _plan_write(context, path, content))


async def _plan_write(context: ToolContext, path: Path, content: str) -> Change:
    name = display_path(path, context.workspace)
    before = await read_unchanged(context, path, name)
    if before is None:
        return _creation(name, content)
    await check_replaceable(context, path, name, before, content)
    after = await asyncio.to_thread(whole_file, name, before.data, content)
    return Change(name, before, after, f"Wrote {name}")


def _creation(name: str, content: str) -> Change:
    return Change(name, None, whole_file(name, None, content), f"Created {name}")


class Edit(BaseModel, extra="forbid", defer_build=True):
    old_string: str
    new_string: str
    replace_all: bool | None = None


# Spelled out, since some servers can't follow the `$ref` that pydantic would write.
_EDIT_SCHEMA = {
    "type": "object",
    "properties": {
        "old_string": {"type": "string"},
        "new_string": {"type": "string"},
        "replace_all": {"type": "boolean"},
    },
    "required": ["old_string", "new_string"],
}


class _EditCall(BaseModel, extra="forbid", defer_build=True):
    path: Path
    # A factory keeps `"default": null` out of the schema.
    old_string: str | SkipJsonSchema[None] = Field(default_factory=lambda: None)
    new_string: str | SkipJsonSchema[None] = Field(default_factory=lambda: None)
    replace_all: bool = False
    edits: list[Annotated[Edit, WithJsonSchema(_EDIT_SCHEMA)]] = Field(default_factory=list)

    def checked_edits(self) -> list[Edit]:
        """Return the call's edits, in whichever of the two forms it gave them."""
        if self.edits and not (self.old_string or self.new_string or self.replace_all):
            if len(self.edits) > MAX_EDITS:
                raise ToolError(f"One call takes at most {MAX_EDITS} edits. Split them up.")
            return self.edits
        if self.edits or self.old_string is None or self.new_string is None:
            raise ToolError(
                "Invalid arguments. Call it again as edit(path, old_string, new_string, "
                "replace_all?), or as edit(path, edits) with those three in each of the edits."
            )
        old, new = self.old_string, self.new_string
        return [Edit(old_string=old, new_string=new, replace_all=self.replace_all)]


async def _preview_edit(context: ToolContext, call: _EditCall) -> str:
    return await (await _plan_edit(context, call.path, call.checked_edits())).diff()


@tool(name="edit", risk="write", preview=_preview_edit)
async def _edit(context: ToolContext, call: _EditCall) -> ToolOutput:
    """Replace exact text in a file. Give both old_string and new_string, or else only edits.

    Args:
        old_string: The text as it is in the file, with its indentation and without line numbers.
            It must occur once, unless replace_all is true.
        edits: Several edits, made in order, all or none.
    """
    with keeping_amendment(context):
        change = await _plan_edit(context, call.path, call.checked_edits())
        return await apply_change(context, call.path, change)


def _prepare_edit(args: dict[str, Any], context: ToolContext) -> Action:
    action = _edit.prepare(args, context)
    if not (edits := _edit.validate(args)["call"].edits):
        return action
    old = "\n".join(each.old_string for each in edits)
    new = "\n".join(each.new_string for each in edits)
    return replace(action, edits=(FileEdit(action.paths[0], action.mentions[0], old, new),))


edit = WrappedTool(_edit, _prepare_edit)


async def _plan_edit(context: ToolContext, path: Path, edits: Sequence[Edit]) -> Change:
    name, is_read = display_path(path, context.workspace), has_read(context, path)
    await check_readable(context, path, name)
    before = await read_unchanged(context, path, name)
    if before is None:
        problem = "no longer exists" if is_read else "does not exist"
        raise ToolError(f"{name} {problem}. Check the path, or use write to create it.")
    check_text(name, before)
    change = await asyncio.to_thread(_edited, name, before, edits, is_read)
    if unseen := unseen_lines(context, path, before):
        unseen = await asyncio.to_thread(unseen_after, name, before.data, change.after, unseen)
    return replace(change, unseen=unseen)


def _edited(name: str, before: Contents, edits: Sequence[Edit], is_read: bool = True) -> Change:
    """Make each edit in the text that the one before it left."""
    data, places = before.data, []
    for number, each in enumerate(edits, 1):
        try:
            data, place = _replacement(name, data, each, is_read)
        except ToolError as error:
            if len(edits) == 1:
                raise
            state = " in the text that the earlier ones would leave" if number > 1 else ""
            raise ToolError(
                f"Edit {number} of {len(edits)} failed{state}, so none was made. {error}"
            ) from None
        places.append(place)
    return Change(name, before, data, f"Edited {name} {', '.join(places)}")


def _replacement(name: str, data: bytes, edit: Edit, is_read: bool) -> tuple[bytes, str]:
    """Return the edited bytes and where they changed. Raise `ToolError` if that is not clear."""
    old, new = with_lf(edit.old_string), with_lf(edit.new_string)
    if not old:
        raise ToolError("old_string is empty. Give the text to replace, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, line endings aside.")
    document = open_document(name, data)
    if isinstance(document, Notebook) and old not in document.view and old in Document(data).view:
        # The model quotes the JSON, as `search` shows it.
        after, place = _replace_in(Document(data), name, old, new, edit.replace_all, is_read)
        if not isinstance(open_document(name, after), Notebook):
            raise ToolError(
                f"old_string is in the JSON of {name}, and this would leave no valid notebook. "
                "Read it, and edit the cells as they are shown."
            )
        return after, place
    return _replace_in(document, name, old, new, edit.replace_all, is_read)


def _replace_in(
    document: Document | Notebook,
    name: str,
    old: str,
    new: str,
    replace_all: bool | None,
    is_read: bool,
) -> tuple[bytes, str]:
    view = document.view
    # Without replace_all, two matches that overlap are as ambiguous as any.
    starts = list(islice(_occurrences(view, old, 1), _MAX_LISTED_MATCHES + 1))
    if not starts:
        raise ToolError(f"old_string is not in {name}. {closest_text(view, old)}")
    lines = [view.count("\n", 0, start) + 1 for start in starts]
    if replace_all and is_read:
        after = document.replace(_occurrences(view, old, len(old)), old, new)
        return after, f"in {counted(view.count(old), 'place')}"
    if len(starts) > 1:
        listed = ", ".join(map(str, lines[:_MAX_LISTED_MATCHES]))
        more = " and more" if len(lines) > _MAX_LISTED_MATCHES else ""
        for_all = "set replace_all" if is_read else "read the file before you use replace_all"
        raise ToolError(
            f"old_string occurs more than once in {name}, at lines {listed}{more}. "
            f"Add the text around the one you mean, or {for_all}."
        )
    return document.replace(starts, old, new), f"at line {lines[0]}"


def _occurrences(text: str, part: str, step: int) -> Iterator[int]:
    at = text.find(part)
    while at >= 0:
        yield at
        at = text.find(part, at + step)


def bytes_after_write(name: str, args: dict[str, Any], before: Contents | None) -> bytes:
    return whole_file(name, before.data if before else None, write.validate(args)["content"])


def bytes_after_edit(name: str, args: dict[str, Any], before: Contents | None) -> bytes:
    if before is None:
        raise ToolError(f"{name} does not exist.")
    return _edited(name, before, _edit.validate(args)["call"].checked_edits()).after
