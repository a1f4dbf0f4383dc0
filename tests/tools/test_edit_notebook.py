"""Changing a notebook's cells with `write`, `edit` and `apply_patch`."""

import json

from tests.support.changes import patch_of


async def test_each_tool_changes_cells_and_leaves_a_notebook(box):
    def sources():
        cells = json.loads((box.cwd / "n.ipynb").read_text())["cells"]
        return ["".join(cell["source"]) for cell in cells]

    await box.ok("write", path="n.ipynb", content='# %% [code]\nx = "a"\ny = 1\n')
    await box.ok("edit", path="n.ipynb", old_string='"a"\ny', new_string='"b"\nz')
    assert sources() == ['x = "b"\nz = 1']
    lines = "*** Update File: n.ipynb", " z = 1", "+# %% [markdown]", "+Done"
    await box.ok("apply_patch", patch=patch_of(*lines))
    await box.ok("edit", path="n.ipynb", old_string=r"\"b\"", new_string=r"\"c\"")
    assert sources() == ['x = "c"\nz = 1', "Done"]


async def test_an_edit_of_the_json_must_leave_a_notebook(box):
    await box.ok("write", path="n.ipynb", content='# %% [code]\nprint("a")\n')
    before = (box.cwd / "n.ipynb").read_bytes()
    error = await box.error("edit", path="n.ipynb", old_string=r"\"a\"", new_string='"b"')
    assert "would leave no valid notebook" in error
    assert (box.cwd / "n.ipynb").read_bytes() == before
