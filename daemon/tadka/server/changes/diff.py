"""Shows how the files that a session changed differ from before it: a summary, then a diff."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tadka.kernel.session import Env
from tadka.kernel.state import timeline
from tadka.server.changes.changed_files import ChangedFiles
from tadka.server.changes.checkpoints import Checkpoints
from tadka.server.changes.rewind_plan import stored_copy, trails
from tadka.tools.diff import unified_diff
from tadka.tools.text import why_not_text
from tadka.workspace.checkpoints import versions
from tadka_protocol.diffs import line_counts
from tadka_protocol.events import ChangedFile, Discarded
from tadka_protocol.review import FileHunks
from tadka_protocol.text import printable

MAX_DIFF = 1_000_000
_MAX_ROWS, _MAX_WIDTH = 200, 60
_UNCHANGED = "The session has not changed {}."


async def diff(checkpoints: Checkpoints, env: Env, typed_paths: str = "") -> str:
    """Compare each file, or those named, from before the session's first change to now."""
    if not checkpoints.log.state.run:
        await checkpoints.finished()
    history, log = [*checkpoints.log.state.history], checkpoints.log
    denied = checkpoints.denied(env)
    unsaved = await checkpoints.editors.unsaved_files(Path("/"))

    def compare() -> str:
        found = trails(history, timeline.last_seq_of(history, Discarded))
        paths = {name: checkpoints.path_of(name) for name in found}
        changed = ChangedFiles(paths, checkpoints.cwd, env.get("HOME"), _UNCHANGED)
        files, parts, size = list[ChangedFile](), list[str](), 0
        for name in sorted(changed.typed(typed_paths) if typed_paths else found):
            now = versions.copy_with_unsaved(unsaved, paths[name])
            if versions.version_of(now) == (before := found[name].first.before):
                continue
            file = ChangedFile(path=name, status="modified" if now else "deleted")
            file.status = file.status if before else "new"
            files.append(file)
            if size <= MAX_DIFF:
                sides = [stored_copy(log, before), now]
                if paths[name] in denied:
                    sides = [replace(each, data=None) if each else None for each in sides]
                parts.append(_diff_file(name, *sides))
                file.added, file.removed = line_counts(parts[-1])
                size += len(parts[-1])
        if len(parts) < len(files):
            parts.append("[The rest is cut. Give /diff a path.]\n")
        return "\n".join([*file_table(files), "", "".join(parts)]) if files else ""

    return await asyncio.to_thread(compare)


def file_table(files: Sequence[ChangedFile | FileHunks]) -> list[str]:
    """Return a line for each file, with its counts of lines and what became of it."""
    names = [printable(file.path) for file in files[:_MAX_ROWS]]
    width, lines = min(max(map(len, names), default=0), _MAX_WIDTH), []
    for name, file in zip(names, files, strict=False):
        remarks = [f"+{file.added} -{file.removed}"] if file.added or file.removed else []
        if isinstance(file, FileHunks) and file.moved_from:
            remarks.append(f"moved from {printable(file.moved_from)}")
        elif file.status != "modified":
            remarks.append(file.status)
        if isinstance(file, FileHunks) and (count := sum(bool(h.conflict) for h in file.hunks)):
            remarks.append(f"{count} in conflict")
        lines.append(f"  {name:{width}}  {', '.join(remarks)}".rstrip())
    return [*lines, f"  and {len(files) - _MAX_ROWS:,} more"] if files[_MAX_ROWS:] else lines


def _diff_file(name: str, old: versions.Copy | None, new: versions.Copy | None) -> str:
    if any(each and (each.data is None or why_not_text(each.data)) for each in (old, new)):
        how = "changed" if new else "deleted"
        return f"{name}: {how if old else 'created'}, and can't be shown\n"
    text = unified_diff(name, old.data if old else None, (new and new.data) or b"")
    if new is None:
        return f"{name}: deleted\n{text}"
    if old is None:
        return text or f"{name}: created\n"
    return text or f"{name}: mode {old.mode:o} is now {new.mode:o}\n"
