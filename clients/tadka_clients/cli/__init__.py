"""The `tadka` command. A command's module is imported only when that command runs."""

import os
import signal
import sys
from argparse import ArgumentParser
from importlib import import_module

from tadka_clients.cli.terminal import say
from tadka_clients.errors import ClientError, RequestError
from tadka_protocol import VERSION
from tadka_protocol.codes import Code

# Each module has a function of the command's name, which takes a parser and the arguments.
COMMANDS = {
    "run": ("run", "Send one prompt, and print the answer"),
    "attach": ("attach", "Watch a session, and answer its questions"),
    "sessions": ("sessions", "List, show, search, export, import or delete sessions"),
    "trust": ("trust", "Review a project's settings, hooks and agents, and trust them"),
    "rpc": ("rpc", "Send one request to the daemon, and print the result"),
    "start": ("daemon", "Start the daemon; any command does that when it needs to"),
    "stop": ("daemon", "Stop the daemon; no session is lost"),
    "status": ("daemon", "Say whether the daemon runs"),
    "doctor": ("doctor", "Check the keys, servers, settings, daemon and outside programs"),
    "serve": ("serve", "Run the daemon in the foreground, or serve an editor on stdio"),
}
FAILED, WRONG_USAGE, CANCELLED = 1, 2, 130


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except ClientError as error:
        say(f"tadka: {error}")
        is_usage = isinstance(error, RequestError) and error.code == Code.INVALID_PARAMS
        return WRONG_USAGE if is_usage else FAILED
    except KeyboardInterrupt:
        return CANCELLED
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python flushes once more as it exits.
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        say(f"tadka: {error}")
        return FAILED
    return status


def _dispatch(argv: list[str]) -> int:
    name = argv[0] if argv else "--help"
    if name in COMMANDS:
        module, summary = COMMANDS[name]
        parser = ArgumentParser(f"tadka {name}", description=f"{summary}.", allow_abbrev=False)
        status: int = getattr(import_module(f"{__name__}.{module}"), name)(parser, argv[1:])
        return status
    if name in ("-V", "--version"):
        print(f"tadka {VERSION}")
    elif name in ("-h", "--help", "help"):
        print("usage: tadka COMMAND [ARGUMENTS]\n")
        print("An AI agent whose sessions live in one daemon, which every client shares.\n")
        print("\n".join(f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items()))
        print('\nTry: tadka run "What does this project do?"')
        print("`tadka COMMAND --help` says more, and `tadka --version` names the release.")
    else:
        say(f"tadka: {name!r} is not a command. `tadka --help` lists them; `tadka run` prompts.")
        return WRONG_USAGE
    return 0
