"""The flags that `tadka`, `tadka repl` and `tadka run` share, and the session that they name."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial

from tadka_clients.cli import attachments
from tadka_clients.cli.sessions import latest_session_id
from tadka_clients.connection.blocking import Connection
from tadka_clients.connection.jsonrpc import Json
from tadka_clients.output import DIM, say

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "auto", "default")


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def dollars(text: str) -> float:
    if not re.fullmatch(r"\$?(\d{1,9}\.?\d*|\.\d+)", text):
        raise ArgumentTypeError(f"{text!r} is not an amount of US dollars, such as 0.50")
    return float(text.removeprefix("$"))


def check(text: str) -> str:
    if not text.strip():  # As from a variable that is not set. The run would pass unchecked.
        raise ArgumentTypeError("the command is empty; give one such as 'make test'")
    return text


def add_for_agent(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", help="an id, PROVIDER:ID, or `local` for the embedded model")
    add("--provider", help="whose model it is, when the id doesn't say")
    add("--agent", help="one of your own, or `program`; /agent lists them")
    add("--mode", help="plan, default, accept-edits, auto (sandboxed) or bypass")
    add("--allow", action="append", default=[], metavar="RULE", help="such as 'bash(make *)'")
    add("--deny", action="append", default=[], metavar="RULE", help="holds in every mode")
    add("--max-turns", type=positive, metavar="N", help="the most model replies (200)")
    add("--effort", choices=_EFFORTS, metavar="LEVEL", help=f"of thought: {', '.join(_EFFORTS)}")


def add(parser: ArgumentParser, prompt_help: str) -> None:
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help=prompt_help)
    add_for_agent(parser)
    add("--add-dir", action="append", default=[], metavar="DIR", help="one more to work in")
    add("--max-cost", type=dollars, metavar="USD", help="make no request after this is spent")
    add("--until", type=check, metavar="COMMAND", help="go on until this command passes")
    attach = partial(add, action="append", dest="attachments")
    attach("--attach", type=attachments.file, metavar="PATH[:A-B]", help="send a file, or lines")
    attach("--image", type=attachments.image, metavar="FILE", help="send an image")
    add("--worktree", action="store_true", help="work in a git worktree; --worktree=NAME names it")
    either = parser.add_mutually_exclusive_group().add_argument
    either("--session", metavar="ID", help="go on with this session")
    either("--continue", dest="resume", action="store_true", help="go on with this folder's last")


def parse(parser: ArgumentParser, argv: list[str]) -> Namespace:
    # Only `=` gives the name. With an optional value, argparse would take the prompt for it.
    end = argv.index("--") if "--" in argv else len(argv)
    named = [word for word in argv[:end] if word.startswith("--worktree=")]
    words = ["--worktree" if word in named else word for word in argv[:end]]
    args = parser.parse_intermixed_args(words)
    args.prompt = [*args.prompt, *argv[end + 1 :]]
    args.worktree = named[-1].partition("=")[2] if named else args.worktree or None
    if args.worktree is not None and (args.session or args.resume):
        parser.error(
            "--worktree starts a new session, so it can't go with --session or --continue. "
            "To go on in a worktree, send that session `/fork worktree`"
        )
    args.addDirs = [os.path.realpath(folder) for folder in args.add_dir]
    if args.session == "":
        parser.error("--session needs an id; `tadka sessions` lists them")
    return args


def is_new(args: Namespace) -> bool:
    return not (args.session or args.resume)


def new_params(args: Namespace) -> Json:
    """Return what the flags say of a new session, as `session/new` takes it."""
    names = ("model", "provider", "agent", "mode", "effort", "allow", "deny", "addDirs", "worktree")
    return {"cwd": os.getcwd(), **{name: getattr(args, name) for name in names}}


def new_session(
    daemon: Connection, args: Namespace, deltas: bool, needs_model: bool = False
) -> str:
    params = new_params(args) | {"deltas": deltas, "needsModel": needs_model}
    created = daemon.request("session/new", params)
    if worktree := created.get("worktree"):
        say(f"On the branch {worktree['branch']}, in {worktree['path']}", DIM)
    for note in created.get("notes", ()):
        say(note)
    return str(created["sessionId"])


def open_session(daemon: Connection, args: Namespace) -> Json:
    """Create or reopen the session, apply the flags, and return what `session/get` gives."""
    if is_new(args):
        session_id = new_session(daemon, args, deltas=False)
    else:
        session_id = args.session or latest_session_id(daemon)
    session: Json = daemon.request("session/get", {"sessionId": session_id})
    wanted = {} if is_new(args) else changes(args, session)
    if args.until:
        wanted["until"] = args.until
    if wanted:
        daemon.request("session/configure", {"sessionId": session_id, **wanted})
        session = daemon.request("session/get", {"sessionId": session_id})
    return session


def changes(args: Namespace, session: Json) -> Json:
    """Return the settings that the flags would change in an existing session."""
    found = {name: getattr(args, name) for name in ("model", "provider", "mode", "effort")}
    found["agent"] = args.agent if args.agent != session["agent"] else None
    for name in ("allow", "deny", "addDirs"):
        if added := getattr(args, name):
            found[name] = [*dict.fromkeys(session[name] + added)]
    return {name: value for name, value in found.items() if value}
