"""Column names, and tables brought into one schema."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from leanset.errors import InputError

_UNNAMED = re.compile(r"column_\d+")
GROUP_BYTES = 64 << 20
_TAKE_BYTES = 1 << 30


def fold_name(name: str) -> str:
    """A name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def type_name(type_: pa.DataType) -> str:
    """A type as a message shows it. A nested one can run to thousands of characters."""
    name = str(type_)
    return name if len(name) <= 60 else f"{name[:56]}...>"


def unnamed(count: int) -> list[str]:
    """The names of the columns of a table that has no header."""
    return [f"column_{number}" for number in range(1, count + 1)]


def find_column(schema: pa.Schema, name: str) -> str:
    """The column that a user means: by name, or `first` or `last` if none has that name."""
    names: list[str] = schema.names
    if name in names:
        return name
    wanted = fold_name(name)
    matches = [candidate for candidate in names if fold_name(candidate) == wanted]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"the column {name!r} could be {_quote(matches)}; give the exact name")
    # Partition columns follow a headerless file's own.
    own = [candidate for candidate in names if _UNNAMED.fullmatch(candidate)]
    headerless = bool(own) and own == names[: len(own)]
    if names and wanted in ("first", "last"):
        return (own if headerless else names)[0 if wanted == "first" else -1]
    if headerless:
        raise InputError(
            f"there is no column {name!r}, as the table has no header row; name one of "
            f"{own[0]} to {own[-1]}, first or last, or pass --header yes"
        )
    if near := difflib.get_close_matches(name, names):
        raise InputError(f"there is no column {name!r}; did you mean {_quote(near)}?")
    more = f" or {len(names) - 12} more" if len(names) > 12 else ""
    raise InputError(f"there is no column {name!r}; name one of {_quote(names[:12], ', ')}{more}")


def _quote(names: Sequence[str], joint: str = " or ") -> str:
    return joint.join(map(repr, names))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The table with exactly the schema's columns and types. Columns that it lacks are null."""
    if not len(schema):
        return table.select([])
    if table.schema.equals(schema):
        return pa.Table.from_arrays(table.columns, schema=schema)
    held = dict(zip(table.column_names, table.columns, strict=True))
    columns = [
        _cast(held[field.name], field) if field.name in held else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    if column.type == field.type:
        return column
    if pa.types.is_null(column.type):
        return pa.chunked_array([pa.nulls(len(column), field.type)])
    try:
        if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(column.type):
            column = column.cast(field.type.value_type).dictionary_encode()
        return column.cast(field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
        raise InputError(
            f"the column {field.name!r} holds {type_name(column.type)} values that do not fit "
            f"{type_name(field.type)}, its type in other files; write it with one type in all files"
        ) from error


def regroup(tables: Iterable[pa.Table], most_rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of `most_rows`, or fewer where rows are large."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        row_bytes = table.get_total_buffer_size() / max(len(table), 1)
        while len(table):
            part = table if len(table) <= most_rows - rows else table.slice(0, most_rows - rows)
            held.append(part)
            rows += len(part)
            size += int(len(part) * row_bytes)
            if rows == most_rows or size >= GROUP_BYTES:
                yield pa.concat_tables(held)
                held, rows, size = [], 0, 0
            if part is table:
                break
            table = table.slice(len(part))
    if held:
        yield pa.concat_tables(held)


def take_rows(table: pa.Table, positions: ArrayLike) -> pa.Table:
    """The rows at these positions, in this order, whatever the columns' types and sizes."""
    rows = np.asarray(positions, dtype=np.int64)
    if len(rows) and not 0 <= rows.min() <= rows.max() < len(table):
        raise IndexError(f"positions must lie in [0, {len(table)})")
    if not table.num_columns:
        return pa.table({"": pa.nulls(len(rows))}).select([])
    return pa.Table.from_arrays([_take(column, rows) for column in table], schema=table.schema)


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """Arrow's `take` joins the chunks first, which overflows at 2 GB, and lacks some types."""
    if column.get_total_buffer_size() < _TAKE_BYTES:
        try:
            return column.take(rows)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            pass
    starts = np.cumsum([0, *map(len, column.chunks)])
    owners = np.searchsorted(starts, rows, side="right") - 1
    pieces = [
        _take_from_chunk(column.chunk(owners[run[0]]), rows[run] - starts[owners[run[0]]])
        for run in _runs(np.arange(len(rows)), np.diff(owners) != 0)
    ]
    return pa.chunked_array(pieces, column.type)


def _take_from_chunk(chunk: pa.Array, rows: np.ndarray) -> pa.Array:
    try:
        return chunk.take(rows)
    except pa.ArrowNotImplementedError:
        runs = _runs(rows, np.diff(rows) != 1)
        return pa.concat_arrays([chunk.slice(run[0], len(run)) for run in runs])


def _runs(values: np.ndarray, breaks: np.ndarray) -> list[np.ndarray]:
    return np.split(values, np.flatnonzero(breaks) + 1) if len(values) else []
