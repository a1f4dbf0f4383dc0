"""The `tadka` command. A command's module is imported only when that command runs."""

import os
import signal
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module

from tadka_clients.errors import ClientError, RequestError
from tadka_clients.output import say
from tadka_protocol import VERSION
from tadka_protocol.codes import Code

# Each module has a function of the command's name, which takes a parser and the arguments.
COMMANDS = {
    "run": ("run", "Send one prompt, and print the answer"),
    "attach": ("attach", "Go on with a session, live or stored"),
    "repl": ("repl", "Talk line by line, from a pipe or a plain terminal"),
    "sessions": ("sessions", "List, show, search, export, import or delete sessions"),
    "inbox": ("inbox", "Show the open questions of every session"),
    "answer": ("inbox", "Answer a question from the inbox"),
    "board": ("board", "Show the sessions that run, wait or have just ended"),
    "batch": ("batch", "Run a file of tasks, here or on a Temporal cluster"),
    "worker": ("batch", "Take a batch's tasks from Temporal"),
    "trust": ("trust", "Review a project's settings, hooks and agents, and trust them"),
    "rpc": ("rpc", "Send one request to the daemon, and print the result"),
    "start": ("daemon", "Start the daemon; any command does that when it needs to"),
    "stop": ("daemon", "Stop the daemon; no session is lost"),
    "status": ("daemon", "Say whether the daemon runs"),
    "doctor": ("doctor", "Check the keys, servers, settings, daemon and outside programs"),
    "serve": ("serve", "Run the daemon in the foreground, or serve an editor on stdio"),
    "acp": ("acp", "Serve Zed, JetBrains or another ACP editor on stdio"),
}
FAILED, WRONG_USAGE, CANCELLED = 1, 2, 130


def main() -> int:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        status = _dispatch(sys.argv[1:])
        if not sys.stdout.closed:  # The ACP library closes it when its editor leaves.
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
    name = argv[0] if argv else ""
    if name in ("-V", "--version"):
        print(f"tadka {VERSION}")
        return 0
    if name in COMMANDS:
        module, summary = COMMANDS[name]
        parser = ArgumentParser(f"tadka {name}", description=f"{summary}.", allow_abbrev=False)
        return int(getattr(import_module(f"{__name__}.{module}"), name)(parser, argv[1:]))
    if name.isalpha() and name != "help":  # A mistyped command must not go to a model as a prompt.
        from difflib import get_close_matches

        if near := next(iter(get_close_matches(name, COMMANDS, 1, 0.8)), None):
            say(f"tadka: {name!r} is not a command. Did you mean {near!r}? Else: tadka -- {name}")
            return WRONG_USAGE
    listed = "\n".join(f"  {name:10}{summary}" for name, (_, summary) in COMMANDS.items())
    parser = ArgumentParser(
        "tadka",
        "tadka [PROMPT] [FLAGS]\n       tadka COMMAND [ARGUMENTS]",
        "An AI agent whose sessions live in one daemon, which every client shares.\n"
        f"With no command, it opens the terminal client.\n\ncommands:\n{listed}",
        "`tadka COMMAND --help` says more, and `tadka --version` names the release.",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    return int(import_module(f"{__name__}.chat").chat(parser, ["-h"] if argv == ["help"] else argv))
