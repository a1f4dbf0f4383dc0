"""Sessions for the inbox and the board to show: live ones, and stored ones that are made up."""

import time
from itertools import count

from tadka.kernel.state.state import new_id
from tadka.store import SqliteStore
from tadka_protocol import events as e
from tadka_protocol.messages import Message, Text, Usage


def inbox(client, cwd=None):
    return client.request("inbox/list", {"cwd": cwd and str(cwd)})["questions"]


def board(client, cwd=None):
    return client.request("board/list", {"cwd": cwd and str(cwd)})["sessions"]


def ask(client, server, cwd, *replies, title="go", **params):
    """Start a new session, and return the first question that these replies lead to."""
    server.script(*replies)
    client.new(cwd, **params)
    client.prompt(title)
    return client.next("question")


def asked(question_id, **fields):
    options = [e.Option(id="once", label="Allow once")]
    return e.Question(
        question_id=question_id, kind="permission", title=question_id, options=options, **fields
    )


def said(text, cost=None):
    usage = Usage(requests=1, cost=cost)
    return e.MessageAdded(message=Message(role="assistant", content=[Text(text=text)], usage=usage))


def ran(status="completed", **fields):
    """Return the events of a whole run."""
    return [e.RunStarted(), e.RunFinished(status=status, **fields)]


def numbered(session_id, events, age=0, after=0):
    numbers, common = count(after + 1), {"session_id": session_id, "time": time.time() - age}
    return [x.model_copy(update={"run_id": "run", "seq": next(numbers), **common}) for x in events]


def put_session(home, cwd, title, *events, age=0, worktree=None):
    """Store a session whose events are `age` seconds old, and return its id."""
    first = e.Configured(cwd=str(cwd), title=title, worktree=worktree)
    with SqliteStore(home.path / "sessions.db") as store:
        store.append(session_id := new_id("ses"), numbered(session_id, [first, *events], age), {})
    return session_id


def made_up_worktree(origin, name="gone"):
    path, branch = f"{origin}-worktrees/{name}", f"tadka/{name}"
    return e.Worktree(path=path, branch=branch, base="main", start="0" * 40, origin=str(origin))
