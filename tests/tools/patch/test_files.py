"""Adding, moving and deleting files with `apply_patch`, all or none."""

import asyncio

import pytest

from tadka_protocol.diffs import file_diffs, line_counts
from tests.support.changes import patch_of, tree

EVERYTHING = (
    *("*** Add File: new/deep/n", "+n"),
    *("*** Update File: a", "-a", "+A"),
    *("*** Update File: run", "*** Move to: bin/run", "--- x", "+++ y"),
    "*** Delete File: gone",
)


@pytest.fixture
async def files(box):
    await box.seen("a", "a\n")
    (await box.seen("run", "-- x\r\n")).chmod(0o750)
    (await box.seen("gone", "g\n")).chmod(0o600)


async def test_one_patch_adds_updates_moves_and_deletes(box, files):
    before, patch = tree(box.cwd), patch_of(*EVERYTHING)
    preview = await box.preview("apply_patch", patch=patch)
    assert tree(box.cwd) == before
    output = await box.call("apply_patch", patch=patch)
    assert output.text == (
        "Created new/deep/n.\nEdited a.\nEdited and moved run to bin/run.\nDeleted gone."
    )
    assert "\nrename from run\nrename to bin/run\n" in output.diff
    after = tree(box.cwd)
    texts = {name: data for name, (_, data) in after.items() if data}
    assert texts == {"new/deep/n": b"n\n", "a": b"A\n", "bin/run": b"++ y\r\n"}
    assert after["bin/run"][0] == before["run"][0]
    assert output.diff == preview
    headings = [file.heading for file in file_diffs(preview)]
    assert headings == ["new/deep/n (new)", "a", "run → bin/run", "gone (deleted)"]
    assert line_counts(preview) == (3, 3)
    await box.ok("write", path="bin/run", content="")


@pytest.mark.parametrize(
    "last", [("*** Delete File: locked",), ("*** Update File: locked", "-l", "+L")]
)
async def test_a_write_that_fails_half_way_puts_everything_back(box, files, last):
    (await box.seen("locked", "l\n")).chmod(0o444)
    before = tree(box.cwd)
    error = await box.error("apply_patch", patch=patch_of(*EVERYTHING, *last))
    assert error.endswith("locked: The file is read-only. No file was changed.")
    assert tree(box.cwd) == before


async def test_putting_files_back_never_undoes_what_someone_else_wrote_meanwhile(box, files):
    write = box.workspace.write

    async def write_beside_the_user(path, data, **options):
        version = await write(path, data, **options)
        if path.name == "run":
            box.put("a", "mine\n"), box.put("gone", "mine\n")
        return version

    box.workspace.write = write_beside_the_user
    error = await box.error("apply_patch", patch=patch_of(*EVERYTHING))
    assert "partly applied: a has changed" in error
    texts = {name: data for name, (_, data) in tree(box.cwd).items()}
    assert texts == {"a": b"mine\n", "gone": b"mine\n", "run": b"-- x\r\n"}


async def test_a_cancel_does_not_leave_half_of_a_patch(box):
    patch = patch_of(*(f"*** Add File: {n}" for n in range(20)))
    task = asyncio.create_task(box.call("apply_patch", patch=patch))
    while not (box.cwd / "0").exists():
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert len(tree(box.cwd)) == 20


@pytest.mark.parametrize(
    ("last", "said"),
    [
        (("*** Update File: a", "-b"), "Hunk 1 of a does not apply"),
        (("*** Update File: gone", "-g"), "gone is deleted or moved earlier"),
        (("*** Update File: a", "*** Move to: unread"), "unread, which exists"),
        (("*** Add File: unread", "+x"), "unread exists, and you have not read it"),
        (("*** Add File: part", "+x"), "line 2 of part, and Add File would replace it"),
        (("*** Delete File: part", "*** Add File: part"), "not seen line 2 of part"),
        (("*** Update File: 9\u202fAM", "*** Move to: 9 AM"), "Use mv in bash"),
        (("*** Delete File: stale",), "stale has changed since"),
        (("*** Delete File: link",), "link is a link"),
        (("*** Update File: link", "*** Move to: b"), "link is a link"),
    ],
)
async def test_a_last_section_that_is_refused_stops_them_all(box, files, last, said):
    box.put("unread", "u\n")
    box.put("part", "1\n2\n")
    await box.seen("9\u202fAM", "")
    await box.ok("read", path="part", limit=1)
    (await box.seen("stale", "1")).write_text("2")
    (box.cwd / "link").symlink_to("a")
    before = tree(box.cwd)
    assert said in await box.error("apply_patch", patch=patch_of(*EVERYTHING, *last))
    assert tree(box.cwd) == before


async def test_a_file_that_is_deleted_and_added_keeps_its_endings_and_mode(box, files):
    patch = patch_of("*** Delete File: run", "*** Add File: run", "+1", "", "+2")
    assert await box.ok("apply_patch", patch=patch) == "Edited run."
    assert tree(box.cwd)["run"] == (0o100750, b"1\r\n\r\n2\r\n")


async def test_a_move_over_a_deleted_file_brings_its_mode_and_shows_both(box, files):
    patch = patch_of("*** Delete File: gone", "*** Update File: run", "*** Move to: gone")
    output = await box.call("apply_patch", patch=patch)
    assert [file.heading for file in file_diffs(output.diff)] == ["gone", "run (deleted)"]
    assert tree(box.cwd)["gone"] == (0o100750, b"-- x\r\n")


async def test_a_file_whose_name_only_looks_the_same_is_not_taken_for_a_link(box):
    path = await box.seen("9\u202fAM.txt", "x")
    await box.ok("apply_patch", patch=patch_of("*** Delete File: 9 AM.txt"))
    assert not path.exists()


async def test_a_preview_does_not_tell_whether_a_file_outside_exists(box, files):
    patch = patch_of("*** Add File: ../x", "+x", "*** Update File: a", "*** Move to: ../y")
    absent = await box.preview("apply_patch", patch=patch)
    box.put("../x", "secret"), box.put("../y", "secret")
    assert await box.preview("apply_patch", patch=patch) == absent
    assert "not read" in await box.error("apply_patch", patch=patch)


async def test_a_file_that_has_moved_away_can_be_added_again_though_partly_unseen(box):
    box.put("a", "1\n2\n")
    await box.ok("read", path="a", limit=1)
    await box.ok(
        "apply_patch",
        patch=patch_of("*** Update File: a", "*** Move to: b", "*** Add File: a", "+3"),
    )
    assert [(box.cwd / name).read_text() for name in "ab"] == ["3\n", "1\n2\n"]


@pytest.mark.parametrize("target", [".git/hooks/pre-commit", "../outside"])
async def test_a_move_to_a_guarded_place_shows_all_that_arrives(box, files, target):
    patch = patch_of("*** Update File: a", f"*** Move to: {target}")
    preview = await box.preview("apply_patch", patch=patch)
    assert [file.heading.split()[-1] for file in file_diffs(preview)] == ["(deleted)", "(new)"]
    assert preview.endswith("\n+a\n")
