"""Arrow columns of any type as the few shapes that hashing and encoding work on."""

from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.arrays import Codes, Floats, Ints
from leanset.io.cells import clean

Shape = Literal["number", "category", "vector", "sparse"]
Entries = tuple[Ints, Ints, Floats]
"""The row, the index and the value of each entry of a vector or sparse column."""

_ITEM = r"-?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|nan|NaN|inf)"
_VECTOR_TEXT = rf"^[\[{{(]\s*{_ITEM}((,\s*|\s+){_ITEM})+\s*[\]}})]$"
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def shape_of(kind: pa.DataType) -> Shape | None:
    """How a column of this type can be scored, if at all."""
    types = pa.types
    if isinstance(kind, pa.BaseExtensionType):
        return shape_of(kind.storage_type)
    if types.is_dictionary(kind):
        return "category" if shape_of(kind.value_type) in ("number", "category") else None
    if _is_number(kind) or (types.is_temporal(kind) and not types.is_interval(kind)):
        return "number"
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return "category"
    if types.is_map(kind):
        return "sparse" if types.is_integer(kind.key_type) and _is_number(kind.item_type) else None
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return "vector" if _is_number(kind.value_type) else None
    return "sparse" if _is_spark_vector(kind) else None


def _is_spark_vector(kind: pa.DataType) -> bool:
    """Spark ML stores a vector, dense or sparse, as this struct."""
    names = [field.name for field in kind] if pa.types.is_struct(kind) else []
    return names == ["type", "size", "indices", "values"]


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(kind) for test in tests)


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array of the column's underlying values, without dictionary or extension wrapping."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column.type, pa.BaseExtensionType):
        return plain(column.storage)
    if pa.types.is_dictionary(column.type):
        return plain(column.dictionary).take(column.indices)
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def distinct(column: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """Values, null among them, and each row's position there, so that each is worked on once.

    A dictionary is used as it stands, so a value may occur twice, or in no row.
    """
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if not pa.types.is_dictionary(column.type) or len(column.dictionary) > len(column):
        column = plain(column)
        if pa.types.is_null(column.type):
            return pa.nulls(1), np.zeros(len(column), np.int64)
        column = column.dictionary_encode()
    values, places = plain(column.dictionary), column.indices.cast(pa.int64())
    if places.null_count:
        places = places.fill_null(len(values))
        values = pa.concat_arrays([values, pa.nulls(1, values.type)])
    return values, places.to_numpy()


def numbers(column: pa.Array | pa.ChunkedArray) -> Floats:
    """float64 values, NaN where missing. Times become seconds, whatever their unit."""
    values = plain(column)
    kind = values.type
    if pa.types.is_date(kind):
        return numbers(values.cast(pa.timestamp("ms")))
    if pa.types.is_temporal(kind):
        ticks = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        return np.divide(numbers(ticks), _PER_SECOND[kind.unit])
    return np.asarray(values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def clock_numbers(column: pa.Array | pa.ChunkedArray) -> Floats:
    """Like `numbers`, but a time with a zone gives the seconds that its local clock showed."""
    values = plain(column)
    zoned = getattr(values.type, "tz", None) not in (None, "UTC")
    return numbers(pc.local_timestamp(values) if zoned else values)


def texts(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Values as text. 1 and 1.0 read alike, so a column may be widened between nights."""
    return plain(column).cast(pa.large_string())


def byte_bounds(values: pa.Array) -> tuple[Codes, Ints]:
    """The bytes of a large string or binary array, and the bounds of each value among them."""
    _, offsets, data = values.buffers()
    bounds = np.frombuffer(offsets, np.int64)[values.offset : values.offset + len(values) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def positions_in(values: pa.Array, levels: list[str] | list[str | None]) -> Ints:
    """Each text's position in `levels`, or -1."""
    found = pc.index_in(values, pa.array(levels, pa.large_string()))
    return np.asarray(found.fill_null(-1).to_numpy())


def is_vector_text(column: pa.Array | pa.ChunkedArray) -> bool:
    """Return whether all cells are empty or numeric lists of one length, and most are distinct."""
    if shape_of(column.type) != "category":
        return False
    cells = clean(texts(column)).drop_null()
    if not len(cells) or not parse_vectors(cells[:1])[0].is_valid:
        return False
    lengths = pc.unique(pc.list_value_length(parse_vectors(cells)))
    return len(lengths) == 1 and 2 * len(pc.unique(cells)) > len(cells)


def parse_vectors(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Parse lists as JSON, Python, numpy or PostgreSQL print them. Any other cell becomes null."""
    cells = clean(texts(column))
    cells = pc.if_else(pc.match_substring_regex(cells, _VECTOR_TEXT), cells, None)
    items = pc.split_pattern_regex(pc.utf8_trim(cells, "[]{}() \t\r\n"), r"[,\s]+")
    return items.cast(pa.list_(pa.float64()))


def entries(column: pa.Array | pa.ChunkedArray) -> Entries:
    values = plain(column)
    if shape_of(values.type) == "category":
        values = parse_vectors(values)
    if _is_spark_vector(values.type):
        return _spark_entries(values)
    sparse = pa.types.is_map(values.type)
    if sparse:
        values = values.cast(pa.list_(values.type.field(0)))
    lengths = pc.list_value_length(values).fill_null(0).to_numpy().astype(np.int64)
    rows = np.repeat(np.arange(len(values)), lengths)
    flat = values.flatten()
    if sparse:
        return rows, flat.field(0).to_numpy().astype(np.int64), numbers(flat.field(1))
    return rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows], numbers(flat)


def _spark_entries(vectors: pa.Array) -> Entries:
    """Without zeros, so that the dense and the sparse form of one vector are alike."""
    _, _, listed, items = vectors.flatten()
    rows, indices, values = entries(items)
    sparse = pc.list_value_length(listed).fill_null(0).to_numpy() > 0
    indices[sparse[rows]] = listed.flatten().to_numpy()
    filled = values != 0
    return rows[filled], indices[filled], values[filled]
