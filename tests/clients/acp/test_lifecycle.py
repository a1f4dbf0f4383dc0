"""How turns end, and how sessions are resumed and closed, held to the official library's schema."""

import asyncio
import threading

import pytest
import pytest_asyncio

from tests.clients.acp.test_acp import EDIT, Zed, acp, schema, until
from tests.support.model_server import ModelServer, Reply, call

pytestmark = [pytest.mark.slow, pytest.mark.asyncio(loop_scope="module")]

RESULTS = {
    "initialize": "InitializeResponse",
    "session/new": "NewSessionResponse",
    "session/load": "LoadSessionResponse",
    "session/resume": "ResumeSessionResponse",
    "session/list": "ListSessionsResponse",
    "session/close": "CloseSessionResponse",
    "session/delete": "DeleteSessionResponse",
    "session/set_title": "SetSessionTitleResponse",
    "session/set_config_option": "SetSessionConfigOptionResponse",
    "session/prompt": "PromptResponse",
}
PARAMS = {
    "session/update": "SessionNotification",
    "session/request_permission": "RequestPermissionRequest",
    "$/cancel_request": "CancelRequestNotification",
}


class Wire:
    """Keeps what Tadka sent. The library mends a bad field in silence, so `check` compares."""

    def __init__(self):
        self.methods, self.sent = {}, []

    def __call__(self, event):
        message = event.message
        if event.direction == "outgoing":
            if "method" in message:
                self.methods[message.get("id")] = message["method"]
        elif "method" in message:
            self.sent.append((PARAMS[message["method"]], message["params"]))
        elif "result" in message:
            self.sent.append((RESULTS[self.methods[message["id"]]], message["result"]))

    def check(self):
        while self.sent:
            name, sent = self.sent.pop()
            parsed = getattr(schema, name).model_validate(sent)
            assert parsed.model_dump(mode="json", by_alias=True, exclude_unset=True) == sent


@pytest.fixture(scope="module")
def server():
    with ModelServer() as server:
        yield server


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def _editor(_running_home, server):
    zed, wire, home = Zed(), Wire(), _running_home
    options = {"env": home.env | server.env("anthropic"), "observers": [wire]}
    async with acp.spawn_agent_process(zed, home.program, "acp", **options) as (zed.agent, _):
        zed.hello = await zed.agent.initialize(1)
        yield zed, wire


@pytest_asyncio.fixture(loop_scope="module")
async def zed(_editor, server, project):
    zed, wire = _editor
    yield await zed.start(project)
    await zed.agent.close_session(zed.id)
    zed.close_session()
    server.reset()
    wire.check()


async def test_each_way_for_a_run_to_end_has_its_stop_reason(zed, server):
    server.script(Reply("Half", stop="length"))
    assert await zed.say("go") == "max_tokens"
    server.script(*[call("read", path="notes.txt")] * 10)
    assert await zed.say("go") == "max_turn_requests"
    assert "The model is stuck" in zed.text()
    server.script(Reply(status=400, error="Not today."), "Now it works.")
    with pytest.raises(acp.RequestError, match=r"Not today.*/retry"):
        await zed.say("go")
    assert await zed.say("/retry") == "end_turn"
    assert "Now it works." in zed.text()


async def test_a_refused_prompt_is_forgotten_unless_work_was_done(zed, server):
    server.script(Reply("No.", stop="refusal"), "Yes.")
    assert await zed.say("A forbidden thing.") == "refusal"
    assert await zed.say("Another thing.") == "end_turn"
    assert "forbidden" not in str(server.requests[-1].body["messages"])
    server.script(EDIT, Reply("No.", stop="refusal"))
    with pytest.raises(acp.RequestError, match="declined"):
        await zed.say("Edit.")


async def test_a_refusal_does_not_take_the_reviews_comments_away(zed, server):
    await zed.say("/comment notes.txt:1 A careful comment.")
    server.script(Reply("No.", stop="refusal"), "Yes.")
    with pytest.raises(acp.RequestError, match="declined"):
        await zed.say("/comments send")
    await zed.say("/retry")
    assert "A careful comment." in str(server.requests[-1].body["messages"])


async def test_the_thought_level_is_the_effort(zed, client):
    [level] = [each for each in zed.session.config_options if each.category == "thought_level"]
    assert level.current_value == "default"
    changed = await zed.agent.set_config_option(level.id, zed.id, "high")
    assert changed.config_options[-1].current_value == "high"
    assert client.request("session/get", {"sessionId": zed.id})["effort"] == "high"
    await zed.say("/effort low")
    await until(
        lambda: any(
            update.config_options[-1].current_value == "low"
            for update in zed.of("config_option_update")
        )
    )
    with pytest.raises(acp.RequestError, match="one of: default, auto, none"):
        await zed.agent.set_config_option(level.id, zed.id, "huge")


async def test_closing_ends_the_editors_turn_and_resuming_replays_nothing(zed, server, project):
    assert zed.hello.agent_capabilities.session_capabilities.close is not None
    server.script(Reply("Half of it", hold=threading.Event()), "Again.")
    saying = asyncio.create_task(zed.say("go"))
    await until(zed.text)
    await zed.agent.close_session(zed.id)
    assert await saying == "cancelled"
    with pytest.raises(acp.RequestError, match="not open here"):
        await zed.say("go")
    zed.updates.clear()
    resumed = await zed.agent.resume_session(zed.id, str(project))
    assert resumed.modes.current_mode_id == "default"
    assert await zed.say("more") == "end_turn"
    assert zed.text().startswith("Again.")
    assert not zed.of("user_message_chunk")


async def test_another_clients_run_outlasts_a_close_and_asks_on_resuming(
    zed, server, client, notes
):
    server.script(EDIT, "Done.")
    run_id = client.prompt("Edit.")
    client.next("question")
    zed.choose = None
    await zed.agent.load_session(str(notes.parent), client.session_id, mcp_servers=[])
    await until(lambda: zed.asked)
    await zed.agent.close_session(client.session_id)
    assert client.call("session/get")["status"] == "waiting"
    zed.choose = "once"
    await zed.agent.resume_session(client.session_id, str(notes.parent))
    assert (await asyncio.to_thread(client.wait, run_id))["status"] == "completed"
    assert notes.read_text() == "The answer is 43.\n"
    await zed.agent.close_session(client.session_id)


async def test_a_loaded_session_shows_refused_calls_and_why_it_failed(zed, server, client, project):
    server.script(EDIT, Reply(status=400, error="Not today."))
    client.run("Edit.", unattended=True)
    await zed.agent.load_session(str(project), client.session_id, mcp_servers=[])
    assert [each.title for each in zed.of("tool_call")] == ["edit notes.txt"]
    assert "Not today." in zed.text()
    await zed.agent.close_session(client.session_id)


async def test_a_session_takes_more_folders_and_is_renamed_and_deleted(zed, client, tmp_path):
    (more := tmp_path.resolve() / "more").mkdir()
    await zed.start(tmp_path, additional_directories=[str(more)])
    assert client.request("session/get", {"sessionId": zed.id})["addDirs"] == [str(more)]
    with pytest.raises(acp.RequestError, match="absolute path"):
        await zed.agent.new_session(str(tmp_path), additional_directories=["more"], mcp_servers=[])
    await zed.agent.set_session_title(zed.id, " A new\nname ")
    listed = await zed.agent.list_sessions(cwd=str(tmp_path))
    assert [each.title for each in listed.sessions] == ["A new name"]
    for _ in range(2):
        await zed.agent.delete_session(zed.id)
    assert (await zed.agent.list_sessions(cwd=str(tmp_path))).sessions == []


async def test_the_review_is_in_slash_commands_and_each_step_is_shown_once(zed, server, client):
    [offered] = await until(lambda: zed.of("available_commands_update"))
    names = {each.name for each in offered.available_commands}
    assert {"changes", "keep", "revert", "unreview", "comment", "comments"} <= names
    server.script(EDIT, "Done.", "Noted it.")
    await zed.say("Edit.")
    for line in ("/changes notes.txt", "/keep", "/unreview", "/revert"):
        assert await zed.say(line) == "end_turn"
    assert "+The answer is 43." in zed.text()
    assert zed.text().count("Kept 1 hunk in notes.txt.") == 1
    assert "To go ahead, send `/revert" in zed.text()
    client.request("session/revert", {"sessionId": zed.id})
    await until(lambda: "Reverted 1 hunk in notes.txt." in zed.text())
    await zed.say("/comment notes.txt:1 Leave it.")
    assert await zed.say("/comments send") == "end_turn"
    assert "Noted it." in zed.text()
