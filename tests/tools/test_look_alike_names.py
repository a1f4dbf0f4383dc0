"""Names that differ only in a way that a model can't see."""

import os

import pytest

from tadka import Agent, Permissions, Runner, coding_tools
from tadka.testing import FakeModel, tool_call
from tadka.workspace.paths import resolve_exactly

SHOT, TYPED = "Shot 9.15.02\u202fAM.txt", "Shot 9.15.02 AM.txt"
NFC, NFD = "r\u00e9sum\u00e9", "re\u0301sume\u0301"


async def test_a_narrow_space_is_found_with_a_plain_one(box):
    real = box.put(SHOT, "seen")
    assert await box.ok("read", path=TYPED) == "1\tseen"
    assert box.prepare("read", path=TYPED).paths == (real,)


async def test_of_two_names_that_fit_neither_is_chosen_and_an_exact_one_wins(box):
    box.put(SHOT)
    box.put(SHOT.replace("\u202f", "\u00a0"))
    await box.error("read", path=TYPED)
    box.put(TYPED, "exact")
    assert await box.ok("read", path=TYPED) == "1\texact"


@pytest.mark.parametrize("is_link", [False, True])
async def test_the_gate_judges_the_real_name(box, is_link):
    secret = box.put("private.txt" if is_link else SHOT, "SECRET")
    if is_link:
        (box.cwd / SHOT).symlink_to(secret)
    model = FakeModel([tool_call("read", path=TYPED), "ok"])
    permissions = Permissions(deny=[f"read({secret.name})"])
    await Runner(Agent(model, tools=coding_tools()), box.cwd, permissions=permissions).run("go")
    assert "the deny rule" in model.requests[-1].messages[-1].content[0].text


@pytest.mark.parametrize(("on_disk", "written"), [(NFD, NFC), (NFC, NFD)])
async def test_writing_a_name_with_its_accents_stored_otherwise_makes_no_twin(
    box, on_disk, written
):
    real, path = box.put(f"{on_disk}/{on_disk}.md", "one\n"), f"{written}/{written}.md"
    assert "not read" in await box.error("write", path=path, content="blind\n")
    await box.ok("read", path=path)
    await box.ok("write", path=path, content="two\n")
    await box.ok("edit", path=path, old_string="two", new_string="three")
    await box.ok("write", path=f"{written}/new/a.md", content="")
    assert real.read_text() == "three\n"
    assert os.listdir(box.cwd) == [on_disk]
    assert sorted(os.listdir(real.parent)) == ["new", real.name]


def test_a_path_in_a_command_is_judged_as_the_shell_will_take_it(box):
    box.put(SHOT)
    assert resolve_exactly(TYPED, box.workspace) == box.cwd / TYPED


def test_a_plain_name_that_is_missing_lists_no_folder(box, monkeypatch):
    folder, listed = box.put("my notes/a.txt").parent, []
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or [])
    assert box.workspace.resolve("my notes/new/b.txt") == folder / "new/b.txt"
    assert listed == []
