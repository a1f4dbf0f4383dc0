"""The `write` tool, and what it shares with `edit`: staleness, previews and amendments."""

import os

import pytest

from tadka.kernel.errors import ToolError

BOTH = pytest.mark.parametrize(
    ("tool", "args"),
    [("write", {"content": "new\n"}), ("edit", {"old_string": "old", "new_string": "new"})],
)


async def test_a_new_file_gets_its_folders_and_exactly_its_text(box):
    output = await box.call("write", path="a/b/c", content="é\r\nx")
    assert (box.cwd / "a/b/c").read_bytes() == "é\r\nx".encode()
    assert output.diff.startswith("--- /dev/null\n+++ b/a/b/c\n@@ -0,0 +1,2 @@\n")
    await box.ok("edit", path="a/b/c", old_string="x", new_string="y")


@pytest.mark.parametrize("content", ["a\nc\nd\n", "\ufeffa\r\nc\r\nd\r\n"])
async def test_a_rewritten_file_keeps_its_bom_and_line_endings(box, content):
    path = await box.seen("f", "\ufeffa\r\nb\r\n")
    await box.ok("write", path="f", content=content)
    assert path.read_bytes() == "\ufeffa\r\nc\r\nd\r\n".encode()


async def test_writing_the_same_text_leaves_the_file_alone(box):
    path = await box.seen("f", "a\n")
    inode = path.stat().st_ino
    assert "as it was" in await box.ok("write", path="f", content="a\n")
    assert path.stat().st_ino == inode


async def test_text_that_cannot_be_encoded_changes_nothing(box):
    path = await box.seen("f", "old\n")
    await box.error("write", path="f", content="\udce9")
    await box.error("write", path="g", content="\ud800")
    await box.error("edit", path="f", old_string="old", new_string="\udce9")
    assert path.read_text() == "old\n"
    assert os.listdir(box.cwd) == ["f"]


@pytest.mark.parametrize(("path", "cause"), [("d", "Is a directory"), ("d/f/g", "Not a directory")])
async def test_a_path_that_cannot_be_a_file_is_explained(box, path, cause):
    box.put("d/f")
    assert cause in await box.error("write", path=path, content="x")


@BOTH
async def test_a_script_behind_a_link_keeps_its_mode_and_the_link(box, tool, args):
    script = box.put("script", "old\n")
    script.chmod(0o755)
    (box.cwd / "link").symlink_to("script")
    await box.ok("read", path="link")
    await box.ok(tool, path="link", **args)
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("new\n", 0o755)
    assert (box.cwd / "link").is_symlink()
    assert sorted(os.listdir(box.cwd)) == ["link", "script"]


@BOTH
async def test_an_unread_file_is_refused_alike_by_the_preview_and_the_call(box, tool, args):
    path = box.put("f", "old secret\n")
    error = await box.error(tool, path="f", **args)
    assert "not read" in error
    with pytest.raises(ToolError) as refused:
        await box.preview(tool, path="f", **args)
    assert str(refused.value) == error
    assert path.read_text() == "old secret\n"


@BOTH
async def test_a_preview_does_not_tell_whether_an_unread_file_outside_exists(box, tool, args):
    async def preview():
        try:
            return await box.preview(tool, path="../private", **args)
        except ToolError as error:
            return str(error)

    absent = await preview()
    path = box.put("../private", "old secret\n")
    assert await preview() == absent
    assert "not read" in await box.error(tool, path="../private", **args)
    assert path.read_text() == "old secret\n"


@BOTH
async def test_the_preview_is_the_diff_of_the_call_and_writes_nothing(box, tool, args):
    path = await box.seen("f", "old\n")
    preview = await box.preview(tool, path="f", **args)
    assert path.read_text() == "old\n"
    assert preview == (await box.call(tool, path="f", **args)).diff
    assert preview.endswith("-old\n+new\n")


@BOTH
async def test_a_change_while_the_question_is_open_is_refused(box, tool, args):
    path = await box.seen("f", "old 1\n")
    action, status = box.prepare(tool, path="f", **args), path.stat()
    await action.preview()
    path.write_text("old 2\n")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ToolError, match="Read it again"):
        await action.run()
    assert path.read_text() == "old 2\n"


async def test_a_folder_that_becomes_a_link_during_the_question_is_not_followed(box):
    outside = box.put("../outside/other").parent
    action = box.prepare("write", path="d/f", content="x")
    (box.cwd / "d").symlink_to(outside)
    with pytest.raises(ToolError, match="leads somewhere else"):
        await action.run()
    assert os.listdir(outside) == ["other"]


@BOTH
async def test_the_users_amendment_is_written_and_the_model_is_told(box, tool, args):
    path = await box.seen("f", "old\r\n")
    output = await box.call(tool, path="f", amended="better\n", **args)
    assert path.read_bytes() == b"better\r\n"
    assert "amended" in output.text
    assert output.text.endswith("-new\n+better")
    assert output.diff.endswith("-old\r\n+better\r\n")
    await box.ok("edit", path="f", old_string="better", new_string="best")
