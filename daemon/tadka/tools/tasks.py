"""The tools for the task list, which is kept in the session's state."""

from collections import defaultdict
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from tadka.kernel.errors import ToolError
from tadka.kernel.seams.tool import Action, ToolContext
from tadka.tools.decorator import WrappedTool, tool
from tadka_protocol.events import Task

MAX_TASKS, MAX_SUBJECT = 200, 200
_Subject = Annotated[str, Field(max_length=MAX_SUBJECT)]
_Description = Annotated[str, Field(max_length=10_000)]
_Id = Annotated[str, Field(coerce_numbers_to_str=True)]
_Status = Literal["pending", "in_progress", "completed", "cancelled"]
_OPEN = ("pending", "in_progress")


class _Item(BaseModel, extra="forbid", defer_build=True):
    subject: Annotated[_Description, Field(pattern=r"\S")]
    status: _Status = "pending"


# The task tools touch nothing but the session, so they need no approval.
@tool(risk="read")
async def task_create(
    context: ToolContext, subject: _Subject, description: _Description = ""
) -> str:
    """Add a step to the task list that the user sees. Use it for work of three steps or more."""
    tasks = context.state.tasks
    if not (subject := " ".join(subject.split())):
        raise ToolError("The subject is empty. Say in a few words what is to be done.")
    open_tasks = [task for task in tasks.values() if task.status in _OPEN]
    if len(open_tasks) >= MAX_TASKS:
        raise ToolError(f"{MAX_TASKS} tasks are open. Complete or cancel some first.")
    task = Task(task_id=str(len(tasks) + 1), subject=subject, description=description)
    context.record(task)
    return f"Created task {task.task_id}."


@tool(name="task_update", risk="read")
async def _update_one(
    context: ToolContext,
    task_id: _Id,
    status: _Status | None = None,
    subject: _Subject = "",
    description: _Description = "",
) -> str:
    """Change a task. Mark it in_progress as you begin, and completed only when it is done."""
    old = _find_task(context, task_id)
    task = Task(
        task_id=old.task_id,
        status=status or old.status,
        subject=" ".join(subject.split()) or old.subject,
        description=description or old.description,
    )
    context.record(task)
    return task.line


@tool(name="task_update", risk="read")
async def _update_all(
    context: ToolContext, tasks: Annotated[list[_Item], Field(max_length=MAX_TASKS)]
) -> str:
    """Make the task list match this one. A task is known by its subject."""
    unmatched: dict[str, list[Task]] = defaultdict(list)
    for task in sorted(context.state.tasks.values(), key=lambda task: task.status not in _OPEN):
        unmatched[task.subject].append(task)
    lines = []
    for item in tasks:
        text = " ".join(item.subject.split())
        if same := unmatched[text[:MAX_SUBJECT]]:
            task = _set_status(context, same.pop(0), item.status)
        else:
            task = Task(
                task_id=str(len(context.state.tasks) + 1),
                subject=text[:MAX_SUBJECT],
                description=text if len(text) > MAX_SUBJECT else "",
                status=item.status,
            )
            context.record(task)
        lines.append(task.line)
    for task in chain.from_iterable(unmatched.values()):
        if task.status in _OPEN:
            lines.append(_set_status(context, task, "cancelled").line)
    return "\n".join(lines) or "No task is open."


def _set_status(context: ToolContext, old: Task, status: _Status) -> Task:
    task = Task(
        task_id=old.task_id, subject=old.subject, description=old.description, status=status
    )
    if status != old.status:
        context.record(task)
    return task


def _prepare_update(args: dict[str, Any], context: ToolContext) -> Action:
    """Change one task, or all. The whole list is not in the schema: `TodoWrite` becomes it."""
    return (_update_all if "tasks" in args else _update_one).prepare(args, context)


task_update = WrappedTool(_update_one, _prepare_update)


@tool(risk="read")
async def task_list(context: ToolContext) -> str:
    """List the tasks."""
    return "\n".join(task.line for task in context.state.tasks.values()) or "There are no tasks."


@tool(risk="read")
async def task_get(context: ToolContext, task_id: _Id) -> str:
    """Show a task with its description."""
    task = _find_task(context, task_id)
    return f"{task.line}\n{task.description}".strip()


def _find_task(context: ToolContext, task_id: str) -> Task:
    if task := context.state.tasks.get(task_id.removeprefix("#")):
        return task
    raise ToolError(f"There is no task {task_id[:40]!r}. task_list shows their ids.")
