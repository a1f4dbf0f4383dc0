"""How `apply_patch` reads a patch, and where it puts each hunk."""

import difflib
import random

import pytest

from tadka.tools.patch import apply_patch
from tadka.tools.patch.hunks import apply_hunks
from tadka.tools.patch.parse import parse
from tests.support.changes import patch_of

BOM = b"\xef\xbb\xbf"
CLASSES = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"
METHOD, FUNCTION = "class A:\n  def f():\n    {}\n", "def f():\n  {}\n"
SHADOWED = METHOD + FUNCTION
IN_B = CLASSES.removesuffix("x\n") + "y\n"


def update(body):
    return patch_of("*** Update File: f", body)


def applied(before, body):
    [section] = parse(update(body))
    return apply_hunks("f", before, section.hunks)[0]


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        ("a\nb\nc\n", " a\n-b\n+B\n c", "a\nB\nc\n"),
        ("a\n\nb\n", "\n@@\n a\n\n-b\n+B\n", "a\n\nB\n"),
        ("a\nb\nc\n", "@@\n-a\n+A\n\n@@\n-c\n+C", "A\nb\nC\n"),
        ("x\nx\n", "@@\n-x\n+1\n@@\n-x\n+2", "1\n2\n"),
        ("a\nb\n", "@@\n-b\n+B\n@@\n-a\n+A", "A\nB\n"),
        ("x\ny\nx\n", "@@\n-x\n+z\n*** End of File", "x\ny\nz\n"),
        ("a\n", "@@\n+b", "a\nb\n"),
        ("a\nc\n", "@@ a\n+b", "a\nb\nc\n"),
        ("", "@@\n+a", "a\n"),
        ("a\n", "@@\n-a", ""),
        ("a\nb\n", "@@ -7,2 +7,2 @@ def f():\n a\n-b\n+B", "a\nB\n"),
        ("a\nb\n", "@@ no such line\n-b\n+B", "a\nB\n"),
        (CLASSES, "@@ class B:\n-    x\n+    y", IN_B),
        (CLASSES, "@@ class B\n@@   def f():\n-    x\n+    y", IN_B),
        (CLASSES, "@@ class B:\n class B:\n   def f():\n-    x\n+    y", IN_B),
        (
            SHADOWED.format("x", "x"),
            "@@ class A:\n@@ def f():\n-    x\n+    y",
            SHADOWED.format("y", "x"),
        ),
        (SHADOWED.format("x", "x"), "@@ def f():\n-    x\n+    y", SHADOWED.format("y", "x")),
        (SHADOWED.format("x", "x"), "@@ def f():\n-  x\n+  y", SHADOWED.format("x", "y")),
        ("a:\n x \nb:\n x\n", "@@ a:\n- x\n+ y", "a:\n y\nb:\n x\n"),
        ("a:\n x\n x \n", "@@ a:\n- x \n+ y", "a:\n x\n y\n"),
        ("a  \n\tb\nc\n", "@@\n a\n     b\n-c\n+C", "a  \n\tb\nC\n"),
        (" x\nx\n", "@@\n-x\n+y", " x\ny\n"),
        ("\u201ca\u201d \u2014\u00a0b\nc\n", '@@\n-"a" - b\n+d', "d\nc\n"),
        ("*** End Patch\na\n", "@@\n *** End Patch\n-a\n+b", "*** End Patch\nb\n"),
        ("a\fb\u2028\nc\n", "@@\n a\fb\u2028\n-c\n+d", "a\fb\u2028\nd\n"),
    ],
)
def test_a_hunk_goes_where_it_is_meant_to(before, body, after):
    assert applied(before.encode(), body).decode() == after


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        (BOM + b"a\r\nb", "-a\n+A\n b\n+c", BOM + b"A\r\nb\r\nc"),
        (b"a\r\nb", " a\n-b", b"a"),
        (b"a\r\nb\nc\r\n", "-a\n+A\n b\n-c\n+C", b"A\r\nb\nC\r\n"),
        (b"caf\xe9 = 1\n", "-caf\ufffd = 1\n+caf\ufffd = 2", b"caf\xe9 = 2\n"),
    ],
)
def test_bytes_outside_the_change_are_untouched(before, body, after):
    assert applied(before, body) == after


def test_the_hunks_of_a_diff_turn_one_random_file_into_the_other():
    rng = random.Random(3)
    for _ in range(200):
        old = [f"line {n}" for n in range(rng.randrange(1, 30))]
        new = [x for line in old for x in rng.choice([[line]] * 6 + [[], [line, ""], ["-+"]])]
        diff = [*difflib.unified_diff(old, new, lineterm="", n=rng.randrange(1, 4))][2:]
        bom, ending = rng.choice([b"", BOM]), rng.choice(["\n", "\r\n"])
        last = rng.choice(["", ending]) if old[1:] else ending
        before, after = (bom + (ending.join(x) + last).encode() for x in (old, new))
        if diff and new:
            body = "\n".join("@@" if line.startswith("@@") else line for line in diff)
            assert applied(before, body) == after


@pytest.mark.parametrize(
    "wrap",
    ["<<'EOF'\n{}\nEOF\n", "```diff\n{}\n```", "\n  {}  \n", "{}\n*** End Patch"],
)
def test_what_models_put_around_a_patch_is_dropped(wrap):
    patch = update("-a\n+b")
    assert parse(wrap.format(patch)) == parse(patch.replace("\n", "\r\n")) == parse(patch)


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b", "does not begin with"),
        ("*** Begin Patch\n*** Add File: g\n+half", "may be cut off"),
        (patch_of(), "names no file"),
        (patch_of("*** Add File: "), "has no path"),
        (patch_of("*** Add File: g", "text"), "'text' lacks a +"),
        (patch_of("*** Delete File: f") + "\n*** Add File: g", "outside of the patch"),
        (patch_of("*** Add File: g", "+\ud800"), "lone surrogate"),
        (patch_of(*["*** Add File: g"] * 201), "at most 200 files"),
        (update("@@"), "has no lines"),
        (update("@@\none = 1"), "'one = 1' does not begin with a space"),
        (update("@@\n one = 1\n-two = 3"), "copy it exactly.\n1\tone = 1\n2\ttwo = 2"),
        (update("@@ two = 2\n-one = 1"), "not after line 2, which its @@ names"),
        (update("@@ tree\n-x"), "fits at line 3 and at line 4"),
        (update("@@ -4 +4 @@\n-x"), "fits at line 3 and at line 4"),
        (update("@@ -1,0 +2 @@\n+x"), "Line numbers are not used"),
        (update("@@ two = 3\n+x"), "2\ttwo = 2"),
        (update("@@\n-one = 1\n@@\n-one = 1"), "Two hunks change line 1"),
    ],
    ids=lambda value: ascii(value[-30:]),
)
async def test_a_bad_patch_changes_nothing_and_says_why(box, patch, said):
    path = await box.seen("f", text := "one = 1\ntwo = 2\nx\nx\n")
    assert said in await box.error("apply_patch", patch=patch)
    assert ([*box.cwd.iterdir()], path.read_text()) == ([path], text)


def test_the_example_that_the_model_is_shown_is_a_whole_patch():
    sections = parse(apply_patch.spec.description)
    assert [each.verb for each in sections] == ["Add", "Update", "Delete"]


@pytest.mark.parametrize(
    ("before", "body", "note"),
    [
        ("x\ny\nx\n", "-x\n+z", "went to line 1, but fitted line 3 too"),
        ("a:\n x\nx\n", "@@ a:\n-x\n+z", "went to line 3, but fitted line 2 too"),
        (
            "a:\n x\n",
            "@@ b:\n- x",
            "went to line 2, though the line after its @@ is not in the file",
        ),
        ("a:\n x\n", "-x\n+z", "was indented unlike line 2, so check its new lines' indentation"),
    ],
)
async def test_the_model_is_told_when_a_hunk_may_have_gone_wrong(box, before, body, note):
    await box.seen("f", before)
    assert await box.ok("apply_patch", patch=update(body)) == f"Edited f. Hunk 1 {note}."
