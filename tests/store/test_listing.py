"""The list and the index are written seldom in a run, and must be right all the same."""

import itertools
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tadka.kernel.log import Log
from tadka.kernel.seams.host import Headless
from tadka.kernel.state.state import State
from tadka.store import SqliteStore
from tadka.store.sqlite import LAG_EVENTS
from tadka_protocol.events import Answered, MessageAdded, RunFinished, RunStarted
from tadka_protocol.messages import Message, Text
from tests.support.overview import asked


def said(text):
    return MessageAdded(message=Message(role="assistant", content=[Text(text=text)]))


def indexed(store):
    with closing(sqlite3.connect(store.path)) as db:
        return [text for (text,) in db.execute("SELECT text FROM search ORDER BY rowid")]


@pytest.fixture(scope="module")
def any_store(tmp_path_factory):
    with SqliteStore(tmp_path_factory.mktemp("store") / "sessions.db") as store:
        yield store


@pytest.fixture
def running(tmp_path):
    with SqliteStore(tmp_path / "sessions.db") as store:
        log = Log(State(), store, Headless())
        log.record(RunStarted(run_id="run"))
        yield log, store


def test_an_open_run_is_listed_and_found_to_its_last_event(running):
    log, store = running
    log.record(said("saffron"))
    assert [info.last_seq for info in store.sessions()] == [2]
    with SqliteStore(store.path) as other:
        assert [info.snippet for info in other.sessions(query="saffron")] == ["saffron"]
    log.record(said("cumin"), RunFinished(run_id="run", status="completed"))
    assert indexed(store) == ["saffron", "cumin"]


def test_what_a_dead_process_put_off_is_indexed_with_the_runs_end(running):
    log, store = running
    log.record(said("saffron"))
    assert indexed(store) == []
    with SqliteStore(store.path) as later:
        state = later.load(log.state.session_id)
        Log(state, later, Headless()).record(RunFinished(run_id="run", status="interrupted"))
        assert (indexed(later), later.sessions()[0].status) == (["saffron"], "idle")


def test_what_was_put_off_is_indexed_once_from_a_state_that_is_held(running):
    log, store = running
    store.hold_state(log.state)
    log.record(said("saffron"))
    assert store.sessions(query="saffron")
    log.record(said("cumin"))
    log.record(said("mace"), RunFinished(run_id="run", status="completed"))
    assert indexed(store) == ["saffron", "cumin", "mace"]
    assert [(info.status, info.last_seq) for info in store.sessions()] == [("idle", 5)]


def test_a_long_run_leaves_little_for_its_end(running):
    log, store = running
    for number in range(200):
        log.record(said(f"word{number}"))
        assert number - len(indexed(store)) <= LAG_EVENTS


def test_an_event_that_cannot_be_read_hides_no_other(running):
    log, store = running
    log.record(said("garbled"), said("saffron"))
    with closing(sqlite3.connect(store.path)) as db, db:
        db.execute("""UPDATE events SET json = '{"type":"message"}' WHERE seq = 2""")
    assert [info.snippet for info in store.sessions(query="saffron")] == ["saffron"]


@settings(max_examples=40)
@given(st.lists(st.lists(st.sampled_from(["ask", "say", "end", 0, 1, -1]), min_size=1), max_size=9))
def test_the_status_and_the_open_questions_are_always_those_of_the_state(any_store, batches):
    state, names = State(), (f"q{number}" for number in itertools.count())
    log = Log(state, any_store, Headless())
    for steps in batches:
        events, questions = [] if state.run else [RunStarted(run_id="run")], [*state.questions]
        for step in steps:
            if step == "end":
                events.append(RunFinished(run_id="run", status="failed"))
                break
            if step == "ask":
                questions.append(next(names))
                events.append(asked(questions[-1]))
            elif step != "say" and questions:
                events.append(Answered(question_id=questions.pop(step % len(questions))))
            else:
                events.append(said('{"type":"question"}'))
        log.record(*events)
        [info] = any_store.sessions(session_id=state.session_id)
        assert (info.status, info.last_run) == (state.status, None if state.run else "failed")
        stored = any_store.open_questions([state.session_id])
        assert stored == {state.session_id: [*state.questions.values()]}
