"""Other agents, each installed by its name in a scratch environment of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.bench.load_server import MODEL

FOLDER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tadka/peers")
PROGRAMS = Path(__file__).with_name("programs")
LIBRARIES = {
    "Curry Leaves": ("curry-leaves", "with_curry_leaves.py"),
    "alpineagents": ("alpineagents", "with_alpineagents.py"),
    "pydantic-ai": ("pydantic-ai-slim[openai]", "with_pydantic_ai.py"),
    "OpenAI Agents": ("openai-agents", "with_openai_agents.py"),
}
COMMANDS = {"pi": "@earendil-works/pi-coding-agent", "Codex": "@openai/codex"}


def _package(name):
    return LIBRARIES[name][0].partition("[")[0]


def python_of(name):
    return FOLDER / _package(name) / "bin/python"


def install():
    for name, (wanted, _) in LIBRARIES.items():
        if not (ready := python_of(name).with_name("ready")).exists():
            subprocess.run([sys.executable, "-m", "venv", ready.parents[1]], check=True)
            subprocess.run([python_of(name), "-m", "pip", "install", "-q", wanted], check=True)
            ready.touch()
    if not (FOLDER / "node/node_modules/.bin/codex").exists():
        subprocess.run(
            ["npm", "install", "--prefix", FOLDER / "node", *COMMANDS.values()], check=True
        )


def versions():
    for name in LIBRARIES:
        code = f"from importlib.metadata import version; print(version({_package(name)!r}))"
        yield f"{name} {subprocess.check_output([python_of(name), '-c', code], text=True).strip()}"
    for name, package in COMMANDS.items():
        about = json.loads((FOLDER / "node/node_modules" / package / "package.json").read_text())
        yield f"{name} {about['version']}"


def command(name, work, env):
    """None where it can't do that work: the commands hold one session, and Codex has no `read`."""
    programs, url = FOLDER / "node/node_modules/.bin", env["OPENAI_BASE_URL"]
    if name in LIBRARIES:
        return [python_of(name), PROGRAMS / LIBRARIES[name][1], work.prompt, str(work.sessions)]
    if work.sessions > 1 or (name == "Codex" and work.rounds > 1):
        return None
    if name == "Codex":
        provider = f'model_providers.load={{name="load",base_url="{url}",wire_api="responses"}}'
        settings = ["-c", provider, "-c", "model_provider=load", "-m", MODEL]
        return [programs / "codex", "exec", "--skip-git-repo-check", *settings, work.prompt]
    (folder := Path(env["HOME"], ".pi/agent")).mkdir(parents=True, exist_ok=True)
    load = {"baseUrl": url, "api": "openai-completions", "apiKey": env["OPENAI_API_KEY"]}
    load["models"] = [{"id": MODEL, "contextWindow": 1_000_000}]
    (folder / "models.json").write_text(json.dumps({"providers": {"load": load}}))
    return [programs / "pi", "--offline", "--provider", "load", "--model", MODEL, "-p", work.prompt]
