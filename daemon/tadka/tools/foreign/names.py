"""What other harnesses call Tadka's tools."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tadka.tools.foreign.conversions import Args, is_set

_NAMES = {
    "read": "read_file read_many_files open_file view view_file view_image NotebookRead "
    "LS list list_dir list_directory list_files Skill activate_skill",
    "write": "write_file write_to_file create_file",
    "edit": "MultiEdit NotebookEdit edit_file replace str_replace replace_in_file",
    "apply_patch": "patch",
    "find": "Glob find_files print_tree",
    "search": "Grep grep_files grep_search search_file_content search_files",
    "bash": "shell shell_command exec_command local_shell container.exec container_exec "
    "run_shell_command execute_command execute_bash",
    "job_output": "BashOutput TaskOutput",
    "job_input": "write_stdin",
    "job_stop": "KillShell KillBash TaskStop",
    "task_create": "",
    "task_update": "TodoWrite update_plan write_todos",
    "task_list": "TodoRead",
    "task_get": "",
    "ask": "AskUserQuestion ask_user request_user_input question",
    "present_plan": "ExitPlanMode",
    "task": "Agent",
    "web_fetch": "",
    "web_search": "google_web_search browser.search",
}
_TEXT_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool")
_EDITOR_COMMANDS = {"view": "read", "create": "write"}
_PREFIX = re.compile(r"(functions|repo_browser|default_api)[.:]")


@dataclass(frozen=True)
class Dialect:
    """What a call means under one name, and not under the tool's other names."""

    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Tadka's arguments, for when the call leaves them out."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Arguments that count as another of the table in `arguments.py`."""


_LISTING = Dialect({"path": "."})
_EDITOR = Dialect(renamed={"command": "editor_command"})
DIALECTS = {
    "Bash": Dialect(renamed={"timeout": "timeout_ms"}),
    "Grep": Dialect({"output": "files"}, {"glob": "include"}),
    "grep_files": Dialect({"output": "files"}),
    "grep_search": Dialect({"ignore_case": True}),
    "search_file_content": Dialect({"ignore_case": True}),
    "print_tree": Dialect({"pattern": "*"}),
    "Skill": Dialect(renamed={"command": "skill"}),
    "activate_skill": Dialect(renamed={"name": "skill"}),
    **dict.fromkeys(("LS", "ls", "list", "list_dir", "list_directory", "list_files"), _LISTING),
    **dict.fromkeys(_TEXT_EDITORS, _EDITOR),
}


def folded(name: str) -> str:
    """Return one form for `file_path`, `filePath` and `FilePath`. A flag like `-C` is kept."""
    return name if name.startswith("-") else name.replace("_", "").lower()


_TOOLS = {folded(name): tool for tool, names in _NAMES.items() for name in (tool, *names.split())}
_NARROWER = {
    *map(folded, ("Skill", "activate_skill", "view_image", "NotebookRead", "NotebookEdit"))
}
"""The tools that can do far less than Tadka's, so that having one is no leave to have that."""


def bare_name(name: str) -> str:
    """Remove a namespace, and the `<|channel|>…` that some servers leave on gpt-oss's calls."""
    prefix = _PREFIX.match(name)
    return name[prefix.end() if prefix else 0 :].partition("<|")[0].strip()


def equivalent_of(name: str) -> str | None:
    """Return the tool that a list of an agent's tools means by this name, if there is one."""
    return None if folded(name) in _NARROWER else _TOOLS.get(folded(name))


def tool_for(name: str, args: Args) -> str | None:
    """Return the name of the Tadka tool that does what this call asks, if there is one."""
    if name in _TEXT_EDITORS:
        return _EDITOR_COMMANDS.get(str(args.get("command")), "edit")
    if name == "write_stdin" and not args.get("chars"):
        return "job_output"
    if name == "list_files" and is_set(args.get("recursive")):
        return "find"
    return _TOOLS.get(folded(name))
