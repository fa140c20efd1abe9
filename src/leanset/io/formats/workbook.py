"""One sheet of an Excel or OpenDocument workbook."""

import io
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from leanset.errors import InputError
from leanset.io.formats.base import Contents, text_schema
from leanset.io.formats.filler import data_rows
from leanset.io.formats.heading import Rows, find_heading, names_label
from leanset.settings.reading import Reading

_BATCH_CELLS = 1 << 20
_SAMPLE_ROWS = 100


def read_workbook(data: bytes, reading: Reading) -> Contents:
    """A sheet's cells have no common type, so they go the way of a text table's."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        head, rest = _choose_sheet(book, reading)
    except CalamineError as error:
        raise InputError(
            f"it is not a workbook that can be read ({error}); save it again"
        ) from error
    if not head:
        return Contents(pa.schema([]), iter(()))
    heading = find_heading(_stripped(head), reading)
    schema = text_schema(heading.names)

    def tables() -> Iterator[pa.Table]:
        rows = chain(head[heading.start :], rest)
        while batch := list(islice(rows, _BATCH_CELLS // len(schema) + 1)):
            columns = [[cell or None for cell in column] for column in zip(*batch, strict=True)]
            yield pa.table(columns, schema=schema)

    rows = data_rows(tables(), heading)
    return Contents(schema, rows, cells=schema.names, separator="\t", spare=heading.spare)


def _choose_sheet(book: CalamineWorkbook, reading: Reading) -> tuple[Rows, Iterator[list[str]]]:
    """The first rows and the rest of the sheet named, or of the only one that can be meant."""
    names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if reading.sheet is not None:
        if reading.sheet not in book.sheet_names:
            raise InputError(f"it has no sheet {reading.sheet!r}; pass one of {names} to --sheet")
        names = [reading.sheet]
    sheets = {}
    for name in names:
        rows = islice(_iter_rows(book, name), reading.skip_lines, None)
        head = list(islice(rows, _SAMPLE_ROWS))
        if any(map(any, _stripped(head))):
            sheets[name] = head, rows
    labelled = [
        name
        for name, (head, _) in sheets.items()
        if any(names_label(row, reading.label) for row in head)
    ]
    candidates = labelled or list(sheets)
    if len(candidates) > 1:
        raise InputError(f"the table could be on any of the sheets {candidates}; pass --sheet")
    return sheets[candidates[0]] if candidates else ([], iter(()))


def _iter_rows(book: CalamineWorkbook, name: str) -> Iterator[list[str]]:
    """Yield the rows of a sheet as text. A merged range's value fills its first column."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged_ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return
    ranges_by_top = defaultdict(list)
    for (top, left), (bottom, _) in merged_ranges:
        ranges_by_top[top].append((left - sheet.start[1], bottom))
    fills: dict[int, tuple[int, str]] = {}
    # `iter_rows` starts at the sheet's first row, but at the first column that has a value.
    for index, cells in enumerate(sheet.iter_rows()):
        row = list(map(_text, cells))
        fills = {column: fill for column, fill in fills.items() if index <= fill[0]}
        # A row that holds nothing else, as under a tall title or header, must stay empty.
        if any(row):
            for column, (_, value) in fills.items():
                row[column] = value
        for column, bottom in ranges_by_top.get(index, ()):
            if 0 <= column < len(row):
                fills[column] = bottom, row[column]
        yield row


def _stripped(rows: Rows) -> Rows:
    return [[cell.strip() for cell in row] for row in rows]


def _text(value: object) -> str:
    """A workbook stores whole numbers as floats."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
