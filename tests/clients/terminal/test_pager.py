"""The pager in tmux: long diffs, long results and a session's whole history."""

import re
import threading

import pytest

from tadka_protocol import events as e
from tadka_protocol.messages import Message, Text
from tests.support.model_server import Reply, call
from tests.support.overview import put_session, said

pytestmark = pytest.mark.slow

PAGER = "/ search"


def test_a_long_diff_pages_with_search_and_files_and_a_short_one_is_printed(window, server):
    files = {name: "".join(f"{name} line {n}\n" for n in range(60)) for name in ("aa", "bb")}
    files["cc"] = "\x1b]0;owned\x07 Needle\n"
    server.script(*(call("write", path=p, content=text) for p, text in files.items()), "Done.")
    t = window("tadka --mode accept-edits go", ready="Review with /changes.")
    t.enter("/diff")
    assert re.search(r"(?s)aa.*bb.*cc.*\+aa line 0", t.wait(PAGER))
    assert re.search(r"\x1b\[32m(\x1b\[49m)?\+aa line 0", t.run("capture-pane", "-p", "-e"))
    t.type("]]")
    assert re.match(r"▌ Diff +bb\n\nbb\n", t.wait("+bb line 0"))
    t.enter("/needle")
    t.wait(r"+\x1b]0;owned\x07 Needle")
    assert re.search(r"\x1b\[7m(\x1b\[\d+m)*Needle", t.run("capture-pane", "-p", "-e"))
    t.keys("n")
    t.wait("No match below")
    t.resize(30, 10)
    t.type("g")
    t.wait("rows 1-")
    t.resize(80, 24)
    t.keys("q")
    t.wait("Ask anything")
    t.enter("/diff cc")
    t.wait("Needle")
    assert (t.show("alternate_on"), "bb line 59" in t.all) == ("0", False)
    assert t.show("pane_title") != "owned"


def test_what_happens_behind_the_pager_is_announced_and_printed_afterwards(window, server, project):
    later = Reply("Meanwhile.", calls=[call("bash", command="touch made")], hold=threading.Event())
    server.script(call("bash", command="seq 1001 1200"), later, "Done.")
    t = window("tadka --allow 'bash(seq *)' go", ready="Ctrl-O shows all")
    t.type("my draft")
    t.keys("C-o")
    t.wait("\n1001\n")
    later.hold.set()
    t.wait("A question waits")
    t.keys("y", "G")
    t.wait("\n1200\n")
    t.keys("q")
    assert "› my draft" in t.wait("Tab to answer")
    assert (t.all.count("Meanwhile."), (project / "made").exists()) == (1, False)


def test_history_reaches_the_start_of_a_long_session(window, home, project):
    prompt = e.MessageAdded(message=Message(role="user", content=[Text(text="The first prompt")]))
    answers = (said(f"Answer {n}.") for n in range(1200))
    home.path.mkdir(exist_ok=True, mode=0o700)
    session_id = put_session(home, project, "Long", prompt, *answers)
    home.start()
    t = window(f"tadka attach {session_id}", home=home, ready="Answer 1199.")
    assert ("/history shows them" in t.all, "Answer 600." in t.all) == (True, False)
    t.enter("/history")
    assert "Answer 0." in t.wait("› The first prompt")
    t.enter("/Answer 600")
    t.wait("Answer 601.")
