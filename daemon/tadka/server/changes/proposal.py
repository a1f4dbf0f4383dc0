"""The two sides of the change that a question proposes, for an editor's diff view."""

import asyncio
from pathlib import Path

from tadka.kernel.errors import QuestionClosed, ToolError, UsageError
from tadka.kernel.seams.workspace import Workspace
from tadka.kernel.secrets import without_keys
from tadka.kernel.state.state import State
from tadka.tools import edit
from tadka.tools.diff import unified_diff
from tadka.tools.patch import tool as patch
from tadka.tools.results import display_path, reporting_os_errors
from tadka.tools.text import Document
from tadka_protocol.diffs import TITLE
from tadka_protocol.methods import Proposal

_BYTES_AFTER = {
    "write": edit.bytes_after_write,
    "edit": edit.bytes_after_edit,
    "apply_patch": patch.bytes_after_patch,
}
"""For each tool, what a call of it would leave in its one file."""


async def proposal(state: State, workspace: Workspace, question_id: str) -> Proposal:
    """Work out the file before and after the change. Fail if that is not the question's diff."""
    if (question := state.questions.get(question_id)) is None:
        raise QuestionClosed(f"The question {question_id!r} is not open.")
    if not (question.diff and question.paths):
        raise UsageError("This question proposes no file. Show its title and options.")
    if question.diff.startswith(TITLE):
        raise UsageError("This change is not the text of one file. Show its `diff`.")
    path = Path(question.paths[0])
    name, is_new = display_path(path, workspace), question.diff.startswith("--- /dev/null")
    try:
        with reporting_os_errors(f"read {name}"):
            before = None if is_new else await workspace.read(path)
        old = before.data if before else None
        if (bytes_after := _BYTES_AFTER.get(question.tool or "")) is None:
            raise ToolError("It is not the text of one file.")
        new = await asyncio.to_thread(bytes_after, name, question.args or {}, before)
        if without_keys(await asyncio.to_thread(unified_diff, name, old, new)) != question.diff:
            raise ToolError("It has changed since the question was put.")
    except ToolError as error:
        raise UsageError(f"The change to {name} can only be shown as its `diff`. {error}") from None
    return Proposal(
        path=str(path), before=None if old is None else Document(old).view, after=Document(new).view
    )
