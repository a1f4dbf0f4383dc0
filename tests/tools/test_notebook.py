"""Notebooks as cells, and the JSON that an edit of those cells leaves."""

import json
import random

import pytest

from tadka.kernel.errors import ToolError
from tadka.tools.notebook import HOW_TO_EDIT, Notebook, open_document
from tests.providers.talk import PNG

STYLES = {
    "jupyter": lambda value: json.dumps(value, indent=1, ensure_ascii=False) + "\n",
    "colab": lambda value: json.dumps(value, indent=2),
    "one line": lambda value: json.dumps(value, separators=(",", ":"), ensure_ascii=False),
    "windows": lambda value: "\ufeff" + STYLES["jupyter"](value).replace("\n", "\r\n"),
}


def code(cell_id, *source, outputs=()):
    return {
        "cell_type": "code",
        "execution_count": 1 if outputs else None,
        "id": cell_id,
        "metadata": {},
        "outputs": list(outputs),
        "source": list(source),
    }


def markdown(cell_id, *source):
    return {"cell_type": "markdown", "id": cell_id, "metadata": {}, "source": list(source)}


def printed(text):
    return {"name": "stdout", "output_type": "stream", "text": text.splitlines(keepends=True)}


def saved(*cells, style="jupyter", minor=5):
    whole = {"cells": cells, "metadata": {"by": "Zoë"}, "nbformat": 4, "nbformat_minor": minor}
    return STYLES[style](whole).encode()


def edited(data, old, new):
    document = open_document("n.ipynb", data)
    return document.replace([document.view.index(old)], old, new)


INTRO = markdown("intro", "Sums")
SUM = code("sum", "x = 1\n", "print(x + 1)", outputs=[printed("2\n")])
VIEW = "# %% [markdown] id=intro\nSums\n# %% [code] id=sum\nx = 1\nprint(x + 1)\n#out> 2\n"


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("old", "new", "cells"),
    [
        ("x = 1", 'x = "é"', [INTRO, SUM | {"source": ['x = "é"\n', "print(x + 1)"]}]),
        ("Sums\n", "Sums\n\n# %% [code] id=new\ny\n\n", [INTRO, code("new", "y"), SUM]),
        ("# %% [markdown] id=intro\nSums\n", "", [SUM]),
        ("[markdown]", "[code]", [code("intro", "Sums"), SUM]),
        ("[code]", "[markdown]", [INTRO, markdown("sum", *SUM["source"])]),
        (VIEW, "", []),
    ],
)
def test_an_edit_leaves_what_the_notebooks_own_editor_would_save(style, old, new, cells):
    before = saved(INTRO, SUM, style=style)
    assert Notebook(before).view == VIEW
    assert edited(before, old, new) == saved(*cells, style=style)


@pytest.mark.parametrize("style", STYLES)
def test_an_empty_notebook_takes_a_first_cell(style):
    after = edited(saved(style=style), "# %% [no cells]", "# %% [code] id=a\nx")
    assert after == saved(code("a", "x"), style=style)


def test_a_copied_marker_gets_an_id_of_its_own_and_the_outputs_stay_with_their_source():
    after = edited(saved(SUM), "# %% [code] id=sum", "# %% [code] id=sum\ny\n# %% [code] id=sum")
    new, old = json.loads(after)["cells"]
    assert (old, new) == (SUM, code(new["id"], "y"))
    assert new["id"] != "sum"


def test_a_notebook_from_before_ids_gets_none():
    plain = {key: value for key, value in SUM.items() if key != "id"}
    after = edited(saved(plain, minor=2), "# %% [code]", "# %% [code] id=new\ny\n# %% [code]")
    new = plain | {"execution_count": None, "outputs": [], "source": ["y"]}
    assert after == saved(new, plain, minor=2)


def test_cells_without_ids_keep_their_markers_when_others_are_added_or_their_body_changes():
    def markers(data):
        return [line for line in Notebook(data).view.splitlines() if line.startswith("# %%")]

    sources = "a\nbody", "import os\nb", "import os\nc", "same", "same", "", ""
    cells = ({"cell_type": "raw", "metadata": {}, "source": source} for source in sources)
    before = saved(*cells, minor=2)
    after = edited(edited(before, "# %% [raw]", "# %% [raw]\nnew\n# %% [raw]"), "body", "other")
    assert markers(after)[1:] == markers(before)
    assert len(set(markers(after))) == 8


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("#out> 2", "#out> 3", "are outputs"), ("# %% [markdown] id=intro\n", "", "outside of any")],
)
def test_an_edit_that_fits_no_cell_says_why(old, new, cause):
    with pytest.raises(ToolError, match=cause):
        edited(saved(INTRO, SUM), old, new)


def test_long_outputs_keep_their_ends_and_lose_their_colours():
    error = {"output_type": "error", "traceback": ["\x1b[0;31mKeyError\x1b[0m: 'a'"]}
    counting = printed("".join(f"{n}\n" for n in range(100)))
    view = Notebook(saved(code("a", outputs=[printed("1%\r99%\n"), counting, error]))).view
    shown = ["99%", *range(10), "[80 lines of output are left out]", *range(90, 100)]
    assert view.splitlines()[1:] == [f"#out> {line}" for line in [*shown, "KeyError: 'a'"]]


@pytest.mark.parametrize("text", ['{"cells": [', '{"cells": [1]}', "[" * 9999, '{"nbformat": 3}'])
def test_a_damaged_notebook_is_plain_text(text):
    assert open_document("n.ipynb", text.encode()).view == text


def test_changing_one_word_changes_nothing_else_whatever_the_cells_hold():
    chance = random.Random(0)
    pieces = ["a", "\n", "\n", "\\", '"', "é", "\u2028", "# %% [code]", "#out> 1", "# %%", "]}"]
    for _ in range(200):
        sources = ["".join(chance.choices(pieces, k=chance.randrange(6))) for _ in range(4)]
        sources[chance.randrange(4)] += "WORD"
        cells = [code(f"c{n}") | {"source": source} for n, source in enumerate(sources)]
        before = saved(*cells, style=chance.choice([*STYLES]))
        assert edited(before, "WORD", "other") == before.replace(b"WORD", b"other")


async def test_read_shows_the_cells_of_a_notebook_of_any_size_with_their_plots(box):
    def plot(data):
        return {"output_type": "display_data", "data": {"image/png": data, "text/plain": "<Fig>"}}

    drawn = code("plots", "plot()", outputs=[plot("?" * 9_000_000), *[plot(f"{PNG.data}\n")] * 3])
    box.put("n.ipynb", saved(INTRO, SUM, drawn))
    first = await box.call("read", path="n.ipynb", limit=2)
    more = "[Lines 1-2 of 12. Continue with offset=3.]"
    assert first.text == f"1\t# %% [markdown] id=intro\n2\tSums\n{more}\n{HOW_TO_EDIT}"
    assert not first.images
    rest = await box.call("read", path="n.ipynb", offset=3)
    assert rest.images == (PNG, PNG)
    assert rest.text.endswith("lines 10, 11.]\n[To see the later images, read with offset=12.]")
