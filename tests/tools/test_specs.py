"""What the model and the gate are told of the coding tools."""

from tadka.tools import coding_tools


def test_each_tool_has_its_documented_arguments_and_risk():
    specs = [tool.spec for tool in coding_tools()]
    assert [(s.name, s.risk, *s.input_schema["properties"]) for s in specs] == [
        ("read", "read", "path", "offset", "limit"),
        ("write", "write", "path", "content"),
        ("edit", "write", "path", "old_string", "new_string", "replace_all", "edits"),
        ("find", "read", "pattern", "path"),
        ("search", "read", "pattern", "path", "glob", "ignore_case", "context", "output"),
        ("bash", "exec", "command", "timeout_seconds", "background", "cwd", "tty", "unsandboxed"),
        ("job_output", "read", "job_id", "wait_seconds", "until"),
        ("job_input", "exec", "job_id", "text"),
        ("job_stop", "read", "job_id"),
    ]


def test_the_specs_cost_the_model_few_tokens():
    assert sum(len(tool.spec.model_dump_json()) for tool in coding_tools()) < 5500


def test_the_gate_sees_the_default_path_of_a_search(box):
    assert box.prepare("search", pattern="x").paths == (box.cwd,)
