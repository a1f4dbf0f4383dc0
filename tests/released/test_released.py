"""What a release has promised: its names stay, and what it stored opens whole."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.released.surface import PINNED, today


def test_no_name_flag_or_field_is_gone_and_each_new_one_is_meant():
    pinned, now = {*PINNED.read_text().splitlines()}, today()
    assert sorted(pinned - now) == []
    assert sorted(now - pinned) == [], "To promise these too: python -m tests.released.surface"


def test_a_store_of_format_1_opens_whole_and_its_question_can_be_answered(home, server, project):
    stored = json.loads(
        Path(__file__).with_name("format-1.json").read_text().replace("/project", str(project))
    )
    home.path.mkdir()
    with closing(sqlite3.connect(home.path / "sessions.db")) as db, db:
        db.executescript(";".join([*stored["schema"], "PRAGMA user_version = 1"]))
        db.execute("PRAGMA journal_mode = WAL")
        for table, rows in stored["rows"].items():
            for row in rows:
                values = [
                    bytes.fromhex(v["hex"]) if isinstance(v, dict) else v for v in row.values()
                ]
                db.execute(
                    f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})",
                    values,
                )
    (project / "notes.txt").write_text("The answer is 43.\n")
    home.start()
    client = home.connect(server.env("anthropic"))
    [listed] = client.request("session/list", {"query": "answer"})["sessions"]
    client.attach(listed["sessionId"])
    assert client.log == [json.loads(row["json"]) for row in stored["rows"]["events"]]
    server.script("All done.")
    [question] = client.call("session/get")["questions"]
    client.answer(question)
    assert client.wait(question["runId"])["outputText"] == "All done."
    assert (project / "made").exists()
    client.call("session/rewind", at=0)
    assert (project / "notes.txt").read_text() == "The answer is 42.\n"
