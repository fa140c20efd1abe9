"""Delimited text whose writer quotes nothing, so that a quote at the start of a cell is data.

A parser that honours such a quote drops it, or joins all the rows up to the next quote.
"""

import logging
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.errors import InputError
from leanset.io.formats.quotes import match_rows
from leanset.io.formats.text import TextFile

log = logging.getLogger(__name__)


class _Evidence(NamedTuple):
    """What one block shows of its quotes."""

    is_rectangular: bool
    """Every line has the same number of separators, so no cell needs its quotes."""
    stray_index: int | None = None
    """The first line with a cell that starts with a quote and is not a complete quoted cell."""
    is_first_row_quoted: bool = False


class LiteralQuotes:
    """Escapes the quotes of an unquoted file, so that a CSV parser returns them unchanged.

    `quoting` is the setting of that name. With `auto`, a rectangular file with a stray quote is
    unquoted if it is tab-separated and its first row has no quoted cell. Any other such file must
    be valid RFC 4180. Either reading is reported in a warning.
    """

    def __init__(self, file: TextFile, separator: str, column_count: int, quoting: str) -> None:
        self._file, self._separator = file, separator
        self._column_count = column_count
        self._quoting = "yes" if separator == " " and quoting == "auto" else quoting
        escaped = re.escape(separator)
        self._cell = re.compile(rf'(?<![^{escaped}\r\n])( *"[^{escaped}\r\n]*)'.encode())

    @cached_property
    def _is_unquoted(self) -> bool:
        if self._quoting != "auto":
            return self._quoting == "no"
        line_number, has_quoted_block = 1, False
        for block in self._file.blocks():
            lines = block.splitlines()
            if b'"' in block:
                evidence = self._inspect_lines(lines, may_have_titles=line_number == 1)
                if not evidence.is_rectangular:
                    return False
                if (index := evidence.stray_index) is not None:
                    is_mixed = has_quoted_block or evidence.is_first_row_quoted
                    is_unquoted = self._separator == "\t" and not is_mixed
                    if not is_unquoted and not self._is_well_formed(block):
                        raise _build_stray_quote_error(line_number + index, lines[index])
                    log.warning(
                        "line %d of %s has a quote that does not enclose a cell on that line, and "
                        "is read as with --quoting %s; pass --quoting to confirm or override this",
                        *(line_number + index, self._file.location, "no" if is_unquoted else "yes"),
                    )
                    return is_unquoted
                has_quoted_block = True
            line_number += len(lines)
        return False

    def applies_to(self, text: bytes) -> bool:
        """Return whether `text` has quotes that are data. The file is inspected on first need."""
        return b'"' in text and self._is_unquoted

    def escape(self, text: bytes) -> bytes:
        """Return `text` with each cell that starts with a quote enclosed as RFC 4180 requires."""
        return self._cell.sub(lambda cell: b'"%b"' % cell[1].replace(b'"', b'""'), text)

    def _is_well_formed(self, block: bytes) -> bool:
        """Return whether every quote that starts a cell encloses it, or continues past `block`."""
        boundary = rf"[^{re.escape(self._separator)}\r\n]"
        for content in (r'(?:[^"]++|"")*+', r'(?s:[^"\\]++|\\.)*+'):
            quoted_cell = rf'(?<!{boundary}) *"{content}(?:" *(?!{boundary})|\Z)'
            if self._cell.search(re.sub(quoted_cell.encode(), b"", block)) is None:
                return True
        return False

    def _inspect_lines(self, lines: list[bytes], may_have_titles: bool) -> _Evidence:
        array = pa.array(lines, pa.large_binary())
        indices = np.flatnonzero(pc.binary_length(array))
        counts = pc.count_substring(array, self._separator).to_numpy()[indices]
        is_row = counts == self._column_count - 1
        start = int(is_row.argmax()) if may_have_titles else 0
        if self._column_count == 1 or not is_row[start:].all():
            return _Evidence(is_rectangular=False)
        rows, separator = array.take(indices[start:]), re.escape(self._separator)
        doubled, escaped = match_rows(rows, separator)
        strays = indices[start:][~np.asarray(pc.or_(doubled, escaped))]
        is_quoted = re.search(rf'(^|{separator})"[^"]*"({separator}|$)'.encode(), rows[0].as_py())
        return _Evidence(True, int(strays[0]) if len(strays) else None, is_quoted is not None)


def _build_stray_quote_error(line_number: int, line: bytes) -> InputError:
    return InputError(
        f"line {line_number} has a quote that is never closed at the end of a cell: "
        f"{line.decode(errors='replace')[:60]!r}; pass --quoting no if quotes are part of the "
        "text, or --quoting yes if they enclose cells"
    )
