"""Converting a text file's bytes to the view that the model sees, and applying edits to them.

The model sees no BOM, LF for every line ending, and U+FFFD for each byte that is not UTF-8.
Edits are located in that view and applied to the original, so nothing else changes.
"""

import codecs
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable

from tadka.kernel.errors import ToolError
from tadka.tools.diff import shared_ends
from tadka.tools.results import replace_undecodable

BOM = "\ufeff"
_UNDECODED = re.compile(r"[\udc80-\udcff]")
_WIDE = re.compile(r"[^\x00-\x7f\udc80-\udcff]")
"""A character that takes several bytes in UTF-8."""


def why_not_text(data: bytes) -> str | None:
    """Return why a file that begins with `data` is not UTF-8 text, or `None` if it is."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "is UTF-16 text, and only UTF-8 is supported. Use iconv in bash to convert it"
    if b"\0" in data[:8192]:
        return "is binary (it holds NUL bytes, as UTF-16 text also does). Use bash to handle it"
    return None


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


def encode(text: str) -> bytes:
    """Encode the model's text as UTF-8, or raise `ToolError` if it holds a lone surrogate."""
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise ToolError(
            f"The new text holds the lone surrogate U+{ord(text[error.start]):04X}, which UTF-8 "
            "can't encode. Nothing was written."
        ) from None


def _mixes_encodings(text: str) -> bool:
    return not text.isascii() and bool(_UNDECODED.search(text) and _WIDE.search(text))


class Document:
    """A file's text. `view` is that text as the model sees it."""

    def __init__(self, data: bytes) -> None:
        text = decode(data)
        self._bom = BOM if text.startswith(BOM) else ""
        self._text = text.removeprefix(BOM)
        self.view = replace_undecodable(with_lf(self._text))
        endings = re.finditer("\r\n", self._text)
        # The positions in the view at which a newline stands for CRLF.
        self._crlf = array("L", (found.start() - n for n, found in enumerate(endings)))
        self.newline = "\r\n" if 2 * len(self._crlf) > self.view.count("\n") else "\n"

    def replace(self, starts: Iterable[int], old: str, new: str) -> bytes:
        """Return the file's bytes with `old` replaced by `new` at each of `starts` in the view."""
        head, end, inserted = self._difference(old, new)
        return self._spliced((start + head, start + end, inserted) for start in starts)

    def replace_each(self, changes: Iterable[tuple[int, str, str]]) -> bytes:
        """Return the file's bytes after each (start, old, new), given in the order of the view."""
        parts = ((start, *self._difference(old, new)) for start, old, new in changes)
        return self._spliced((start + head, start + end, new) for start, head, end, new in parts)

    def _difference(self, old: str, new: str) -> tuple[int, int, str]:
        """Return the span of `old` that really changes, and the text to write in its place."""
        encode(new)  # Refuse text that can't be encoded.
        # What `old` and `new` share at either end is context, and keeps its bytes too.
        head, tail = shared_ends(old, new)
        return head, len(old) - tail, new[head : len(new) - tail].replace("\n", self.newline)

    def _spliced(self, spans: Iterable[tuple[int, int, str]]) -> bytes:
        parts, done = [self._bom], 0
        for start, stop, inserted in spans:
            begin, end = self._original_position(start), self._original_position(stop)
            inserts_fffd = "\ufffd" in inserted
            if inserts_fffd and replace_undecodable(self._text[begin:end]) != self._text[begin:end]:
                raise ToolError(
                    "This would overwrite bytes that are not UTF-8 with U+FFFD, which only stands "
                    "for them. Use edit on the text on each side of them separately."
                )
            parts += self._text[done:begin], inserted
            done = end
        text = "".join([*parts, self._text[done:]])
        if _mixes_encodings(text) and not (self._bom or _WIDE.search(self._text)):
            raise ToolError(
                "The file is in an encoding other than UTF-8, such as Windows-1252, and new text "
                "that is not ASCII would mix the two. Write only ASCII, or use iconv in bash."
            )
        return text.encode(errors="surrogateescape")

    def rewrite(self, text: str) -> bytes:
        """Return `text` as the file's new bytes, keeping the file's BOM and line endings."""
        text = text.removeprefix(self._bom)
        return self.replace([0], self.view, with_lf(text) if self._crlf else text)

    def _original_position(self, in_view: int) -> int:
        return in_view + bisect_left(self._crlf, in_view)
