"""The `read` tool."""

import os
import re
import sys
import tracemalloc

import pytest

from tadka.workspace.files import BLOCK


@pytest.mark.parametrize(
    "data", [b"a\n\tb\n", b"a\n\tb", b"a\r\n\tb\r\n", b"\xef\xbb\xbfa\n\tb\n", b"a\r\n\tb\n"]
)
async def test_a_file_reads_the_same_however_it_was_saved(box, data):
    box.put("f", data)
    assert await box.ok("read", path="f") == "1\ta\n2\t\tb"


async def test_only_newlines_end_lines_and_stray_bytes_are_marked(box):
    box.put("f", "é\f\u2028x\n".encode() + b"#\xe9\n")
    assert await box.ok("read", path="f") == "1\té\f\u2028x\n2\t#\ufffd"


async def test_a_page_says_where_the_next_one_starts(box):
    box.put("f", "a\nb\nc\nd\n")
    page = await box.ok("read", path="f", offset=2, limit=2)
    assert page == "2\tb\n3\tc\n[Lines 2-3 of 4. Continue with offset=4.]"
    assert await box.ok("read", path="f", offset=3, limit=2) == "3\tc\n4\td"
    assert "last line, 4" in await box.error("read", path="f", offset=5)


async def test_following_the_pages_gives_every_line_once(box):
    lines = [f"{n} {'é' * (n % 90)}" for n in range(4000)]
    box.put("f", "\n".join(lines))
    got, offset = [], 1
    while offset:
        page = (await box.ok("read", path="f", offset=offset)).split("\n")
        more = re.search(r"offset=(\d+)", page[-1])
        got += page[:-1] if more else page
        offset = int(more[1]) if more else 0
    assert got == [f"{n}\t{line}" for n, line in enumerate(lines, 1)]


async def test_an_empty_file_is_said_to_be_empty(box):
    box.put("f")
    assert "empty" in await box.ok("read", path="f")


async def test_a_very_long_line_is_cut_and_the_next_follows(box):
    box.put("f", "x" * 100_000 + "\nend\n")
    first, second = (await box.ok("read", path="f")).split("\n")
    assert first == f"1\t{'x' * 2000} [Line cut; it has 100,000 bytes.]"
    assert second == "2\tend"


async def test_a_line_that_spans_two_blocks_is_whole(box):
    count = BLOCK // 100 - 1
    box.put("f", ("x" * 99 + "\n") * count + "y" + "é" * 100 + "\nlast\n")
    page = await box.ok("read", path="f", offset=count + 1)
    assert page == f"{count + 1}\ty{'é' * 100}\n{count + 2}\tlast"


@pytest.mark.slow
async def test_two_lines_at_the_end_of_a_200_mb_file_take_little_memory(box):
    with box.put("huge", "line\n" * 2000).open("r+b") as file:
        file.seek(200_000_000)
        file.write(b"\nnext to last\nlast\n")
    tracemalloc.start()
    try:
        page = await box.ok("read", path="huge", offset=2002, limit=2)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert page == "2002\tnext to last\n2003\tlast"
    assert peak < 40_000_000


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"\x7fELF\0\0secret", "is binary"), ("secret".encode("utf-16"), "is UTF-16")],
)
async def test_a_file_that_is_not_utf8_text_gets_a_note_naming_the_cause(box, data, cause):
    box.put("f", data)
    note = await box.error("read", path="f")
    assert cause in note
    assert "secret" not in note
    assert cause in await box.error("edit", path="f", old_string="s", new_string="t")
    assert cause in await box.error("write", path="f", content="t")


@pytest.mark.parametrize(
    ("tool", "args"),
    [("read", {}), ("write", {"content": "x"}), ("search", {"pattern": "x"})],
)
async def test_a_fifo_is_named_and_never_opened(box, tool, args):
    os.mkfifo(box.cwd / "pipe")
    assert "is a FIFO" in await box.error(tool, path="pipe", **args)


async def test_a_folder_is_listed_in_pages(box):
    for name in ("b.txt", "a/x", ".hidden", "two\nlines"):
        box.put(name)
    assert await box.ok("read", path=".") == ".hidden\na/\nb.txt\ntwo\\nlines"
    page = await box.ok("read", path=".", offset=2, limit=1)
    assert page == "a/\n[Entries 2-2 of 4. Continue with offset=3.]"


@pytest.mark.parametrize("typo", ["source/confg.py", "sorce/config.py", "source/config.js"])
async def test_a_missing_path_gets_a_near_name(box, typo):
    box.put("source/config.py")
    assert "Did you mean source/config.py?" in await box.error("read", path=typo)


async def test_a_failure_of_the_system_is_told_to_the_model(box):
    box.put("f")
    assert await box.error("read", path="f/g") == "Can't read f/g: Not a directory."


@pytest.mark.skipif(sys.platform != "linux", reason="macOS refuses such names")
async def test_a_name_that_is_not_utf8_works_in_every_tool(box):
    path = box.put(os.fsdecode(b"caf\xff"), "one\n")
    (box.cwd / "link").symlink_to(path)
    assert await box.ok("read", path=".") == "caf\ufffd\nlink"
    assert await box.ok("find", pattern="*") == "caf\ufffd"
    assert await box.ok("search", pattern="one") == "caf\ufffd:1:one"
    assert "wildcard" in await box.error("read", path="caf\ufffd")
    await box.ok("read", path="link")
    await box.ok("edit", path="link", old_string="one", new_string="two")
    assert path.read_text() == "two\n"
    assert list(box.state.files) == [f"{box.cwd}/caf\ufffd"]


async def test_a_path_as_windows_writes_it_gets_the_right_separator(box):
    box.put("source/config.py")
    assert "folders with /" in await box.error("read", path="source\\config.py")
