"""Conversion of the hybrid Julian calendar that Spark 2 and Spark's LEGACY mode write.

Arrow and Spark 3 use the proleptic Gregorian calendar, in which the same day count is another date
before 1582-10-15. The legacy writer also applies a zone's standard offset to all times before 1900,
where the time zone database has local mean time.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from leanset.arrays import Ints
from leanset.io.nested import map_leaves

_VERSION_KEY, _ZONE_KEY = b"org.apache.spark.version", b"org.apache.spark.timeZone"
_DATETIME_KEY, _INT96_KEY = b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96"
_FIRST_GREGORIAN_VERSION = {_DATETIME_KEY: b"3.0.0", _INT96_KEY: b"3.1.0"}
_GREGORIAN_START_DAY = -141_427
_JULIAN_MARCH_1_YEAR_0 = -719_470
_START_OF_1900_SECONDS = -2_208_988_800
_DAY_SECONDS = 86_400
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def rebase_calendar(table: pa.Table, parquet: pq.ParquetFile) -> pa.Table:
    """Convert the dates and times in `table`, read from `parquet`, to the Gregorian calendar."""
    metadata = parquet.metadata.metadata or {}
    if not (legacy_keys := _get_legacy_keys(metadata)):
        return table
    zone = metadata.get(_ZONE_KEY, b"UTC").decode()

    def rebase_leaf(timestamp_columns: Iterator[pq.ColumnSchema], leaf: pa.Array) -> pa.Array:
        if pa.types.is_date32(leaf.type) and _DATETIME_KEY in legacy_keys:
            days = leaf.view(pa.int32()).fill_null(0).to_numpy().astype(np.int64)
            return _replace_numbers(leaf, _rebase_days(days).astype(np.int32))
        if not pa.types.is_timestamp(leaf.type):
            return leaf
        is_int96 = next(timestamp_columns).physical_type == "INT96"
        # Spark never rebases TIMESTAMP_NTZ, which is INT64 without a zone.
        key = _INT96_KEY if is_int96 else _DATETIME_KEY if leaf.type.tz else None
        return _rebase_timestamps(leaf, zone) if key in legacy_keys else leaf

    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        chunks = [
            map_leaves(chunk, partial(rebase_leaf, _iter_timestamp_columns(parquet, name)))
            for chunk in column.chunks
        ]
        columns.append(pa.chunked_array(chunks, column.type))
    return pa.Table.from_arrays(columns, schema=clear_legacy_calendar(table.schema))


def clear_legacy_calendar(schema: pa.Schema) -> pa.Schema:
    """Return `schema` with metadata that tells Spark not to rebase the values a second time."""
    metadata = schema.metadata or {}
    if not (legacy_keys := _get_legacy_keys(metadata)):
        return schema
    version = max(metadata[_VERSION_KEY], *_FIRST_GREGORIAN_VERSION.values())
    remaining = {key: value for key, value in metadata.items() if key not in legacy_keys}
    return schema.with_metadata(remaining | {_VERSION_KEY: version})


def _get_legacy_keys(metadata: dict[bytes, bytes]) -> set[bytes]:
    """Return the markers that the footer has or that its version implies, as Spark does."""
    if _VERSION_KEY not in metadata:
        return set()
    return {
        key
        for key, first_version in _FIRST_GREGORIAN_VERSION.items()
        if key in metadata or metadata[_VERSION_KEY] < first_version
    }


def _iter_timestamp_columns(parquet: pq.ParquetFile, name: str) -> Iterator[pq.ColumnSchema]:
    for column in parquet.schema:
        is_timestamp = column.physical_type == "INT96" or column.logical_type.type == "TIMESTAMP"
        if is_timestamp and f"{column.path}.".startswith(f"{name}."):
            yield column


def _rebase_days(days: Ints) -> Ints:
    """Return the Gregorian day count of the date that `days` denotes in the hybrid calendar."""
    # Years start on 1 March here, so that a leap day is the last day of its year.
    year = (4 * (days - _JULIAN_MARCH_1_YEAR_0) + 3) // 1461
    return np.where(days < _GREGORIAN_START_DAY, days + 2 - year // 100 + year // 400, days)


def _rebase_timestamps(timestamps: pa.Array, zone: str) -> pa.Array:
    scale = _TICKS_PER_SECOND[timestamps.type.unit]
    ticks = timestamps.view(pa.int64()).fill_null(0).to_numpy().copy()
    if not (is_early := ticks // scale < _START_OF_1900_SECONDS).any():
        return timestamps
    seconds = ticks[is_early] // scale
    days, time_of_day = np.divmod(seconds + _get_standard_offset(zone), _DAY_SECONDS)
    local_times = pa.array(_rebase_days(days) * _DAY_SECONDS + time_of_day, pa.timestamp("s"))
    instants = pc.assume_timezone(local_times, zone, ambiguous="latest", nonexistent="latest")
    ticks[is_early] += (instants.view(pa.int64()).to_numpy() - seconds) * scale
    return _replace_numbers(timestamps, ticks)


def _get_standard_offset(zone: str) -> int:
    """Return the present UTC offset of `zone` in seconds, without daylight saving time."""
    solstices = [datetime(2030, month, 21, tzinfo=UTC) for month in (6, 12)]
    instants = pa.array(solstices, pa.timestamp("s", zone))
    offsets = pc.subtract(pc.local_timestamp(instants).view(pa.int64()), instants.view(pa.int64()))
    return int(pc.min(offsets).as_py())


def _replace_numbers(array: pa.Array, numbers: Ints) -> pa.Array:
    return pa.array(numbers, mask=np.asarray(array.is_null())).view(array.type)
