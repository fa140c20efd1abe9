"""Quotes inside quoted cells. Most programs double them, but Spark and R put a backslash first."""

import io
import re
from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from leanset.io.formats.text import MAX_ROW_BYTES, TextFile, split_lines

_DOUBLED, _ESCAPED = r'"([^"]|"")*"', r'"([^"\\]|\\.)*"'
_ESCAPE = re.compile(rb'\\([\\"])')


class Quotes:
    """Gives a file's text with such quotes doubled, whichever way the file has them."""

    def __init__(self, file: TextFile, separator: str) -> None:
        self._file, self._separator = file, re.escape(separator)
        cell = rf'(?<![^{self._separator} \r\n])"([^"\\]*(?:\\.[^"\\]*)*)("|\\?\Z)'
        self._cell = re.compile(cell.encode(), re.DOTALL)

    def doubled(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        for block in blocks:
            # An odd number of quotes may open a cell whose escapes are in the next block.
            if b'"' in block and (b"\\" in block or block.count(b'"') % 2) and self._escaped:
                while self._ends_in_cell(block) and len(block) < MAX_ROW_BYTES:
                    if not (more := next(blocks, b"")):
                        break
                    block += more
                block = self._cell.sub(_double, block)
            yield block

    def doubled_lines(self, lines: list[str]) -> list[str]:
        text = "".join(lines).encode()
        if b'\\"' not in text or not self._escaped:
            return lines
        return io.StringIO(self._cell.sub(_double, text).decode(), newline="").readlines()

    def _ends_in_cell(self, text: bytes) -> bool:
        return any(not cell[2].endswith(b'"') for cell in self._cell.finditer(text))

    @cached_property
    def _escaped(self) -> bool:
        """The first line that only one of the two ways can explain decides for the file."""
        for block in self._file.blocks():
            if b'\\"' in block:
                lines = split_lines(block)
                lines = lines.filter(pc.match_substring(lines, '\\"'))
                doubled, escaped = match_rows(lines, self._separator)
                if len(telling := escaped.filter(pc.xor(doubled, escaped))):
                    return bool(telling[0].as_py())
        return False


def match_rows(lines: pa.Array, separator: str) -> tuple[pa.Array, pa.Array]:
    """Return which lines are complete rows with doubled quotes, and which with escaped quotes.

    `separator` is a regular expression.
    """

    def match_lines(quoted: str) -> pa.Array:
        cell = rf'( *{quoted} *|([^"{separator}][^{separator}]*)?)'
        return pc.match_substring_regex(lines, f"^{cell}({separator}{cell})*$")

    return match_lines(_DOUBLED), match_lines(_ESCAPED)


def _double(cell: re.Match[bytes]) -> bytes:
    if b"\\" not in cell[1]:
        return cell[0]
    return b'"' + _ESCAPE.sub(rb"\1", cell[1]).replace(b'"', b'""') + cell[2]
