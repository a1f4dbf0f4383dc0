"""The tool itself: what the gate is told of a patch, its preview and its result."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import Action, FileEdit, ToolContext, ToolOutput
from tadka.kernel.seams.workspace import Contents
from tadka.tools.decorator import tool
from tadka.tools.file_change import Change, apply_change, keeping_amendment
from tadka.tools.patch.commit import PartlyApplied, commit
from tadka.tools.patch.parse import Section, parse
from tadka.tools.patch.plan import Plan, patched
from tadka.tools.results import escape_name, file_key
from tadka_protocol.messages import ToolSpec

_MAX_IN_TITLE = 3
_DESCRIPTION = """\
Add, update, move and delete files, all or none. The patch has this form:

*** Begin Patch
*** Add File: new.py
+each line
*** Update File: app.py
*** Move to: main.py
@@ def run():
 a line that stays
-removed
+added
*** Delete File: old.py
*** End Patch

Move to is optional. Begin each hunk with @@, and give about three lines that stay on each side.
If they occur twice, name the enclosing class or function after the @@."""


@tool(name="apply_patch", risk="write")
def _arguments(patch: str) -> None:
    """Declare the arguments. The description is apart, as a docstring's parser stops at `@@`."""


def _sections(args: dict[str, Any]) -> list[Section]:
    return parse(_arguments.validate(args)["patch"])


class _ApplyPatch:
    """It is more than a `@tool`, since the paths for the gate are inside the patch's text."""

    @cached_property
    def spec(self) -> ToolSpec:
        return _arguments.spec.model_copy(update={"description": _DESCRIPTION})

    def prepare(self, args: dict[str, Any], context: ToolContext) -> Action:
        sections = _sections(args)
        names = (name for each in sections for name in (each.path, each.move_to) if name)
        paths = {name: context.workspace.resolve(name) for name in names}
        call = _PatchCall(context, sections, paths)
        return Action(
            spec=self.spec,
            title=_title(sections),
            run=call.run,
            paths=tuple(dict.fromkeys(paths.values())),
            subject=sections[0].path,
            preview=call.preview,
            mentions=tuple(paths),
            edits=_file_edits(sections, paths),
        )


apply_patch = _ApplyPatch()


def _title(sections: Sequence[Section]) -> str:
    """Name the first few files. Deletions lead, since a dialog may show nothing but the title."""
    last = {section.path: section for section in sections}.values()
    names = [f"{each.path} (delete)" for each in last if each.verb == "Delete"]
    names += [f"{each.path} → {each.move_to}" for each in last if each.move_to]
    names += [each.path for each in last if each.verb != "Delete" and not each.move_to]
    more = f" and {len(names) - _MAX_IN_TITLE} more" if len(names) > _MAX_IN_TITLE else ""
    return f"apply_patch {', '.join(map(escape_name, names[:_MAX_IN_TITLE]))}{more}"


def _file_edits(sections: Sequence[Section], paths: Mapping[str, Path]) -> tuple[FileEdit, ...]:
    """Sum up a patch by file. The hunks of a file that moves count under both of its names."""
    by_file: dict[Path, list[Section]] = {path: [] for path in paths.values()}
    for section in sections:
        for path in {paths[section.path], paths[section.move_to or section.path]}:
            by_file[path].append(section)
    names, edits = {path: name for name, path in paths.items()}, []
    for path, own in by_file.items():
        hunks = [hunk for section in own for hunk in section.hunks]
        old = "\n".join(line for hunk in hunks for line in hunk.old)
        new = [section.content for section in own if section.verb == "Add"]
        new += (line for hunk in hunks for line in hunk.new)
        edits.append(FileEdit(path, names[path], old, "\n".join(new), own[-1].verb == "Add"))
    return tuple(edits)


@dataclass(frozen=True)
class _PatchCall:
    context: ToolContext
    sections: Sequence[Section]
    paths: Mapping[str, Path]

    async def preview(self) -> str:
        plan = await self._plan(is_preview=True)
        change = _as_one_change(plan)
        return await (change.diff() if change else asyncio.to_thread(plan.diff))

    async def run(self) -> ToolOutput:
        with keeping_amendment(self.context):
            plan = await self._plan(is_preview=False)
            if change := _as_one_change(plan):
                output = await apply_change(self.context, plan.files[0].path, change)
                return replace(output, text=" ".join([output.text, *plan.files[0].notes]))
            if self.context.amended is not None:
                raise ToolError("Only a patch of one file can be amended, so none was changed.")
            return await self._commit(plan)

    async def _plan(self, is_preview: bool) -> Plan:
        plan = Plan(self.context, self.paths, is_preview)
        try:
            await plan.add(self.sections)
        except ToolError as error:
            raise ToolError(f"No file was changed. {error}") from None
        return plan

    async def _commit(self, plan: Plan) -> ToolOutput:
        diff = await asyncio.to_thread(plan.diff)
        changed = [file for file in plan.files if file.is_changed]
        try:
            versions = await commit(self.context.workspace, changed)
        except PartlyApplied as error:  # Raised, it would tell the checkpoints of no change.
            return ToolOutput(str(error), is_error=True)
        lines = [" ".join([f"{file.summary}.", *file.notes]) for file in plan.listed]
        return ToolOutput(
            "\n".join(lines) or "The files are as they were.",
            diff=diff,
            files={file_key(path): version for path, version in versions.items()},
            unseen={file_key(file.path): file.unseen for file in changed},
        )


def _as_one_change(plan: Plan) -> Change | None:
    """Return a patch that only writes one file as an edit, which the user can amend."""
    file, *others = plan.files
    if others or file.after is None:
        return None
    return Change(file.name, file.before, file.after, file.summary, file.unseen)


def bytes_after_patch(name: str, args: dict[str, Any], before: Contents | None) -> bytes:
    """Return a file's bytes as a patch of that one file would leave them."""
    data = original = before.data if before else None
    for section in _sections(args):
        data, _ = patched(name, original if section.verb == "Add" else data, section)
    return data or b""
