"""`tadka run`: one prompt, and its answer."""

import fcntl
import json
import os
import re
import shlex
import sys
import termios
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial

from tadka_clients import launch
from tadka_clients.cli import attachments, questions
from tadka_clients.cli.follow import EXIT_STATUS, Follower, attended
from tadka_clients.cli.sessions import latest
from tadka_clients.cli.terminal import DIM, say, show, show_json
from tadka_clients.errors import ClientError, Disconnected, RequestError
from tadka_clients.jsonrpc import Json
from tadka_clients.wire import Wire
from tadka_protocol.codes import Code
from tadka_protocol.text import one_line

_MAX_STDIN = 16_000_000
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "auto", "default")
_COMMAND = re.compile(r"/(\w[\w.-]*)(?:\s+(.*))?", re.DOTALL)


def run(parser: ArgumentParser, argv: list[str]) -> int:
    args = _parse(parser, argv)
    text = _prompt(parser, args)
    wire = launch.connect(os.environ, say)
    is_new = not (args.session or args.resume)
    follower = _open(wire, args) if is_new else _reopen(wire, args)
    follower.progress.streams &= args.schema is None
    with follower.catching_interrupt():
        run_id = None
        try:
            run_id = _start(follower, args, text)
        except Disconnected:
            is_new = False  # The prompt may have been stored.
            raise
        finally:
            if is_new and run_id is None:
                follower.request("session/delete")  # Nothing was said in it.
        if run_id and args.detach:
            started = {"sessionId": follower.session_id, "runId": run_id}
            show_json(started) if args.json else show(follower.session_id)
        return (
            _finish(follower, run_id, args.json, args.schema is not None)
            if run_id and not args.detach
            else 0
        )


def _parse(parser: ArgumentParser, argv: list[str]) -> Namespace:
    def positive(text: str) -> int:
        if not text.isdecimal() or not int(text):
            raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
        return int(text)

    def dollars(text: str) -> float:
        if not re.fullmatch(r"\$?(\d{1,9}\.?\d*|\.\d+)", text):
            raise ArgumentTypeError(f"{text!r} is not an amount of US dollars, such as 0.50")
        return float(text.removeprefix("$"))

    parser.epilog = "Exit status: 0 completed, 1 failed, 2 wrong usage, 3 a limit, 130 cancelled."
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help="text, or a /command; - stands for stdin")
    add("--model", help="an id, PROVIDER:ID, or `local` for the embedded model")
    add("--provider", help="whose model it is, when the id doesn't say")
    add("--agent", help="one of your own, or `program`; /agent lists them")
    add("--mode", help="plan, default, accept-edits, auto (sandboxed) or bypass")
    add("--allow", action="append", default=[], metavar="RULE", help="such as 'bash(make *)'")
    add("--deny", action="append", default=[], metavar="RULE", help="holds in every mode")
    add("--add-dir", action="append", default=[], metavar="DIR", help="one more to work in")
    add("--max-turns", type=positive, metavar="N", help="the most model replies (200)")
    add("--max-cost", type=dollars, metavar="USD", help="make no request after this is spent")
    add("--effort", choices=_EFFORTS, metavar="LEVEL", help=f"of thought: {', '.join(_EFFORTS)}")
    attach = partial(add, action="append", dest="attachments")
    attach("--attach", type=attachments.file, metavar="PATH[:A-B]", help="send a file, or lines")
    attach("--image", type=attachments.image, metavar="FILE", help="send an image")
    which = parser.add_mutually_exclusive_group().add_argument
    which("--session", metavar="ID", help="go on with this session")
    which("--continue", dest="resume", action="store_true", help="go on with this folder's last")
    add("--steer", action="store_true", help="join the session's open run instead of queueing")
    add("--schema", type=_schema, metavar="FILE", help="print JSON that fits this JSON Schema")
    add("--json", action="store_true", help="print each event as a line of JSON")
    add("--detach", action="store_true", help="print the session's id and leave it running")
    args = parser.parse_intermixed_args(argv)
    args.addDirs = [os.path.realpath(folder) for folder in args.add_dir]
    return args


def _schema(path: str) -> Json:
    try:
        with open(path, "rb") as file:
            schema = json.loads(file.read(_MAX_STDIN))
    except OSError as error:
        raise ArgumentTypeError(f"can't read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ArgumentTypeError(f"{path} is not JSON: {error}") from None
    if not isinstance(schema, dict):
        raise ArgumentTypeError(f'{path} must hold one object, such as {{"type": "string"}}')
    return schema


def _prompt(parser: ArgumentParser, args: Namespace) -> str:
    text = " ".join(word for word in args.prompt if word != "-")
    if "-" in args.prompt:
        data = sys.stdin.buffer.read(_MAX_STDIN + 1)
        if len(data) > _MAX_STDIN:
            parser.error("the input is over 16 MB. Save it as a file, and ask for that to be read")
        if b"\0" in data:
            parser.error("the input is binary or UTF-16. Convert it to UTF-8 text")
        text = f"{text}\n\n{data.decode('utf-8-sig', 'replace')}".removeprefix("\n\n")
        if os.isatty(2):
            with suppress(OSError), open("/dev/tty", "rb") as terminal:
                os.dup2(terminal.fileno(), 0)  # So that questions can be answered.
    elif _has_input():
        say("The piped input is not read. To send it, add - after the prompt.", DIM)
    if args.session == "":
        parser.error("--session needs an id; `tadka sessions` lists them")
    if not text.strip() and not (args.session or args.resume or args.attachments):
        parser.error('give a prompt, as in: tadka run "What does this project do?"')
    return text


def _has_input() -> bool:
    with suppress(OSError):
        return not os.isatty(0) and fcntl.ioctl(0, termios.FIONREAD, bytes(4)) != bytes(4)
    return False


def _open(wire: Wire, args: Namespace) -> Follower:
    chosen = ("model", "provider", "agent", "mode", "effort", "allow", "deny", "addDirs")
    params = {name: getattr(args, name) for name in chosen}
    deltas = args.json or sys.stdout.isatty()
    session = wire.request("session/new", {"cwd": os.getcwd(), "deltas": deltas, **params})
    return Follower(wire, session["sessionId"], as_json=args.json)


def _reopen(wire: Wire, args: Namespace) -> Follower:
    follower = Follower(wire, args.session or latest(wire), as_json=args.json)
    session = follower.request("session/get")
    follower.cursor = session["lastSeq"]
    follower.questions = {question["questionId"]: question for question in session["questions"]}
    follower.attach()
    changes = {name: getattr(args, name) for name in ("model", "provider", "mode", "effort")}
    changes["agent"] = args.agent if args.agent != session["agent"] else None
    for name in ("allow", "deny", "addDirs"):
        changes[name] = getattr(args, name) and [
            *dict.fromkeys(session[name] + getattr(args, name))
        ]
    if changes := {name: value for name, value in changes.items() if value}:
        looser = args.mode not in (None, session["mode"]) or {*args.allow} - {*session["allow"]}
        looser = looser or {*args.addDirs} - {*session["addDirs"]}
        if looser and "runId" in session and args.prompt and not args.steer:
            raise ClientError(
                "The session is in a run, which --mode, --allow and --add-dir would change too. "
                "Wait for it, or add --steer to mean that run."
            )
        follower.request("session/configure", **changes)
    unusual = [f"in {session['cwd']}"] * (session["cwd"] != os.getcwd())
    unusual += [f"in the mode {session['mode']}"] * (session["mode"] != "default" and not args.mode)
    if unusual and not args.json:
        say(f'Going on with "{one_line(session["title"], 60)}", {" and ".join(unusual)}.', DIM)
    return follower


def _start(follower: Follower, args: Namespace, text: str) -> str | None:
    """Send the prompt or the command, and name the run to wait for, if there is one."""
    options: Json = {"unattended": not (attended() or args.detach), "maxTurns": args.max_turns}
    options |= {"maxCost": args.max_cost, "attachments": args.attachments}
    options["outputSchema"] = args.schema
    options["typed"] = typed if "@" in (typed := " ".join(args.prompt)) else None
    options["delivery"] = "steer" if args.steer else "queue"
    # Only what the user typed can be a command, never what was piped in.
    if args.prompt[:1] != ["-"] and (command := _COMMAND.fullmatch(text)):
        try:
            result = follower.request(
                "command/run", name=command[1], arguments=command[2] or "", **options
            )
        except RequestError as error:
            # "/tmp is full" is a prompt; "/hlep" is a slip.
            if error.code != Code.NOT_FOUND or "no command" not in str(error):
                raise
            if not os.path.exists(f"/{command[1]}"):
                raise ClientError(f"{error} To send it as a prompt, put a space first.") from None
        else:
            if "runId" not in result:
                _show_result(follower, result, args.json)
            return result.get("runId")
    session = follower.request("session/get") if follower.cursor else {}
    open_run: str | None = session.get("runId")
    if session.get("questions") and options["unattended"]:
        raise ClientError(
            "The session waits for an answer, which nobody here can give, so nothing was sent. "
            f"Answer it in `tadka attach {follower.session_id}`, or send this with --detach."
        )
    if open_run and not (text.strip() or args.attachments):
        return open_run
    if open_run and not args.steer:
        say("The session is in a run, so this prompt waits its turn.", DIM)
    started = follower.request("session/prompt", text=text, **options)
    return str(started["runId"])


def _show_result(follower: Follower, result: Json, as_json: bool) -> None:
    show_json(result) if as_json else show(result["text"])
    if as_json or not (line := result.get("confirm")):
        return
    if not attended():
        say(f"To go ahead: tadka run --session {follower.session_id} {shlex.quote(line)}")
    elif questions.agrees():
        _show_result(follower, follower.request("command/run", name=line), as_json)


def _finish(follower: Follower, run_id: str, as_json: bool, typed: bool) -> int:
    follower.progress.own_run = run_id
    answered = False
    for event in follower.events(lambda: follower.request("session/cancel", runId=run_id)):
        if "rootSessionId" in event:
            continue
        if event.get("runId") != run_id:
            may_be_held = event["type"] in ("runFinished", "reconnected")
            if may_be_held and follower.request("session/get")["status"] == "idle":
                follower.request("run/wait", runId=run_id)  # Its error says so.
            continue
        if event["type"] == "message" and event["message"]["role"] == "assistant":
            answered = all(block["type"] != "toolCall" for block in event["message"]["content"])
        elif event["type"] == "withdrawn" and event["delivery"] == "queue":
            say("Cancelled.")
            return EXIT_STATUS["cancelled"]
        elif event["type"] == "runFinished":
            follower.progress.end_line()
            status, text = event["status"], event["outputText"]
            whole = status == "completed" or (answered and status == "limit")
            if not as_json and status == "completed" and (typed or event["output"] is not None):
                if typed or not follower.progress.streams:
                    show_json(event["output"], indent=2 if sys.stdout.isatty() else None)
            elif whole and text and not (as_json or typed or follower.progress.streams):
                show(text.removesuffix("\n"))
            if status == "interrupted":
                say(f"To continue: tadka run --session {follower.session_id}")
            return EXIT_STATUS.get(status, 1)
    raise AssertionError("A session's events never end.")
