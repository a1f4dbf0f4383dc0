"""`/rewind`, `/undo`, `/redo` and `/diff`: showing and taking back what a session did."""

import asyncio
import posixpath
import re

from tadka.kernel.errors import NotFound, UsageError
from tadka.kernel.state import timeline
from tadka.server.changes import rewind
from tadka.server.changes.diff import diff
from tadka.server.review.steps import to_undo
from tadka.server.slash.call import Call, command
from tadka.server.slash.review import unreview
from tadka_protocol.methods import CommandResult, RewindParams, RewindResult
from tadka_protocol.text import printable

_MAX_LINES = 200
_MAX_IN_FOLDER = 100
"""Above this many, the files removed from one folder, such as a virtualenv, share a line."""
_KEEP = re.compile(r"(?<!\S)keep\s+(?=\S)")


@command("/rewind [N] [files|conversation]")
async def _rewind(call: Call) -> CommandResult:
    """List the prompts; or keep the first N, and take back the rest with what they changed."""
    prompts = timeline.prompts(call.live.state.history)
    if not call.arguments:
        starts = (" ".join(event.message.typed[:100].split()) for _, event in prompts)
        lines = [f"{number}. {start}" for number, start in enumerate(starts, 1)]
        advice = "/rewind N keeps the first N of these." if lines else "There is no prompt yet."
        return CommandResult(text="\n".join([*lines, advice]))
    number, _, rest = call.arguments.partition(" ")
    if re.fullmatch(r"@[0-9]{1,9}", number):
        return await _rewind_to(call, int(number[1:]), rest)
    if not re.fullmatch(r"[0-9]{1,9}", number) or int(number) >= len(prompts):
        raise UsageError(
            f"/rewind takes how many prompts to keep, from 0. This session has {len(prompts)}."
        )
    return await _rewind_to(call, prompts[int(number)][0], rest)


@command("/undo [files|conversation] [yes]")
async def _undo(call: Call) -> CommandResult:
    """Take back the last prompt, with what it changed; or a revert that was just made."""
    last = to_undo(call.live.state.history)
    if last and last[0].action == "revert" and call.arguments in ("", "yes"):
        return await unreview(call)
    if not (prompts := timeline.prompts(call.live.state.history)):
        raise NotFound("There is no prompt to undo.")
    return await _rewind_to(call, prompts[-1][0], call.arguments)


@command("/redo")
async def _redo(call: Call) -> CommandResult:
    """Undo the last rewind, if no run has come since."""
    if (last := timeline.to_redo(call.live.state.history)) is None:
        raise NotFound("There is no rewind to undo.")
    part = "files" if last.files else "conversation"
    options = "yes" if last.files == last.conversation else f"{part} yes"
    return await _rewind_to(call, (last.seq or 1) - 1, f"{options} {call.arguments}")


@command("/diff [PATHS]")
async def _diff(call: Call) -> CommandResult:
    """Show how the files that this session changed differ from before it."""
    text = await diff(call.live.checkpoints, call.env, call.arguments)
    return CommandResult(text=text.rstrip("\n") or "No file differs.")


async def _rewind_to(call: Call, at: int, options: str) -> CommandResult:
    """Rewind to the event `at`. If the result may surprise the user, ask for confirmation first."""
    words, kept = options, ""
    if found := _KEEP.search(options):
        words, kept = options[: found.start()], options[found.end() :]
    # `yes` may come as `yes:PLAN`, with the id of the plan that the user was shown.
    flags = {name: value for name, _, value in (word.partition(":") for word in words.split())}
    if not flags.keys() <= {"files", "conversation", "yes"}:
        raise UsageError(
            f"/{call.params.name} has the options `files`, `conversation`, `yes` and `keep PATH`."
        )
    parts = flags.keys() - {"yes"} or {"files", "conversation"}
    params = RewindParams(
        session_id=call.params.session_id,
        at=at,
        files="files" in parts,
        conversation="conversation" in parts,
        dry_run="yes" not in flags and not call.live.state.run,
        plan=flags.get("yes") or None,
    )
    if kept:
        changed = await rewind.changed_files(call.live.checkpoints, at, call.env)
        params.keep = sorted(await asyncio.to_thread(changed.typed, kept))
    result = await rewind.rewind(call.live.checkpoints, params, call.env)
    if params.dry_run and result.show_first:
        confirm = " ".join([f"/rewind @{at}", *sorted(flags), f"yes:{result.plan}"])
        footer = "Nothing is done yet."
        if result.inferred:
            footer = f"* changed while a command ran, so it may be your own work. {footer}"
        text = "\n".join([*_report(result, is_preview=True), footer])
        return CommandResult(text=text, confirm=f"{confirm} keep {kept}" if kept else confirm)
    if params.dry_run:
        params.dry_run, params.plan = False, result.plan
        result = await rewind.rewind(call.live.checkpoints, params, call.env)
    left = len(timeline.prompts(call.live.state.history))
    summary = f"The conversation has {left} prompt{'' if left == 1 else 's'}."
    if not (result.restored or result.git or params.conversation):
        summary = "No file was put back."
    elif call.params.name != "redo":
        summary += " /redo undoes this."
    return CommandResult(text="\n".join([*_report(result, is_preview=False), summary]))


def _report(result: RewindResult, is_preview: bool) -> list[str]:
    """List the files that a rewind leaves alone, restores and removes, and then its notes."""
    restore, remove = ("Would restore", "Would remove") if is_preview else ("Restored", "Removed")
    removed, inferred = set(result.removed), set(result.inferred)
    summed_up: set[str] = set()
    lines = [f"Left alone: {printable(n)} ({result.reasons[n]})" for n in result.conflicts]
    for names in _crowded_folders(result.removed):
        mark = " *" if is_preview and not inferred.isdisjoint(names) else ""
        folder = printable(posixpath.commonpath(names))
        lines.append(f"{remove}: {len(names):,} files in {folder}/{mark}")
        summed_up.update(names)
    for name in (name for name in result.restored if name not in summed_up):
        mark = " *" if is_preview and name in inferred else ""
        lines.append(f"{remove if name in removed else restore}: {printable(name)}{mark}")
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"and {len(lines) - _MAX_LINES:,} more"]
    git = [f"Git: {line}" for line in result.git or ()]
    return [*git, *lines, *result.notes]


def _crowded_folders(names: list[str]) -> list[list[str]]:
    """Group the names by their first folder, and return the groups that are too long to list."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.partition("/")[0], []).append(name)
    return [group for group in groups.values() if len(group) > _MAX_IN_FOLDER]
