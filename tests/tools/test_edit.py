"""The `edit` tool."""

import random

import pytest

from tadka.workspace.files import BLOCK

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a\nb", "a\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "a\r\nc", b"a\r\nc\r\n"),
        (b"a\r\nb\r\n", "a", "a\nx", b"a\r\nx\r\nb\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "a\nb\nd", b"a\r\nb\nd\r\n"),
        (BOM + b"a\n", "a", "b", BOM + b"b\n"),
        (b"n=1\n#\xe9\n", "n=1", "n=2", b"n=2\n#\xe9\n"),
        (b"caf\xe9 = 1", "caf\ufffd = 1", "caf\ufffd = 2", b"caf\xe9 = 2"),
        (b"caf\xe9", "caf\ufffd", "café", "café".encode()),
        (b"a", "a", r"\1 $& \n", rb"\1 $& \n"),
    ],
)
async def test_bytes_outside_the_change_are_untouched(box, before, old, new, after):
    path = await box.seen("f", before)
    await box.ok("edit", path="f", old_string=old, new_string=new)
    assert path.read_bytes() == after


async def test_an_edit_changes_only_its_span_in_random_files(box):
    rng = random.Random(2)
    atoms = [(c.encode(), c) for c in "ab \té日😀\f"] + [(b"\xe9", "\ufffd"), (b"\xff", "\ufffd")]

    def stretch(endings):
        chosen = rng.choices(
            atoms + [(ending, "\n") for ending in endings] * 3, k=rng.randrange(12)
        )
        return b"".join(raw for raw, _ in chosen), "".join(seen for _, seen in chosen)

    for _ in range(200):
        endings = rng.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
        head, lead, span, trail, tail = (stretch(endings) for _ in range(5))
        prefix, suffix = rng.choice([b"", BOM]) + head[0] + lead[0], trail[0] + tail[0]
        before = prefix + b"<" + span[0] + b">" + suffix
        path = await box.seen("f", before)
        old, new = f"{lead[1]}<{span[1]}>{trail[1]}", f"{lead[1]}[ü\n]{trail[1]}"
        await box.ok("edit", path="f", old_string=old, new_string=new)
        used = endings if b"\n" in before else [b"\n"]
        assert path.read_bytes() in [prefix + "[ü".encode() + e + b"]" + suffix for e in used]


async def test_a_stray_byte_is_not_replaced_by_its_stand_in(box):
    path = await box.seen("f", b"a \xe9 b")
    assert "not UTF-8" in await box.error(
        "edit", path="f", old_string="a \ufffd b", new_string="x \ufffd y"
    )
    assert path.read_bytes() == b"a \xe9 b"


async def test_spaces_given_for_tabs_get_the_real_lines(box):
    path = await box.seen("f", "x = 0\nif x:\n\treturn 1\n")
    error = await box.error("edit", path="f", old_string="if x:\n    return 1", new_string="")
    assert error.endswith("only in whitespace.\n2\tif x:\n3\t\treturn 1")
    assert path.read_text() == "x = 0\nif x:\n\treturn 1\n"


@pytest.mark.parametrize(
    ("old", "advice"),
    [
        ("total = price * amount", "\n2\t    total = price * count"),
        ("def cost(price):\n    total = price * count", "\n1\tdef cost(price, count):\n2\t"),
        ("3\t    return total", "Leave out the line numbers"),
        ("@@@@", "Nothing in the file is close"),
    ],
)
async def test_a_miss_shows_what_was_probably_meant(box, old, advice):
    await box.seen("f", "def cost(price, count):\n    total = price * count\n    return total\n")
    assert advice in await box.error("edit", path="f", old_string=old, new_string="x")


async def test_an_ambiguous_edit_gives_the_lines_and_replace_all_takes_them_all(box):
    path = await box.seen("f", b"x\r\ny\r\nx\r\n")
    assert "at lines 1, 3." in await box.error("edit", path="f", old_string="x", new_string="z")
    text = await box.ok("edit", path="f", old_string="x", new_string="z", replace_all=True)
    assert text == "Edited f in 2 places."
    assert path.read_bytes() == b"z\r\ny\r\nz\r\n"


async def test_matches_that_overlap_are_ambiguous(box):
    await box.seen("f", "}\n}\n}\n")
    assert "lines 1, 2." in await box.error("edit", path="f", old_string="}\n}", new_string="}")


@pytest.mark.parametrize(("old", "new", "cause"), [("", "x", "is empty"), ("a", "a", "the same")])
async def test_an_edit_that_says_nothing_is_refused(box, old, new, cause):
    await box.seen("f", "a")
    assert cause in await box.error("edit", path="f", old_string=old, new_string=new)


async def test_two_edits_need_one_read_and_apply_in_order(box):
    path = await box.seen("f", "one\n")
    await box.ok("edit", path="f", old_string="one", new_string="two")
    output = await box.call("edit", path="f", old_string="two", new_string="three")
    assert path.read_text() == "three\n"
    assert output.diff == "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-two\n+three\n"


async def test_a_change_by_bash_is_refused_until_it_is_read(box):
    await box.seen("f", "one\n")
    await box.ok("bash", command="echo two >> f")
    assert "has changed" in await box.error("edit", path="f", old_string="one", new_string="1")
    assert await box.ok("read", path="f") == "1\tone\n2\ttwo"
    await box.ok("edit", path="f", old_string="one", new_string="1")


async def test_a_file_that_was_deleted_is_not_brought_back(box):
    (await box.seen("f", "a")).unlink()
    assert "no longer exists" in await box.error("edit", path="f", old_string="a", new_string="b")


async def test_a_file_too_large_to_hold_is_refused_and_not_cut_short(box):
    path = await box.seen("f", b"start\n" + b"x" * BLOCK)
    assert "too large" in await box.error("edit", path="f", old_string="start", new_string="s")
    assert path.stat().st_size == BLOCK + 6


async def test_a_long_repetitive_file_is_edited_with_a_small_diff(box):
    await box.seen("f", ("same\n" * 50_000 + "mark\n") * 2)
    assert "and more" in await box.error("edit", path="f", old_string="same", new_string="x")
    assert "closest" in await box.error("edit", path="f", old_string="same \n" * 999, new_string="")
    output = await box.call("edit", path="f", old_string="mark", new_string="x", replace_all=True)
    assert output.diff.count("\n") < 20


def edits(*pairs):
    return [{"old_string": old, "new_string": new} for old, new in pairs]


async def test_several_edits_are_made_in_order_as_one_change(box):
    path = await box.seen("f", BOM + b"a\r\nb b\r\nc")
    every_b = {"old_string": "b", "new_string": "y", "replace_all": True}
    output = await box.call("edit", path="f", edits=[*edits(("c", "d\ne"), ("e", "z")), every_b])
    assert output.text == "Edited f at line 3, at line 4, in 2 places."
    assert output.diff.count("--- ") == 1
    assert path.read_bytes() == BOM + b"a\r\ny y\r\nd\r\nz"


async def test_if_one_of_several_edits_fails_none_is_made(box):
    path = await box.seen("f", "one = 1\ntwo = 2\n")
    error = await box.error("edit", path="f", edits=edits(("one", "uno"), ("two = 3", "")))
    assert error.startswith("Edit 2 of 2 failed")
    assert error.endswith("2\ttwo = 2")
    assert path.read_text() == "one = 1\ntwo = 2\n"


@pytest.mark.parametrize(
    "args",
    [
        {},
        {"edits": []},
        {"old_string": "a"},
        {"old_string": "a", "new_string": "b", "edits": edits(("a", "c"))},
        {"replace_all": True, "edits": edits(("a", "c"))},
    ],
)
async def test_half_an_edit_or_both_forms_at_once_get_the_right_calls(box, args):
    path = await box.seen("f", "a")
    assert "or as edit(path, edits)" in await box.error("edit", path="f", **args)
    assert path.read_text() == "a"


async def test_the_form_that_is_not_used_may_be_filled_with_blanks(box):
    path = await box.seen("f", "a")
    await box.ok("edit", path="f", old_string="", new_string=None, edits=edits(("a", "b")))
    await box.ok("edit", path="f", old_string="b", new_string="c", edits=[])
    assert path.read_text() == "c"


async def test_too_many_edits_are_refused(box):
    await box.seen("f", "a")
    assert "at most 100" in await box.error("edit", path="f", edits=edits(("a", "aa")) * 101)


async def test_utf8_is_not_mixed_into_a_file_of_another_encoding(box):
    path = await box.seen("f", "café\r\ntwo\r\n".encode("cp1252"))
    assert "iconv" in await box.error("edit", path="f", old_string="two", new_string="dós")
    assert "iconv" in await box.error("write", path="f", content="caf\ufffd\ndós\n")
    assert path.read_bytes() == b"caf\xe9\r\ntwo\r\n"

    stray = await box.seen("g", "é two ".encode() + b"\xff")
    await box.ok("edit", path="g", old_string="two", new_string="dós")
    assert stray.read_bytes() == "é dós ".encode() + b"\xff"
