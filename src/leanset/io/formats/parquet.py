"""Parquet files, read a row group at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from leanset.io.formats.base import Contents
from leanset.io.formats.spark_calendar import clear_legacy_calendar, rebase_calendar

# The years 1678 to 2261, which nanoseconds in 64 bits can hold, in milliseconds.
_NANOSECOND_REACH = 2**63 // 10**6
_VARIABLE_BYTES = 16
_SCHEMA_KEYS = {b"ARROW:schema", b"org.apache.spark.sql.parquet.row.metadata"}
_BUFFER_BYTES = 1 << 18
_NEGLIGIBLE_BYTES = 1 << 20
_COUNT_BATCH_ROWS = 4096
_PROBE_ROWS = 256
_PROBE_FROM_ROWS = 10_000


def open_parquet(file: pa.NativeFile, int96: str = "ns", *, stream: bool = False) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        coerce_int96_timestamp_unit=int96,
        pre_buffer=False,
        buffer_size=_BUFFER_BYTES if stream else 0,
        page_checksum_verification=True,
    )


def row_groups(parquet: pq.ParquetFile, *, probe: bool = False) -> list[tuple[int, int]]:
    """The rows of each row group, and about how many bytes it takes once decoded.

    A footer does not tell how far repeated strings and lists expand; `probe` reads a few to see.
    """
    widths = [(field.name, _width(field.type)) for field in parquet.schema_arrow]
    variable = [name for name, width in widths if width is None]
    width = sum(_VARIABLE_BYTES if width is None else width for _, width in widths)
    if probe and variable and parquet.metadata.num_rows >= _PROBE_FROM_ROWS:
        batch = next(parquet.iter_batches(_PROBE_ROWS, columns=variable, use_threads=False))
        width += max(batch.nbytes // len(batch) - _VARIABLE_BYTES * len(variable), 0)
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    return [
        (group.num_rows, max(group.total_byte_size, group.num_rows * width)) for group in groups
    ]


def measure_repeated_text(
    file: pa.NativeFile, metadata: pq.FileMetaData, group: int, estimated_bytes: int
) -> tuple[int, int]:
    """Return the decoded bytes of row group `group`, and the bytes of its longest dictionary entry.

    The footer counts a dictionary entry once, however many rows repeat it. The rows are counted
    only if the entries are long enough to double `estimated_bytes`, and are never expanded.
    """
    chunks = [
        chunk
        for chunk in map(metadata.row_group(group).column, range(metadata.num_columns))
        if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page and chunk.num_values
        if not any(encoding.startswith("DELTA") for encoding in chunk.encodings)
    ]
    upper_bound = sum(chunk.num_values * chunk.total_uncompressed_size for chunk in chunks)
    if upper_bound <= max(2 * estimated_bytes, _NEGLIGIBLE_BYTES):
        return estimated_bytes, 0
    paths = [chunk.path_in_schema for chunk in chunks]
    parquet = pq.ParquetFile(
        file, metadata=metadata, read_dictionary=paths, pre_buffer=False, buffer_size=_BUFFER_BYTES
    )

    def iter_dictionaries(batch_rows: int) -> Iterator[list[tuple[pa.Array, pa.Array]]]:
        for batch in parquet.iter_batches(batch_rows, [group], paths, use_threads=False):
            leaves = (leaf for column in batch.columns for leaf in _leaves(column))
            encoded = (leaf for leaf in leaves if pa.types.is_dictionary(leaf.type))
            yield [(pc.binary_length(leaf.dictionary), leaf.indices) for leaf in encoded]

    # The first batch has the whole dictionary page of each column.
    first_batch = next(iter_dictionaries(_PROBE_ROWS))
    longest = max((pc.max(lengths).as_py() or 0 for lengths, _ in first_batch), default=0)
    if longest * sum(chunk.num_values for chunk in chunks) <= 2 * estimated_bytes:
        return estimated_bytes, longest
    text_bytes = sum(
        pc.sum(lengths.take(indices), min_count=0).as_py()
        for batch in iter_dictionaries(_COUNT_BATCH_ROWS)
        for lengths, indices in batch
    )
    return max(estimated_bytes, text_bytes), longest


def int96_paths(parquet: pq.ParquetFile) -> list[str]:
    return [column.path for column in parquet.schema if column.physical_type == "INT96"]


def int96_unit(file: pa.NativeFile, parquet: pq.ParquetFile) -> str:
    """Spark's and Hive's timestamps reach years such as 9999, which wrap around as nanoseconds."""
    if not (paths := int96_paths(parquet)):
        return "ns"
    # Arrow writes all times as INT96 or none, and Spark reads any other only in microseconds.
    if any(column.logical_type.type == "TIMESTAMP" for column in parquet.schema):
        return "us"
    for batch in open_parquet(file, "ms", stream=True).iter_batches(columns=paths):
        for leaf in (leaf for column in batch.columns for leaf in _leaves(column)):
            if pa.types.is_timestamp(leaf.type):
                furthest = pc.max(pc.abs(leaf.cast(pa.int64()))).as_py()
                if furthest and furthest >= _NANOSECOND_REACH:
                    return "us"
    return "ns"


def find_unannotated_text(parquet: pq.ParquetFile) -> list[str]:
    """Return the binary columns that hold UTF-8, if the writer does not annotate strings.

    Impala and older versions of Hive write strings without the annotation.
    """
    names = [field.name for field in parquet.schema_arrow if field.type == pa.binary()]
    if not names or _SCHEMA_KEYS & (parquet.metadata.metadata or {}).keys():
        return []
    if any(column.logical_type.type == "STRING" for column in parquet.schema):
        return []

    def is_text(name: str) -> bool:
        for batch in parquet.iter_batches(_COUNT_BATCH_ROWS, columns=[name], use_threads=False):
            try:
                batch[name].cast(pa.string())
            except pa.ArrowInvalid:
                return False
        return True

    return list(filter(is_text, names))


def read_parquet(file: pa.NativeFile, int96: str, batch_rows: int) -> Contents:
    """A stream of the file's rows that never holds a whole row group."""
    parquet = open_parquet(file, int96, stream=True)
    batches = (
        batch
        for group in range(parquet.num_row_groups)
        for batch in parquet.iter_batches(batch_rows, [group], use_threads=False)
    )
    tables = (rebase_calendar(pa.Table.from_batches([batch]), parquet) for batch in batches)
    return Contents(clear_legacy_calendar(parquet.schema_arrow), tables)


def _width(type_: pa.DataType) -> int | None:
    try:
        return int(type_.bit_width + 7) // 8
    except ValueError:
        return None


def _leaves(array: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _leaves(child)
    elif pa.types.is_nested(array.type):
        yield from _leaves(array.values)
    else:
        yield array
