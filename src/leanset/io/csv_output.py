"""CSV and TSV with quotes only where a cell needs them. Arrow's own writer quotes all text."""

import logging
from collections.abc import Iterable
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.errors import InputError
from leanset.io.columns import type_name
from leanset.io.widening import is_string

_BATCH_CELLS = 1 << 22
_TEXT = pa.large_string()
_VOUCHED = b"leanset.verbatim"
# What a spreadsheet would run: not a negative number or amount, nor a lone sign.
_FORMULA = (
    r"(?s)^\s*([=@].|[+-](.*[(|!]|\$?[A-Za-z]{1,3}\$?\d+\s*($|[-+*/^&:])|[\d.]+\s*[-+*/^&]\s*\w))"
)

log = logging.getLogger(__name__)


def check_text(schema: pa.Schema) -> None:
    """Refuse columns that text cannot hold without loss."""
    for field in schema:
        type_ = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        type_ = getattr(type_, "storage_type", type_)
        if pa.types.is_nested(type_) or "binary" in str(type_):
            raise InputError(
                f"a text file cannot hold the column {field.name!r} ({type_name(field.type)}); "
                "write a .parquet file"
            )


def refuse_formulas(table: pa.Table) -> None:
    """Refuse to put text into a CSV file that a spreadsheet would run on opening it."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        cells = column.cast(_TEXT).chunks if is_string(column.type) else []
        cells = pa.chunked_array([pa.array([name], _TEXT), *cells])
        if found := cells.filter(pc.match_substring_regex(cells, _FORMULA))[:1].to_pylist():
            raise InputError(
                f"the column {name!r} holds {found[0][:40]!r}, which a spreadsheet would run as a "
                "formula if it were in a CSV file; write a .parquet file"
            )


def vouch_for(table: pa.Table) -> pa.Table:
    """Note that the table's formulas, if it has any, were in a delimited text file before."""
    return table.replace_schema_metadata({_VOUCHED: b"1"})


def as_text(table: pa.Table) -> pa.Table:
    check_text(table.schema)
    return pa.table([column.cast(_TEXT) for column in table.columns], table.column_names)


def write_delimited(
    tables: Iterable[pa.Table], names: list[str], file: IO[bytes], separator: str
) -> None:
    """Null is an empty cell, and an empty string is `""`. No cell's text is altered."""
    header = pa.array(names, _TEXT)
    file.write((separator.join(_quote(header, separator).to_pylist()) + "\n").encode())
    formulas = _count_formulas(header)
    step = _BATCH_CELLS // len(names) + 1
    for table in tables:
        if _VOUCHED not in (table.schema.metadata or {}):
            refuse_formulas(table)
        for start in range(0, len(table), step):
            part = as_text(table.slice(start, step))
            # All cells as one array, row by row, so that a wide table costs no more calls.
            cells = pa.concat_arrays([chunk for column in part.columns for chunk in column.chunks])
            formulas += _count_formulas(cells)
            order = np.arange(len(cells)).reshape(len(names), -1).T.ravel()
            bounds = np.arange(len(part) + 1) * len(names)
            rows = pa.LargeListArray.from_arrays(bounds, _quote(cells, separator).take(order))
            lines = pc.binary_join(rows, pa.scalar(separator, _TEXT))
            whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
            file.write(pc.binary_join(whole, pa.scalar("\n", _TEXT))[0].as_buffer())
            file.write(b"\n")
    if formulas:
        log.warning(
            "cells that start like spreadsheet formulas: %d; they are written unchanged, so "
            "import the file into a spreadsheet as text instead of opening it",
            formulas,
        )


def _quote(cells: pa.Array, separator: str) -> pa.Array:
    needed = pc.match_substring_regex(cells, rf'^$|^ |["\r\n{separator}]').fill_null(False)
    if needed.true_count:
        quote, nothing = pa.scalar('"', _TEXT), pa.scalar("", _TEXT)
        doubled = pc.replace_substring(cells.filter(needed), '"', '""')
        quoted = pc.binary_join_element_wise(quote, doubled, quote, nothing)
        cells = pc.replace_with_mask(cells, needed, quoted)
    return cells.fill_null("")


def _count_formulas(cells: pa.Array) -> int:
    return int(pc.match_substring_regex(cells, _FORMULA).true_count)
