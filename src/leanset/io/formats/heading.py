"""Where a table starts among a file's first rows, and whether it has a header."""

import re
from collections import Counter
from typing import NamedTuple

from leanset.errors import InputError
from leanset.io.cells import MARKERS, looks_numeric
from leanset.io.columns import fold_name, unnamed
from leanset.settings.reading import Reading

Rows = list[list[str]]
_MAX_FULL_TITLES = 3


class Heading(NamedTuple):
    """`start` is the first row of data. `header` is the header as it was written, if any."""

    start: int
    names: list[str]
    header: list[str] | None
    spare: frozenset[str]


def usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells among rows that have several, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(row) > 1 and any(row))
    return max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))


def names_label(row: list[str], label: str) -> bool:
    """Whether a row holds the label's name. A number or a position could be any row's cell."""
    wanted = fold_name(label)
    if looks_numeric(wanted) or _is_position(wanted):
        return False
    return any(fold_name(cell) == wanted for cell in row if not looks_numeric(cell))


def find_heading(rows: Rows, reading: Reading) -> Heading:
    """`rows` are the first rows, with their cells stripped. At least one is not empty."""
    first = next(index for index, row in enumerate(rows) if any(row))
    top = first if reading.skip_lines is not None else _below_titles(rows, reading)
    if _has_header(rows[top], rows[top + 1 :], reading):
        if reading.header == "auto":
            _refuse_units(rows[top + 1 :])
        names = _names(rows[top], reading.label)
        spare = frozenset(name for name, cell in zip(names, rows[top], strict=True) if not cell)
        return Heading(top + 1, names, rows[top], spare)
    # With no header to mark the start, a full-width row is data, however few cells it fills.
    names = unnamed(len(rows[top]))
    top = next(index for index, row in enumerate(rows) if len(row) == len(names) and any(row))
    return Heading(top, names, None, frozenset(names[-1:]))


def _below_titles(rows: Rows, reading: Reading) -> int:
    """Above a header that names the label, every row is a title; else only a lone cell is."""
    width, _ = usual_width(rows)
    filled = [sum(map(bool, row)) for row in rows]
    full = 0
    for index, row in enumerate(rows):
        named = reading.header != "no" and len(row) == width and names_label(row, reading.label)
        # Below a title whose commas make it look like a row, the label could be a mere value.
        if named and filled[index] >= min(2, width - 1) and (not full or _stands_out(row, rows)):
            return index
        full += filled[index] >= max(width - 1, 2) and len(row) >= width
        if full > _MAX_FULL_TITLES:
            break
    lone = 1 if width > 1 else 0
    return next(
        (index for index, count in enumerate(filled) if count > lone), filled.index(max(filled))
    )


def _stands_out(row: list[str], rows: Rows) -> bool:
    below = _columns(rows[rows.index(row) + 1 :], len(row))
    return not any(map(looks_numeric, row)) and bool(_words_over_numbers(row, below))


def _has_header(first: list[str], rest: Rows, reading: Reading) -> bool:
    if reading.header != "auto":
        return reading.header == "yes"
    if names_label(first, reading.label):
        return True
    columns = _columns(rest, len(first))
    numbers = [cell for cell in first if looks_numeric(cell)]
    if words := _words_over_numbers(first, columns):
        if len(numbers) >= len(words):
            raise _unclear()
        return True
    if len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]:
        raise _unclear()
    if numbers or any(cell in column for cell, column in zip(first, columns, strict=False)):
        return False
    if _is_position(fold_name(reading.label)):
        raise _unclear()
    return True


def _columns(rows: Rows, width: int) -> list[set[str]]:
    rows = [row for row in rows if len(row) == width]
    return [set(column).difference(MARKERS) for column in zip(*rows, strict=True)]


def _words_over_numbers(row: list[str], columns: list[set[str]]) -> list[str]:
    return [
        cell
        for cell, column in zip(row, columns, strict=False)
        if cell not in MARKERS and not looks_numeric(cell)
        if column and all(map(looks_numeric, column))
    ]


def _refuse_units(rows: Rows) -> None:
    """A row of units would turn every column of numbers into text."""
    rows = [row for row in rows if any(row)]
    if len(rows) <= 3:
        return
    first, below = rows[0], _columns(rows[1:], len(rows[0]))
    words = _words_over_numbers(first, below)
    numbers = sum(map(looks_numeric, first))
    like_data = numbers or any(cell in column for cell, column in zip(first, below, strict=False))
    if len(words) > max(numbers, 1) or (words and not like_data):
        raise InputError(
            f"the row below the header holds {words[0]!r} above numbers, like units or a "
            "second header; remove it, or pass --header yes if it is data"
        )


def _unclear() -> InputError:
    return InputError("the first row could be a header or data; pass --header yes or --header no")


def _is_position(name: str) -> bool:
    return re.fullmatch(r"first|last|column_\d+", name) is not None


def _names(header: list[str], label: str) -> list[str]:
    """The header's names, with blank and repeated ones made distinct."""
    if header.count(label) > 1:
        raise InputError(f"the header names {label!r} twice; rename one of those columns")
    taken = set(header)
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell
        while not name or name in names or (name != cell and name in taken):
            name = f"{name or 'unnamed'}_{number}"
        names[name] = None
    return list(names)
