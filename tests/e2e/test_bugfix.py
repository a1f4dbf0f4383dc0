import pytest

from tests.support.bugfix import fix_a_bug
from tests.support.schema import check_event, check_result


@pytest.mark.parametrize("wire", ["anthropic", "openai", "openai-responses", "ollama"])
def test_a_model_fixes_a_bug_and_all_that_is_sent_fits_the_schema(home, server, wire, project):
    client = fix_a_bug(home, server, wire, project)
    for event in client.events:
        check_event(event)
    for method in ("session/get", "session/list", "session/history", "command/list"):
        check_result(method, client.call(method))
