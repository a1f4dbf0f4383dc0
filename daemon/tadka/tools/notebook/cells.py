"""A notebook's cells as plain text, and the way back from that text to the notebook's bytes.

    # %% [markdown] id=intro
    Sums
    # %% [code] id=7f3a9c21
    print(1 + 1)
    #out> 2

A marker line starts each cell, so an edit adds or deletes a cell by adding or deleting its marker
and source. Outputs are only shown. A line of source that looks like a marker or an output gets a
backslash in front.
"""

import hashlib
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import Any, NamedTuple

from tadka.kernel.errors import ToolError
from tadka.tools.notebook.outputs import joined, output_lines
from tadka.tools.notebook.saved import SavedNotebook
from tadka.tools.results import replace_undecodable
from tadka.tools.text import Document, encode

HOW_TO_EDIT = (
    "[A notebook, as cells. To change it, use edit on this text. A new line '# %% [code]' or "
    "'# %% [markdown]' starts a new cell. #out> lines are from the last run, and can't be edited.]"
)
_OUTPUT = "#out>"
_NO_CELLS = "# %% [no cells]"
"""The view of an empty notebook, so that an edit has something to replace."""
_KINDS = ("code", "markdown", "raw")
_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_MARKER = re.compile(r"# %% \[(code|markdown|raw)\](?: id=(\S+))?[ \t]*")
_RESERVED = re.compile(rf"\\*(?:{_MARKER.pattern}|{re.escape(_NO_CELLS)}|{_OUTPUT}.*)")


class _Cell(NamedTuple):
    """A cell as the view shows it."""

    kind: str
    label: str | None
    """Its id, or a stand-in in a notebook from before cells had ids. A new cell may have none."""
    source: str


def is_notebook(path: str | PurePath) -> bool:
    return PurePath(path).suffix.lower() == ".ipynb"


def open_document(path: str | PurePath, data: bytes) -> "Document | Notebook":
    """Return a file as `read` shows it: a notebook as cells, and any other file as its text.

    Use this in place of `Document(data)`. Find the old text in its `view`, and then
    `replace(starts, old, new)` returns the file's new bytes, or raises `ToolError`. Neither does
    any I/O. A notebook that is not valid is plain text, so that the model can repair it.
    """
    if is_notebook(path):
        with suppress(ValueError, RecursionError):
            return Notebook(data)
    return Document(data)


class Notebook:
    """A notebook of format 4, whose `view` is its cells. Any other `data` raises `ValueError`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._saved = SavedNotebook(data)
        self._cells = _labelled([*map(_shown_cell, self._saved.cells)])
        self.images: dict[int, str] = {}
        """The images among the outputs, in base64, by the number of their line in the view."""
        lines: list[str] = []
        for cell, stored in zip(self._cells, self._saved.cells, strict=True):
            lines.append(f"# %% [{cell.kind}] id={cell.label}")
            for line in cell.source.split("\n") if cell.source else ():
                lines.append(f"\\{line}" if _RESERVED.fullmatch(line) else line)
            for output in output_lines(stored.get("outputs")):
                lines.append(replace_undecodable(f"{_OUTPUT} {output.text}".rstrip()))
                if output.image:
                    self.images[len(lines)] = output.image
        self.view = "\n".join(lines or [_NO_CELLS]) + "\n"

    def replace(self, starts: Iterable[int], old: str, new: str) -> bytes:
        """Return the notebook's bytes with `old` replaced by `new` at each of `starts` in the view.

        A changed cell keeps its id, metadata and outputs, as it does in Jupyter.
        """
        view = Document(self.view.encode()).replace(starts, old, new).decode()
        if (after := self._with_view(view)) == self._data and _outputs(view) != _outputs(self.view):
            raise ToolError(
                f"This changes only {_OUTPUT} lines, which are outputs and can't be edited. "
                "Change the cell's source, or run the notebook with bash."
            )
        return after

    def rewrite(self, text: str) -> bytes:
        """Return the notebook's new bytes, given either all of its cells or all of its JSON."""
        if text.lstrip("\ufeff \t\r\n").startswith("{"):
            return Document(self._data).rewrite(text)
        return self._with_view(encode(text).decode())

    def _with_view(self, view: str) -> bytes:
        cells = _parse(view)
        origins = _origins(cells, self._cells)
        taken = {cell.label for cell in self._cells}
        stored: list[dict[str, Any]] = []
        for position, cell in enumerate(cells):
            if (origin := origins.get(position)) is not None:
                stored.append(_changed(self._saved.cells[origin], self._cells[origin], cell))
                continue
            fields = {"id": _new_id(cell, taken)} if self._saved.has_ids else {}
            blank: dict[str, Any] = {**fields, "metadata": {}, "source": []}
            stored.append(_changed(blank, _Cell("", None, ""), cell))
        return self._saved.with_cells(stored)


def _shown_cell(stored: Any) -> _Cell:
    source = joined(stored.get("source")) if isinstance(stored, dict) else None
    if source is None or stored.get("cell_type") not in _KINDS:
        raise ValueError("A cell is not valid.")
    has_id = isinstance(stored.get("id"), str) and _ID.fullmatch(stored["id"])
    label = stored["id"] if has_id else None
    return _Cell(stored["cell_type"], label, replace_undecodable("\n".join(_split(source))))


def _labelled(cells: list[_Cell]) -> list[_Cell]:
    """Name each cell that has no id after its first line, or all its text if that line is shared.

    A name taken from the position would pass to another cell whenever one is added above it.
    """
    first_lines = Counter(cell.source.partition("\n")[0] for cell in cells)
    uses: Counter[str] = Counter()
    labelled = []
    for cell in cells:
        first_line = cell.source.partition("\n")[0]
        text = first_line if first_lines[first_line] == 1 else cell.source
        name = hashlib.sha256(text.encode()).hexdigest()[:6]
        uses[name] += 1
        label = f"{name}-{uses[name]}" if uses[name] > 1 else name
        labelled.append(cell._replace(label=cell.label or label))
    return labelled


def _split(text: str) -> list[str]:
    return [line.rstrip("\r") for line in text.split("\n")]


def _outputs(view: str) -> list[str]:
    return [line for line in _split(view) if line.startswith(_OUTPUT)]


def _parse(view: str) -> list[_Cell]:
    """Split a view into its cells."""
    found: list[tuple[re.Match[str], list[str]]] = []
    for line in _split(view.removesuffix("\n")):
        if line in (_NO_CELLS, HOW_TO_EDIT) or line.startswith(_OUTPUT):
            continue
        if marker := _MARKER.fullmatch(line):
            found.append((marker, []))
        elif found:
            found[-1][1].append(line[1:] if _RESERVED.fullmatch(line) else line)
        elif line.strip():
            raise ToolError(
                f"{line[:80]!r} would be outside of any cell. A notebook begins with a line such "
                "as '# %% [code]' or '# %% [markdown]'."
            )
    return [_Cell(marker[1], marker[2], "\n".join(lines)) for marker, lines in found]


def _origins(cells: list[_Cell], old_cells: list[_Cell]) -> dict[int, int]:
    """Map the position of each cell of an edited view to the position that it had, if any.

    The label alone does not settle that, since an edit may copy, renumber or drop one.
    """
    likenesses: list[Callable[[_Cell], Hashable]] = [
        lambda cell: (cell.label, cell.source.rstrip("\n")),
        lambda cell: (cell.kind, cell.source.rstrip("\n")),
        lambda cell: cell.label,
    ]
    origins: dict[int, int] = {}
    for likeness in likenesses:
        claimed = set(origins.values())
        free: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for position, old in enumerate(old_cells):
            if position not in claimed:
                free[likeness(old)].append(position)
        for position, cell in enumerate(cells):
            if position not in origins and (alike := free[likeness(cell)]):
                origins[position] = alike.popleft()
    return origins


def _changed(stored: dict[str, Any], old: _Cell, new: _Cell) -> dict[str, Any]:
    """Return a cell's JSON with its new source and type, or `stored` itself if neither is new."""
    # Blank lines that an edit adds at the end only set the cell apart from the next.
    blank_lines = len(old.source) - len(old.source.rstrip("\n"))
    source = new.source[: len(new.source.rstrip("\n")) + blank_lines]
    if source != old.source:
        ending = "\r\n" if "\r\n" in "".join(stored["source"]) else "\n"
        lines = re.findall(r".*\n|.+", source.replace("\n", ending))
        stored = stored | {
            "source": lines if isinstance(stored["source"], list) else "".join(lines)
        }
    if new.kind != old.kind:
        stored = stored | {"cell_type": new.kind, "execution_count": None, "outputs": []}
        invalid = ["attachments"] if new.kind == "code" else ["execution_count", "outputs"]
        stored = {key: stored[key] for key in sorted(stored) if key not in invalid}
    return stored


def _new_id(cell: _Cell, taken: set[str | None]) -> str:
    """Choose an id. It is not random, so that what is written is the diff that was approved."""
    cell_id = cell.label or ""
    while cell_id in taken or not _ID.fullmatch(cell_id):
        cell_id = hashlib.sha256(f"{len(taken)} {cell_id} {cell.source}".encode()).hexdigest()[:8]
    taken.add(cell_id)
    return cell_id
