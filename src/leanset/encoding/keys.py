"""Row identity, and the hashes that place rows. Stores depend on their exact values."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.arrays import Floats, Hashes, Ints
from leanset.encoding.notations import Amounts, Times
from leanset.encoding.values import byte_bounds, distinct, entries, numbers, plain, shape_of, texts
from leanset.io.cells import clean
from leanset.io.widening import get_null_markers, was_typed

ROW_BITS = 40
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MAX_DIGITS = 76
_BYTES_AT_ONCE = 2**19
"""Of a column. The arrays that hash them then stay in the cache."""


class Draw(IntEnum):
    """Independent uses of one key and seed."""

    SIDE = 1
    FOLD = 2
    SAMPLE = 3
    SHARD = 4


def row_ids(file: int | Ints, row: Ints) -> Ints:
    """(file number, row number) as one integer."""
    return np.asarray(np.asarray(file, np.int64) * 2**ROW_BITS + row)


def file_and_row(ids: Ints) -> tuple[Ints, Ints]:
    return ids >> ROW_BITS, ids & (2**ROW_BITS - 1)


def mix(values: Hashes | Ints) -> Hashes:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = values.astype(np.uint64) + _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return np.asarray(z)


def uniform(keys: Hashes | Ints, seed: int, draw: Draw) -> Floats:
    """A number in [0, 1) for each key, the same wherever and whenever the key is met."""
    salt = mix(np.array([seed << 8 | draw]))
    return (mix(keys.astype(np.uint64) ^ salt) >> np.uint64(11)) * 2.0**-53


def row_keys(table: pa.Table, columns: Sequence[str], *, exact_integers: bool = False) -> Hashes:
    """A hash of each row's values, unchanged when a column's type is widened.

    Numbers hash as float64. With `exact_integers`, an integer that float64 would round hashes as
    its digits; the hashes of all other values are the same.
    """
    keys = np.zeros(table.num_rows, np.uint64)
    chosen = table.select(columns)
    for field, column in zip(chosen.schema, chosen.columns, strict=True):
        markers = get_null_markers(field) if was_typed(field) else None
        step = min(max(_BYTES_AT_ONCE * len(column) // max(column.nbytes, 1), 1), 2**16)
        for start in range(0, len(column), step):
            part = keys[start : start + step]
            values = column.slice(start, step)
            hashes = _value_bits(values) if markers is None else _bits_as_typed(values, markers)
            if exact_integers:
                rows, digits = _find_rounded_integers(values, was_typed(field))
                hashes[rows] = _byte_bits(digits.cast(pa.large_binary()))
            part ^= hashes
            part *= _GOLDEN
            part ^= part >> np.uint64(32)
    return keys


def _find_rounded_integers(column: pa.ChunkedArray, is_typed_text: bool) -> tuple[Ints, pa.Array]:
    """Return the row indices and the digits of the integers that float64 cannot represent."""
    values, dtype = plain(column), pa.decimal256(_MAX_DIGITS)
    if is_typed_text and shape_of(values.type) == "category":
        is_integer = pc.match_substring_regex(values, rf"^-?\d{{16,{_MAX_DIGITS - 1}}}$")
        values = pc.if_else(is_integer, values, None).cast(dtype)
    if not (pa.types.is_integer(values.type) or pa.types.is_decimal(values.type)):
        return np.zeros(0, np.int64), pa.array([], pa.large_string())
    rows = np.flatnonzero(np.abs(numbers(values)) >= 2**53)
    digits, indices = distinct(texts(values.take(rows).cast(dtype, safe=False)))
    is_rounded = np.array([int(text) != float(text) for text in digits.to_pylist()], bool)[indices]
    return rows[is_rounded], digits.take(indices[is_rounded])


def _value_bits(column: pa.ChunkedArray) -> Hashes:
    kind = column.type
    shape = shape_of(kind.value_type if pa.types.is_dictionary(kind) else kind)
    if shape == "number":
        return _number_bits(numbers(column))
    if shape in ("vector", "sparse"):
        rows, indices, items = entries(column)
        bounds = np.searchsorted(rows, np.arange(len(column) + 1))
        return _with_nulls(_sums(mix(_number_bits(items) ^ mix(indices)), bounds), plain(column))
    values, places = distinct(column)
    raw = (texts(values) if shape == "category" else values).cast(pa.large_binary())
    return _with_nulls(_byte_bits(raw.fill_null(b"")), values)[places]


def _bits_as_typed(column: pa.ChunkedArray, markers: Sequence[str]) -> Hashes:
    """Text that spells a number, a truth value, a time or a missing value hashes as that."""
    if shape_of(column.type) != "category":
        return _value_bits(column)
    values, places = distinct(column)
    values = pc.utf8_lower(clean(texts(values), markers))
    numeric = pc.match_substring_regex(
        values, r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
    )
    typed = numbers(pc.if_else(numeric, pc.utf8_ltrim(values, "+"), None))
    truths = numbers(pc.index_in(values, pa.array(["false", "true"], values.type)))
    notations = (Amounts(decimal_comma=True), Amounts(), Times())
    for reading in (truths, *(notation.read(values) for notation in notations)):
        typed = np.where(np.isnan(typed), reading, typed)
    words = np.isnan(typed) & np.asarray(pc.not_equal(values, "nan").fill_null(False))
    return np.where(words[places], _value_bits(column), _number_bits(typed)[places])


def _with_nulls(bits: Hashes, values: pa.Array) -> Hashes:
    """A column that a file lacks is all null whatever its type, so nulls all hash alike."""
    bits[values.is_null().to_numpy(zero_copy_only=False)] = _number_bits(np.array([np.nan]))[0]
    return bits


def _number_bits(values: Floats) -> Hashes:
    canonical = values + 0.0  # turns -0.0 into 0.0
    np.copyto(canonical, np.nan, where=np.isnan(canonical))
    return canonical.view(np.uint64)


def _byte_bits(values: pa.Array) -> Hashes:
    raw, bounds = byte_bounds(values)
    places = np.arange(len(raw)) - np.repeat(bounds[:-1], np.diff(bounds))
    return _sums(mix(places << 8 | raw), bounds)


def _sums(terms: Hashes, bounds: Ints) -> Hashes:
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(terms)])
    return np.diff(running[bounds])
