"""What other harnesses call the arguments of Tadka's tools.

Case and underscores don't count. An argument that is in no table stays as it is, so the tool
refuses it and shows the right call.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tadka.tools.foreign import conversions as to
from tadka.tools.foreign.conversions import Conversion


@dataclass(frozen=True)
class Arguments:
    """The foreign arguments of one tool. Several names in one text are separated by spaces."""

    renamed: Mapping[str, str] = field(default_factory=dict)
    """Each of Tadka's arguments, with its other names."""
    dropped: str = ""
    """Those without which the call does the same, or only shows more."""
    converted: Mapping[str, Conversion] = field(default_factory=dict)
    """Those whose value changes too. They apply in this order, after the renamed ones."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Those that Tadka can't honour, with what to do instead. They are dropped if not set."""
    listed: str = ""
    """Those that hold a list, each of whose items becomes a call of its own."""


ALWAYS_DROPPED = "description explanation justification reason task_progress wait_for_previous"

_FILE = "file_path filename file notebook_path"
_FOLDER = "dir_path directory"
_LIMITS = "limit head_limit max_results max_matches_per_file total_max_matches"
_JOB = {"id bash_id shell_id task_id session_id": to.job_id}
_FOR_IGNORED = "Give the ignored folder as path, or use bash."

ARGUMENTS = {
    "read": Arguments(
        renamed={"path": f"{_FILE} {_FOLDER}", "offset": "start_line line_start"},
        dropped="editor_command detail allow_large depth recursive ignore file_filtering_options "
        "respect_git_ignore use_default_excludes",
        converted={
            "absolute_path": to.path_with_lines_from_zero,
            "end_line line_end": to.last_line,
            "view_range": to.line_range,
            "pages": to.page_range,
            "skill": to.skill_link,
        },
        listed="paths include files",
    ),
    "write": Arguments(
        renamed={"path": _FILE, "content": "contents file_text text"},
        dropped="editor_command line_count",
        refused={"append": "Use edit to add to a file."},
    ),
    "edit": Arguments(
        renamed={
            "path": _FILE,
            "old_string": "old_str old_text",
            "new_string": "new_str new_text",
            "replace_all": "allow_multiple",
        },
        dropped="instruction",
        converted={
            "editor_command": to.editor_command,
            "expected_replacements": to.one_replacement,
        },
        refused={
            "new_source cell_id edit_mode": "Read the notebook, then give text that it shows as "
            "old_string, and its new form as new_string. A line `# %% [code]` starts a new cell.",
        },
    ),
    "apply_patch": Arguments(renamed={"patch": "input patch_text diff content"}),
    "find": Arguments(
        renamed={"pattern": "glob", "path": _FOLDER},
        dropped=f"{_LIMITS} depth case_sensitive respect_gemini_ignore",
        converted={"recursive": to.every_file, "respect_git_ignore": to.only_true(_FOR_IGNORED)},
    ),
    "search": Arguments(
        renamed={
            "pattern": "query regex",
            "path": f"{_FOLDER} {_FILE}",
            "ignore_case": "-i case_insensitive",
        },
        dropped=f"{_LIMITS} -n -o -r",
        converted={
            "include include_pattern file_pattern": to.one_glob,
            "type": to.file_type,
            "output_mode": to.output_mode,
            "names_only -l": to.names_only,
            "-C context_lines": to.lines_around("context"),
            "-B before": to.lines_around("before"),
            "-A after": to.lines_around("after"),
            "case_sensitive": to.case_sensitive,
            "fixed_strings literal -F": to.pattern_as_plain_text,
            "multiline": to.pattern_across_lines,
        },
        refused={
            "offset": "Narrow the pattern, the path or the glob to see other matches.",
            "exclude_pattern -v": "Leave it out, or use grep -v in bash.",
            "no_ignore": _FOR_IGNORED,
        },
    ),
    "bash": Arguments(
        renamed={
            "command": "cmd",
            "cwd": "workdir working_directory dir_path directory",
            "background": "run_in_background is_background",
            "unsandboxed": "dangerously_disable_sandbox with_escalated_permissions",
        },
        dropped="login max_output_tokens prefix_rule delay_ms requires_approval allowed_domains",
        converted={
            "timeout": to.timeout_of_either_unit,
            "timeout_ms": to.milliseconds_as("timeout_seconds"),
            "yield_time_ms": to.yield_time,
            "sandbox_permissions": to.sandbox_permissions,
            "shell": to.only_bash,
        },
        refused={
            "restart": "Each call is a new shell already. Give the next command.",
            "additional_permissions": "Leave it out, or set unsandboxed.",
        },
    ),
    "job_output": Arguments(
        dropped="chars filter max_output_tokens",
        converted={
            **_JOB,
            "timeout yield_time_ms": to.milliseconds_as("wait_seconds"),
            "block": to.wait_if_blocking,
        },
    ),
    "job_input": Arguments(
        renamed={"text": "chars input"}, dropped="yield_time_ms max_output_tokens", converted=_JOB
    ),
    "job_stop": Arguments(converted=_JOB),
    "task_create": Arguments(renamed={"subject": "title content"}, dropped="active_form metadata"),
    "task_update": Arguments(
        renamed={"task_id": "id"},
        dropped="active_form metadata owner",
        converted={"status": to.task_status, "todos plan": to.task_list},
    ),
    "task_list": Arguments(),
    "task_get": Arguments(renamed={"task_id": "id"}),
    "ask": Arguments(
        dropped="id header type placeholder multi_select multiple metadata",
        converted={"options": to.option_labels},
        listed="questions",
    ),
    "present_plan": Arguments(
        dropped="allowed_prompts", refused={"plan_filename": "Give the plan's whole text as plan."}
    ),
    "task": Arguments(
        renamed={"agent": "subagent_type"},
        dropped="model effort name run_in_background",
        refused={
            "resume": "A sub-agent starts afresh, so say all that it needs in prompt.",
            "isolation": "A sub-agent works in your folder. Leave it out if that will do.",
        },
    ),
    "web_fetch": Arguments(dropped="format timeout", converted={"prompt": to.url_in_prompt}),
    "web_search": Arguments(
        dropped="num_results max_results topn source",
        converted={"allowed_domains": to.only_sites, "blocked_domains": to.without_sites},
    ),
}
