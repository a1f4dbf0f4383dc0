"""Scores SmolLM3-3B behind llama-server on small tasks: the figures in docs/small-models.md."""

import argparse
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.bench.small import tasks, weights
from tests.support.home import TADKA, Home, eventually

PACKAGES = Path.home() / ".cache/tadka/packages"
TEMPLATE = Path(__file__).with_name("chatml.jinja")
MODEL = "SmolLM3-3B"
TURNS = 12


@contextmanager
def llama_server(model):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    argv = ["llama-server", "-m", model, "--port", str(port), "-c", "16384", "-np", "1"]
    argv += ["--temp", "0", "-n", "1024", "--chat-template-file", TEMPLATE, "--log-disable"]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_ready(f"http://127.0.0.1:{port}"), 300)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def is_ready(url):
    try:
        return httpx.get(f"{url}/health").is_success
    except httpx.TransportError:
        return False


def check_out(task, scratch):
    """Unpack the task's package as a git repository, with its bug if it has one."""
    if not (cache := PACKAGES / task.package).exists():
        download = ["pip", "download", "-q", "--no-deps", "--no-binary", ":all:", "-d", cache]
        subprocess.run([*download, task.package], check=True)
    with tarfile.open(next(cache.iterdir())) as archive:
        archive.extractall(scratch / "source", filter="data")
    # Every task has the same path, so that the server's cache holds the system prompt.
    folder = next((scratch / "source").iterdir()).rename(scratch / "project")
    if task.bug:
        path, right, wrong = task.bug
        (folder / path).write_text((folder / path).read_text().replace(right, wrong, 1))
    # These copy the README, and are in no project's own repository.
    commit = "rm -rf PKG-INFO *.egg-info; git init -q; echo __pycache__ >.git/info/exclude; "
    commit += "git add -A; git -c user.name=Test -c user.email=test@example.org commit -qm Start"
    subprocess.run(commit, shell=True, cwd=folder, check=True)
    if task.package == tasks.SLUGIFY:  # It imports this for text outside ASCII, which no task has.
        (folder / "text_unidecode.py").write_text("unidecode = str\n")
        (folder / ".git/info/exclude").write_text("__pycache__\ntext_unidecode.py\n")
    return folder


def is_solved(task, folder, answer):
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=folder, text=True)
    changed = [line[3:] for line in status.splitlines()]
    given = f"answer, changed = {answer!r}, {changed!r}; text = lambda path: open(path).read()\n"
    argv = [sys.executable, "-c", given + task.check]
    return subprocess.run(argv, cwd=folder, capture_output=True).returncode == 0


def attempt(task, url, scratch, options):
    """Run one task in a new home. Return whether it is solved, and the run's messages."""
    shutil.rmtree(scratch)
    with Home(scratch / "home", options.tadka) as home:
        folder = check_out(task, scratch)
        assert not is_solved(task, folder, ""), "The check passes before any work is done."
        settings = {"providers": {"llama": {"baseUrl": f"{url}/v1", "idleSeconds": 1800}}}
        if not options.plain:
            settings["models"] = {MODEL: {"lean": True}}
        home.path.mkdir(mode=0o700)
        (home.path / "settings.json").write_text(json.dumps(settings))
        argv = [options.tadka, "run", "--json", "--mode", "auto", "--model", f"llama:{MODEL}"]
        argv += ["--max-turns", str(TURNS), task.prompt]
        run = subprocess.run(
            argv, cwd=folder, env=home.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        events = [json.loads(line) for line in run.stdout.splitlines()]
        return is_solved(task, folder, events[-1].get("outputText", "")), events


def show(events):
    for event in events:
        blocks = event.get("message", event).get("content", ())
        for block in blocks if event["type"] in ("message", "toolFinished") else ():
            said = block.get("text") or json.dumps(block.get("opaque") or block)
            print(f"    {event['type'][:4]}: {said[:500]!r}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="tasks of either set; by default the held-out ten")
    parser.add_argument("--plain", action="store_true", help="leave the setting `lean` off")
    parser.add_argument("--tadka", default=TADKA, help="the command to score")
    parser.add_argument("--weights", help="a GGUF file to use in place of SmolLM3-3B at 8 bits")
    parser.add_argument("--show", action="store_true", help="print each conversation")
    options = parser.parse_args()
    names, solved = options.names or [*tasks.HELD_OUT], 0
    model = options.weights or weights.fetch()
    with llama_server(model) as url, tempfile.TemporaryDirectory() as scratch:
        for name in names:
            start = time.monotonic()
            task = (tasks.HELD_OUT | tasks.TUNING)[name]
            passed, events = attempt(task, url, Path(scratch), options)
            solved += passed
            calls = sum(event["type"] == "toolFinished" for event in events)
            verdict = "solved" if passed else "failed"
            print(f"{name}: {verdict}, {calls} calls, {time.monotonic() - start:.0f} s", flush=True)
            if options.show:
                show(events)
    print(f"Solved {solved} of {len(names)}.")


main()
