"""An earlier store is brought up to date, and loses nothing whatever happens meanwhile."""

import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tadka.errors import StoreError
from tadka.store import SqliteStore
from tadka.store.listing import Ended
from tadka_protocol.events import RunFinished
from tests.support.stores import query, size_on_disk, write_released

MB = 1_000_000
SESSION = "ses_d012edb7cc87"

# Opens the store, and dies after that many of SQLite's instructions. It prints how many there were.
KILLED = """
import os, sqlite3, sys
from tadka.store import SqliteStore

def connect(*args, real=sqlite3.connect, **options):
    db = real(*args, **options)
    db.set_progress_handler(count, 1)
    return db

def count():
    global done
    done += 1
    if done == int(sys.argv[2]):
        os.kill(os.getpid(), 9)

done, sqlite3.connect = 0, connect
SqliteStore(sys.argv[1])
print(done)
"""


@pytest.fixture
def path(tmp_path):
    """A store of format 1, with 4 MB of artifacts."""
    write_released(path := tmp_path / "sessions.db", 1)
    for number in range(40):
        row = f"a{number}", os.urandom(100_000)
        query(path, "INSERT INTO artifacts VALUES (1, ?, 'text/plain', ?)", *row)
    return path


def as_released(path):
    with closing(sqlite3.connect(path)) as db:
        artifacts = db.execute("SELECT id, data FROM artifacts ORDER BY rowid").fetchall()
    return query(path, "SELECT json FROM events ORDER BY seq"), artifacts


def as_opened(path):
    with SqliteStore(path) as store:
        assert query(path, "PRAGMA integrity_check") == ["ok"]
        assert len(store.sessions(query="answer")) == 1
        artifacts = [(name, each.data) for name, each in store.artifacts(SESSION).items()]
        return store.texts(SESSION), artifacts


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_kill_in_the_middle_loses_nothing(path, seed):
    def open_and_die(copy, at):
        shutil.copy(path, copy)
        command = [sys.executable, "-c", KILLED, copy, str(at)]
        return subprocess.run(command, capture_output=True, text=True)

    before = as_released(path)
    total = int(open_and_die(path.with_name("whole.db"), 0).stdout)
    for at in random.Random(seed).sample(range(1, total), 6):
        assert open_and_die(copy := path.with_name(f"{at}.db"), at).returncode == -signal.SIGKILL
        assert as_opened(copy) == before


@pytest.mark.parametrize("room", [1, MB // 5])
def test_a_nearly_full_disk_is_enough_and_a_full_one_does_no_harm(path, room):
    query(path, "DELETE FROM artifacts WHERE id = 'a0'")  # Its pages are free, for the new tables.
    before = as_released(path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        if room == 1:
            with pytest.raises(StoreError, match="free space"):
                SqliteStore(path)
        else:
            assert as_opened(path) == before
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert as_opened(path) == before


@pytest.mark.parametrize("open_elsewhere", [False, True])
def test_an_upgraded_store_gives_space_back(path, open_elsewhere):
    with closing(sqlite3.connect(path)) as other:
        if open_elsewhere:
            other.execute("SELECT 1 FROM sessions").fetchall()
        with SqliteStore(path) as store:
            store.delete(SESSION)
            store.scrub()
            assert size_on_disk(path) < MB / 5


def test_a_process_of_format_1_that_has_the_file_open_goes_on_and_harms_no_fork(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as old:
        old.execute("PRAGMA foreign_keys = ON")
        old.execute("SELECT 1 FROM sessions").fetchall()
        with SqliteStore(path) as store:
            old.execute("REPLACE INTO artifacts VALUES (1, 'late', 'text/plain', x'41')")
            before = store.artifacts(SESSION)
            assert before["late"].data == b"A"
            store.add("fork", store.events(SESSION), {}, shares_with=SESSION)
            old.execute("DELETE FROM artifacts WHERE session = 1")
            old.execute("DELETE FROM sessions WHERE key = 1")
            assert store.artifacts("fork") == before


def finish_as_format_2_would(db, status):
    [(seq,)] = db.execute("SELECT max(seq) + 1 FROM events")
    event = RunFinished(seq=seq, status=status).model_dump_json()
    db.execute("INSERT INTO events (session, seq, json) VALUES (1, ?, ?)", (seq, event))
    sql = "UPDATE sessions SET status = 'idle', last_seq = ?, updated = ?"
    db.execute(sql, (seq, time.time()))


def test_a_failed_run_of_format_2_is_known_as_failed_whenever_it_was_stored(tmp_path):
    write_released(path := tmp_path / "sessions.db", 2)
    with closing(sqlite3.connect(path, isolation_level=None)) as old:
        finish_as_format_2_would(old, "failed")
        with SqliteStore(path) as store:
            [unfinished] = store.ended(Ended(0, 10, only_unfinished=True, under=None))
            assert unfinished.last_run == "failed"
            finish_as_format_2_would(old, "limit")
            assert [info.last_run for info in store.sessions()] == ["limit"]
