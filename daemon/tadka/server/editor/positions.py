"""LSP's lines and columns, in the encoding that one editor has chosen."""

import io
from dataclasses import dataclass

from lsprotocol import types

from tadka.tools.diff import changed_spans

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def split(text: str) -> list[str]:
    """LSP ends lines at CR and LF only. `splitlines` also does at a form feed and U+2028."""
    return io.StringIO(text, newline="").readlines()


@dataclass(frozen=True)
class Positions:
    encoding: str

    def apply(self, lines: list[str], change: types.TextDocumentContentChangeEvent) -> None:
        if not isinstance(change, types.TextDocumentContentChangePartial):
            lines[:] = split(change.text)
            return
        start, end = change.range.start, change.range.end
        # With a line on each side, since a change can join a CR to an LF, or add to the last line.
        first = max(min(start.line, len(lines)) - 1, 0)
        head = "".join(lines[first : start.line]) + self._cut(lines, start)[0]
        tail = self._cut(lines, end)[1]
        lines[first : end.line + 1] = split(head + change.text + tail)

    def edits(self, lines: list[str], text: str) -> list[types.TextEdit]:
        """As few lines as will do, so that the cursor and marks stay where they are."""

        def start_of(line: int) -> types.Position:
            if lines and line == len(lines) and not lines[-1].endswith(("\n", "\r")):
                codec, width = _CODECS[self.encoding]
                return types.Position(line - 1, len(lines[-1].encode(codec, "replace")) // width)
            return types.Position(line, 0)

        new, edits = split(text), []
        for i, i_end, j, j_end in changed_spans(lines, new):
            back = i == len(lines) > 0  # Neovim adds a blank line to what is put past the end.
            span = types.Range(start_of(i - back), start_of(i_end))
            edits.append(types.TextEdit(span, "".join(new[j - back : j_end])))
        return edits

    def _cut(self, lines: list[str], at: types.Position) -> tuple[str, str]:
        line = lines[at.line] if at.line < len(lines) else ""
        codec, width = _CODECS[self.encoding]
        units = line.rstrip("\r\n").encode(codec, "replace")[: at.character * width]
        column = len(units.decode(codec, "ignore"))
        return line[:column], line[column:]
