import json
import os
import stat

import pytest

from tadka_protocol.address import home_folder, records, socket_path
from tadka_protocol.events import ToolStarted, UnknownEvent, parse_event
from tadka_protocol.messages import Usage


def test_fields_are_camel_case_but_arguments_keep_their_keys():
    event = ToolStarted(call_id="c", tool="edit", args={"old_string": None}, title="t")
    assert json.loads(event.model_dump_json()) == {
        "type": "toolStarted",
        "sessionId": "",
        "callId": "c",
        "tool": "edit",
        "args": {"old_string": None},
        "title": "t",
    }


def test_events_blocks_and_fields_of_a_later_release_are_kept():
    event = {"type": "teleported", "sessionId": "s", "seq": 3, "to_where": {"x": [1]}}
    assert isinstance(parse_event(event), UnknownEvent)
    content = [{"type": "video", "frames": 9}, {"type": "text", "text": "hi", "tone": "warm"}]
    message = {"type": "message", "sessionId": "s", "message": {"role": "user", "content": content}}
    message["message"] |= {"role": "critic", "stopReason": "bored"}
    for later in (event, message):
        assert json.loads(parse_event(json.dumps(later)).model_dump_json()) == later


def test_values_of_a_later_release_are_read():
    assert parse_event({"type": "runFinished", "status": "paused"}).status == "paused"
    assert parse_event({"type": "delta", "kind": "args", "text": "", "offset": 0}).kind == "args"


def test_one_unknown_price_makes_the_sum_unknown():
    priced, unpriced = Usage(requests=1, input_tokens=2, cost=0.5), Usage(requests=1)
    assert (Usage() + priced + priced) == Usage(requests=2, input_tokens=4, cost=1.0)
    assert (priced + unpriced + priced).cost is None


def test_two_spellings_of_a_home_name_one_socket(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    homes = {home_folder({"TADKA_HOME": f"{tmp_path}/{name}"}) for name in ("link", "x/../real/")}
    assert homes == {str((tmp_path / "real").resolve())}


def test_a_long_home_gets_a_short_socket_in_a_private_folder():
    first, second = socket_path("/" + "a" * 200), socket_path("/" + "a" * 201)
    assert first != second
    assert len(first) < 100
    assert stat.S_IMODE(os.stat(os.path.dirname(first)).st_mode) == 0o700


@pytest.mark.parametrize(("value", "recorded"), [("", True), ("0", True), ("1", False)])
def test_no_record_is_a_switch(value, recorded):
    assert records({"TADKA_NO_RECORD": value}) is recorded
