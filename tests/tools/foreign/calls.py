"""Calls as other harnesses' models write them, with what each must come to."""

from dataclasses import dataclass, field

from tadka.testing import tool_call as c
from tadka_protocol.messages import ToolCall

APP = "one = 1\ntwo = 2\nthree = 3\nfour = 4\n"
FILES = {
    "app.py": APP,
    "src/lib.py": "def f(x):\n    return x  # TODO\n",
    "src/ui.ts": "// TODO\n",
    "notes.txt": "todo: the answer is 42.\n",
}
CHANGED = {"app.py": APP.replace("two = 2", "two = 22")}
LIB_CHANGED = {"src/lib.py": "def f(x):\n    return '$x'\n"}
LINES_2_3 = "2\ttwo = 2\n3\tthree = 3\n[Lines 2-3"
PATCH = "*** Begin Patch\n*** Update File: app.py\n@@\n-two = 2\n+two = 22\n*** End Patch"
LIB_PATCH = (
    "*** Begin Patch\n*** Update File: lib.py\n@@\n-    return x  # TODO\n+    return '$x'\n"
    "*** End Patch"
)
DOCUMENT = f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"
LIB_DOCUMENT = f"apply_patch <<EOF\n{LIB_PATCH}\nEOF"
TWO = {"old_string": "two = 2", "new_string": "two = 22"}
COLOUR = {
    "question": "Which colour?",
    "header": "Colour",
    "options": [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}],
}


@dataclass
class Row:
    """In a call's text, `ROOT` stands for the project's folder and `SITE` for a local server."""

    call: ToolCall
    tool: str
    says: str = ""
    """A part of the result."""
    lacks: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    """The files that it changes."""
    fails: bool = False
    mode: str = "default"

    def __str__(self):
        return f"{self.call.name}({','.join(self.call.args)})"


CLAUDE_CODE = [
    Row(c("Read", file_path="ROOT/app.py"), "read", "1\tone = 1\n2\t"),
    Row(c("Read", file_path="ROOT/app.py", offset=2, limit=2), "read", LINES_2_3),
    Row(c("LS", path="ROOT/src", ignore=["*.log"]), "read", "lib.py\nui.ts"),
    Row(c("Write", file_path="ROOT/new.txt", content="[1]"), "write", files={"new.txt": "[1]"}),
    Row(c("Edit", file_path="ROOT/app.py", **TWO, replace_all=False), "edit", files=CHANGED),
    Row(
        c("MultiEdit", file_path="app.py", edits=[TWO, {"old_string": "one", "new_string": "1"}]),
        "edit",
        files={"app.py": CHANGED["app.py"].replace("one", "1")},
    ),
    Row(c("Glob", pattern="**/*.ts", path="ROOT"), "find", "src/ui.ts", "lib.py"),
    Row(c("Glob", pattern="ROOT/**/*.py"), "find", "app.py\nsrc/lib.py"),
    Row(c("Glob", pattern="ROOT/*.py", path="src"), "find", "app.py", "lib.py"),
    Row(c("Glob", pattern="../app.py", path="src"), "find", "app.py", "lib.py"),
    Row(c("Grep", pattern="TODO"), "search", "src/lib.py\nsrc/ui.ts", "return"),
    Row(c("Grep", pattern="TODO", output_mode="content", **{"-n": True}), "search", "ui.ts:1:// T"),
    Row(c("Grep", pattern="todo", output_mode="count", **{"-i": True}), "search", "src/ui.ts:1"),
    Row(c("Grep", pattern="two", output_mode="content", **{"-C": 1}), "search", "1-one", "four"),
    Row(c("Grep", pattern="two", output_mode="content", **{"-A": 2, "-B": 1}), "search", "4-four"),
    Row(c("Grep", pattern="two", **{"-A": 45}), "search", "4-four", "one"),
    Row(c("Grep", pattern="two", **{"-B": 1}), "search", "1-one", "three"),
    Row(c("Grep", pattern="TODO", type="py", head_limit=5, offset=0), "search", "lib.py", "ui.ts"),
    Row(c("Grep", pattern="(?i)todo", glob="*.ts,*.txt"), "search", "notes.txt\nsrc/ui.ts", "lib"),
    Row(c("Grep", pattern="one.*four", multiline=True), "search", "app.py", "No matches"),
    Row(c("Bash", command="echo hi", description="Say hi", timeout=120000), "bash", "hi\n[Exit"),
    Row(c("Bash", command="sleep 600", timeout=50), "bash", "after 0.05 s", fails=True),
    Row(c("Bash", command="sleep 600", run_in_background=True), "bash", "Started job"),
    Row(c("BashOutput", bash_id="job1", filter="r.*"), "job_output", "job1"),
    Row(c("TaskOutput", task_id="job1", block=True, timeout=10), "job_output", "job1"),
    Row(c("KillShell", shell_id="job1"), "job_stop", "job1"),
    Row(
        c("TodoWrite", todos=[{"content": "Test", "status": "in_progress", "activeForm": "At it"}]),
        "task_update",
        "1. [in_progress] Test",
    ),
    Row(c("TaskCreate", subject="A", description="B", activeForm="C"), "task_create", "task 1"),
    Row(c("TaskUpdate", taskId="9", status="deleted"), "task_update", "no task '9'", fails=True),
    Row(c("WebFetch", url="SITE/", prompt="Sum it up"), "web_fetch", "home"),
    Row(c("WebSearch", query="okapi", allowed_domains=["a.test"]), "web_search", "Okapi"),
    Row(c("Task", description="Look", prompt="Look.", subagent_type="Explore"), "task", "done"),
    Row(c("Agent", prompt="Look.", subagent_type="explore", model="haiku"), "task", "done"),
    Row(c("AskUserQuestion", questions=[COLOUR | {"multiSelect": False}]), "ask", "Blue: cold"),
    Row(c("ExitPlanMode", plan="1. Do it"), "present_plan", "approved the plan", mode="plan"),
]
CODEX = [
    Row(c("shell", command=["bash", "-lc", "ls | cat"], workdir="ROOT/src"), "bash", "lib.py\nui"),
    Row(c("shell", command=["echo", "$HOME; a  b"], timeout_ms=10000), "bash", "$HOME; a  b\n"),
    Row(c("shell", command=["sleep", "600"], timeout_ms=50), "bash", "after 0.05 s", fails=True),
    Row(c("shell_command", command="ls", workdir="src", login=False), "bash", "ui.ts"),
    Row(
        c("exec_command", cmd="sleep 0.05; echo hi", yield_time_ms=1, max_output_tokens=2000),
        "bash",
        "hi\n[Exit code 0",
    ),
    Row(c("exec_command", cmd="echo hi", sandbox_permissions="use_default"), "bash", "hi\n"),
    Row(c("write_stdin", session_id=1, chars="6*7\n", yield_time_ms=250), "job_input", "got 42"),
    Row(c("write_stdin", session_id=1, chars="", yield_time_ms=10), "job_output", "job1"),
    Row(c("view_image", path="ROOT/dot.png"), "read", "is an image"),
    Row(c("read_file", file_path="ROOT/app.py", offset=2, limit=2), "read", LINES_2_3),
    Row(c("list_dir", dir_path="ROOT/src", depth=2), "read", "lib.py"),
    Row(c("grep_files", pattern="TODO", include="*.ts", limit=9), "search", "src/ui.ts", "//"),
    Row(
        c("update_plan", explanation="Start", plan=[{"step": "Read", "status": "completed"}]),
        "task_update",
        "1. [completed] Read",
    ),
    Row(c("request_user_input", questions=[COLOUR | {"id": "colour"}]), "ask", "Blue"),
    Row(c("apply_patch", input=PATCH), "apply_patch", files=CHANGED),
    Row(c("shell", command=["apply_patch", PATCH]), "apply_patch", files=CHANGED),
    Row(c("shell", command=["bash", "-lc", DOCUMENT]), "apply_patch", files=CHANGED),
    Row(c("shell", command=["/bin/zsh", "-lc", DOCUMENT]), "apply_patch", files=CHANGED),
    Row(c("bash", command=DOCUMENT), "apply_patch", files=CHANGED),
    Row(c("bash", command=f'bash -lc "{DOCUMENT}"'), "apply_patch", files=CHANGED),
    Row(c("bash", command=f"cd 'ROOT/src' && {LIB_DOCUMENT}"), "apply_patch", files=LIB_CHANGED),
    Row(c("exec_command", cmd=LIB_DOCUMENT, workdir="src"), "apply_patch", files=LIB_CHANGED),
    Row(
        c("shell", command=["applypatch", LIB_PATCH], workdir="src"),
        "apply_patch",
        files=LIB_CHANGED,
    ),
]
GEMINI_CLI = [
    Row(c("read_file", file_path="app.py", start_line=2, end_line=3), "read", LINES_2_3),
    Row(c("read_file", absolute_path="ROOT/app.py", offset=1, limit=2), "read", LINES_2_3),
    Row(c("read_many_files", include=["notes.txt"]), "read", "42"),
    Row(c("list_directory", dir_path="src"), "read", "lib.py"),
    Row(c("write_file", file_path="a/b.txt", content="true"), "write", files={"a/b.txt": "true"}),
    Row(c("replace", file_path="app.py", instruction="Fix", **TWO), "edit", files=CHANGED),
    Row(c("replace", file_path="app.py", expected_replacements=1, **TWO), "edit", files=CHANGED),
    Row(c("glob", pattern="*.py", dir_path="src", case_sensitive=False), "find", "lib.py", "app"),
    Row(c("search_file_content", pattern="todo", include="*.ts"), "search", "ui.ts:1:", "notes"),
    Row(c("grep_search", pattern="todo", case_sensitive=True), "search", "notes.txt:1:", "ui.ts"),
    Row(c("grep_search", pattern="f(x)", fixed_strings=True, after=1), "search", "-2-    return"),
    Row(c("grep_search", pattern="42", names_only=True), "search", "notes.txt", "answer"),
    Row(c("run_shell_command", command="ls", dir_path="src", description="List"), "bash", "ui.ts"),
    Row(
        c("write_todos", todos=[{"description": "Wait", "status": "blocked"}]),
        "task_update",
        "1. [pending] Wait",
    ),
    Row(c("web_fetch", prompt="Sum up SITE/, in a line."), "web_fetch", "home"),
    Row(c("google_web_search", query="okapi"), "web_search", "Okapi"),
]
EDITOR = "str_replace_based_edit_tool"
OTHERS = [
    Row(c("read", filePath="ROOT/app.py"), "read", "1\tone"),
    Row(c("list"), "read", "app.py"),
    Row(c("edit", filePath="app.py", oldString="= 2", newString="= 22"), "edit", files=CHANGED),
    Row(c("edit", path="app.py", edits=[{"oldText": "2", "newText": "22"}]), "edit", files=CHANGED),
    Row(c("grep", pattern="TODO", include="*.py"), "search", "src/lib.py:2:", "ui.ts"),
    Row(c("webfetch", url="SITE/", format="markdown"), "web_fetch", "home"),
    Row(c("execute_command", command="echo hi", requires_approval=False), "bash", "hi\n"),
    Row(c("write_to_file", path="n", content="x", line_count=1), "write", files={"n": "x"}),
    Row(c("search_files", path=".", regex="T.DO", file_pattern="*.ts"), "search", "ui.ts", "lib"),
    Row(c("list_files", path=".", recursive="true"), "find", "src/lib.py"),
    Row(c("list_files", path=".", recursive="false"), "read", "app.py", "lib.py"),
    Row(c("read_file", files=[{"path": "notes.txt"}]), "read", "42"),
    Row(c(EDITOR, command="view", path="ROOT/app.py", view_range=[2, 3]), "read", LINES_2_3),
    Row(c(EDITOR, command="view", path="app.py", view_range=[3, -1]), "read", "4\tfour", "two"),
    Row(c(EDITOR, command="create", path="n", file_text="x\n"), "write", files={"n": "x\n"}),
    Row(
        c("str_replace_editor", command="str_replace", path="app.py", old_str="two = 2\n"),
        "edit",
        files={"app.py": APP.replace("two = 2\n", "")},
    ),
    Row(c("container.exec", cmd=["bash", "-lc", "echo hi"], timeout=10000), "bash", "hi\n"),
    Row(c("repo_browser.open_file", path="app.py", line_start=2, line_end=3), "read", LINES_2_3),
    Row(c("repo_browser.print_tree", path="", depth=2), "find", "src/ui.ts"),
    Row(c("repo_browser.search", path="", query="42", max_results=20), "search", "notes.txt:1"),
    Row(c("repo_browser.apply_patch", patch=PATCH), "apply_patch", files=CHANGED),
    Row(c("functions.read<|channel|>commentary", path="notes.txt"), "read", "42"),
    Row(c("bash", cmd="echo hi", timeout=30, cwd=None), "bash", "hi\n"),
    Row(c("bash", command='["bash", "-lc", "echo hi"]', background="False"), "bash", "hi\n[Exit"),
    Row(c("read", path="app.py", offset="2", limit="2"), "read", LINES_2_3),
    Row(c("ask", question="Which?", options='["Red", "Blue"]'), "ask", "answered: Blue"),
    Row(
        c("edit", path="app.py", edits='[{"old_string": "2", "new_string": "22"}]'),
        "edit",
        files=CHANGED,
    ),
]
WORKING = [*CLAUDE_CODE, *CODEX, *GEMINI_CLI, *OTHERS]

REFUSED = [
    Row(c("Grep", pattern="x", offset=20), "search", "Narrow the pattern"),
    Row(c("Grep", pattern="x", type="cobol"), "search", "with glob"),
    Row(c("Grep", pattern="x", **{"-w": True}), "search", "search(pattern, path?"),
    Row(c("Grep", pattern="x", **{"-C": "some"}), "search", "-C can't be used"),
    Row(c("grep_search", pattern="x", exclude_pattern="y"), "search", "grep -v in bash"),
    Row(c("glob", pattern="*", respect_git_ignore=False), "find", "ignored folder as path"),
    Row(c("Read", file_path="app.py", path="notes.txt"), "read", "path is given twice"),
    Row(c("read_file", path="app.py", start_line=3, end_line=2), "read", "read(path, offset, l"),
    Row(c("Read", file_path="a.pdf", pages="1,3"), "read", "the first page as offset"),
    Row(c("read_many_files", paths=["app.py"] * 21), "read", "a call of read for each"),
    Row(c("write_file", path="app.py", content="x", append=True), "write", "Use edit"),
    Row(c("replace", file_path="app.py", expected_replacements=2, **TWO), "edit", "replace_all"),
    Row(c("replace_in_file", path="app.py", diff="------- SEARCH"), "edit", "old_string"),
    Row(c("NotebookEdit", notebook_path="a.ipynb", new_source="1"), "edit", "Read the notebook"),
    Row(c(EDITOR, command="insert", path="app.py", insert_line=1), "edit", "a nearby line"),
    Row(c("bash", restart=True), "bash", "a new shell"),
    Row(c("shell", command=["env"], env={"A": "1"}), "bash", "bash(command, timeout_seconds?"),
    Row(c("exec_command", cmd="ls", shell="fish"), "bash", "run in bash"),
    Row(c("bash", command=f"touch a && {DOCUMENT}"), "bash", "Call apply_patch(patch)"),
    Row(c("bash", command=f"apply_patch <<E && touch a\n{PATCH}\nE"), "bash", "no part of this"),
    Row(c("bash", command=f"{DOCUMENT}rm notes.txt"), "bash", "no part of this"),
    Row(c("bash", command=DOCUMENT * 2), "bash", "Call apply_patch(patch)"),
    Row(c("Task", prompt="Go", subagent_type="general-purpose"), "task", "['explore', 'plan']"),
    Row(c("Task", prompt="Go", subagent_type="Explore", resume="a1"), "task", "starts afresh"),
    Row(c("ExitPlanMode"), "present_plan", "present_plan(plan)"),
    Row(c("web_fetch", prompt="Compare SITE/a and SITE/b"), "web_fetch", "one address as url"),
    Row(c("TodoWrite", todos=[{"status": "pending"}]), "task_update", "subject"),
]
