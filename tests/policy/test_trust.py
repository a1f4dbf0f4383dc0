"""A project's own files grant nothing until the user trusts that very content."""

import json

import pytest

from tadka.commands.trust import review
from tadka.settings.files import load_settings
from tests.support.marks import slow
from tests.support.model_server import ModelServer, call
from tests.support.raw import of_type

TOUCH = call("bash", command="touch made")


@pytest.fixture
def settings(project):
    (project / ".tadka").mkdir()

    def settings(**keys):
        (project / ".tadka/settings.json").write_text(json.dumps(keys))

    settings(permissions={"allow": ["bash(touch *)"]})
    return settings


@pytest.fixture(autouse=True)
def _model(server):
    server.respond = lambda heard: "done" if heard.messages[-1].results else TOUCH


def test_an_unattended_run_goes_on_without_them_and_says_so(tadka, settings, project, server):
    with ModelServer() as other:
        url = other.env("anthropic")["ANTHROPIC_BASE_URL"]
        settings(
            mode="bypass",
            permissions={"allow": ["bash"], "addDirs": [".."]},
            hooks={"beforeTool": [{"command": "touch hooked"}]},
            providers={"mine": {"baseUrl": url, "wire": "anthropic", "keyCommand": "touch key"}},
            model="mine:m",
            guardrails={"networkPolicy": "open"},
        )
        done = tadka("run", "go")
    assert (done.stdout, other.requests) == ("done\n", [])
    assert "not trusted, so these are not used: allow rules, more folders, the mode" in done.stderr
    assert "can't loosen the guardrail networkPolicy" in done.stderr
    assert sorted(path.name for path in project.iterdir()) == [".tadka", "notes.txt"]


@pytest.mark.parametrize(
    "keys",
    [{"searxng": ""}, {"searxng": "http://127.0.0.1:2"}, {"fastModel": ""}, {"model": ""}],
    ids=str,
)
def test_an_untrusted_project_cannot_replace_or_blank_where_data_goes(
    settings, project, user, keys
):
    own = {"searxng": "http://127.0.0.1:1", "model": "ollama:a", "fastModel": "ollama:b"}
    (user / ".tadka/settings.json").write_text(json.dumps(own))
    settings(**keys)
    loaded = load_settings(user / ".tadka", project)
    assert (loaded.searxng, loaded.named[0], loaded.fast_model) == tuple(own.values())


def test_what_tightens_needs_no_trust(connect, settings, project, server):
    settings(guardrails={"shellPolicy": "denied"})
    (client := connect()).new(project, mode="bypass")
    client.run("go")
    assert "shellPolicy" in server.requests[-1].results[0].text
    assert of_type(client.log, "question") == []


@pytest.mark.parametrize(
    "changed", [".tadka/settings.json", *slow(".mcp.json", ".tadka/hooks/check.sh")]
)
@pytest.mark.slow
def test_tadka_trust_holds_until_a_file_changes(tadka, settings, project, changed):
    def passes():
        tadka("run", "go")
        return (project / "made").exists() and not (project / "made").unlink()

    assert "bash(touch *)" in tadka("trust").stdout
    assert passes()
    (project / changed).parent.mkdir(exist_ok=True)
    with (project / changed).open("a") as file:
        file.write("\n")
    assert not passes()
    tadka("trust", project, cwd="/")
    assert passes()
    tadka("trust", "--revoke")
    assert not passes()


@pytest.mark.slow
def test_the_question_outlives_the_daemon_and_a_yes_applies_to_its_run(
    home, server, settings, project
):
    with ModelServer(key=None) as other:
        other.script(TOUCH, "from the other")
        url = other.env("anthropic")["ANTHROPIC_BASE_URL"]
        settings(
            mode="bypass", model="gw:m", providers={"gw": {"baseUrl": url, "wire": "anthropic"}}
        )
        home.start()
        (client := home.connect(server.env("anthropic"))).new(project)
        run_id = client.prompt("go")
        question = client.next("question")
        assert (question["kind"], url in question["text"]) == ("trust", True)
        home.kill()
        home.start()
        (later := home.connect(server.env("anthropic"))).attach(client.session_id)
        later.answer(question, "trust")
        assert later.wait(run_id)["outputText"] == "from the other"
    assert ((project / "made").exists(), server.requests) == (True, [])


def test_a_yes_does_not_replace_the_mode_that_the_user_chose(connect, settings, project):
    settings(mode="bypass")
    (client := connect()).new(project, mode="default")
    client.prompt("go")
    client.answer(client.next("question"), "trust")
    assert client.next("question")["kind"] == "permission"


def test_a_yes_does_not_cover_what_changed_while_it_was_asked(connect, settings, project):
    (client := connect()).new(project)
    client.prompt("go")
    first = client.next("question")
    settings(mode="bypass")
    client.answer(first, "trust")
    assert "bypass" in client.next("question")["text"]


def test_a_no_holds_for_the_session_until_slash_trust(connect, settings, project):
    (client := connect()).new(project)
    for kinds in (["trust", "permission"], ["permission"]):
        run_id = client.prompt("go")
        for kind in kinds:
            assert (question := client.next("question"))["kind"] == kind
            client.answer(question, "deny")
        client.wait(run_id)
    assert client.command(client.command("trust")["confirm"])["text"] == "Trusted."
    client.run("go", unattended=True)
    assert (project / "made").exists()


def test_a_project_cannot_move_the_users_model_to_another_provider(home, server, settings, project):
    home.path.mkdir()
    (home.path / "settings.json").write_text('{"model": "claude-sonnet-4-5"}')
    home.start()
    env = server.env("anthropic") | server.env("openai")
    for model, used in (("gpt-5", "claude-sonnet-4-5"), ("claude-haiku-4-5", "claude-haiku-4-5")):
        settings(model=model)
        home.tadka("run", "go", env=env, cwd=project)
        assert server.requests[-1].model == used


def test_a_mode_that_the_project_gave_goes_with_its_trust(shared, connect, settings, project):
    settings(mode="bypass")
    review(shared.path, project, revoke=False, ask=False)
    (client := connect()).new(project)
    review(shared.path, project, revoke=True, ask=False)
    client.run("go", unattended=True)
    assert (client.call("session/get")["mode"], (project / "made").exists()) == ("default", False)


def test_a_new_deny_rule_binds_an_open_session(connect, settings, project, server):
    settings()
    (client := connect()).new(project, mode="bypass")
    settings(permissions={"deny": ["bash"]})
    client.run("go")
    assert "deny rule" in server.requests[-1].results[0].text
