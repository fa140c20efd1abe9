"""Tables out: the user's output file, and Parquet for the store."""

import base64
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from leanset.errors import InputError, StorageError
from leanset.io.columns import conform, regroup
from leanset.io.csv_output import check_text, write_delimited
from leanset.io.footers import wants_int96, without_absent_columns
from leanset.objects import LocalLocation, Location

_SEPARATORS = {"csv": ",", "tsv": "\t"}
_GROUP_ROWS = 256_000


def is_text(location: Location) -> bool:
    """Whether an output is CSV or TSV, and so wants its rows read `verbatim`."""
    return _extension(location) in _SEPARATORS


def check_output(location: Location, schema: pa.Schema | None = None) -> None:
    """Refuse an output that cannot be written, or that cannot hold the schema's columns."""
    if _extension(location) != "parquet" and not is_text(location):
        raise InputError(f"cannot tell the format of {location}; end it in .parquet, .csv or .tsv")
    if isinstance(location, LocalLocation):
        check_path(location.path)
    if schema is not None and is_text(location):
        check_text(schema)


def write_table(tables: Iterable[pa.Table], schema: pa.Schema, location: Location) -> None:
    """Write the tables as one file, which appears whole or not at all."""
    check_output(location, schema)
    with location.writer() as file:
        if is_text(location):
            write_delimited(tables, schema.names, file, _SEPARATORS[_extension(location)])
            return
        schema = without_absent_columns(schema)
        with _parquet_writer(file, schema) as writer:
            for table in regroup((conform(table, schema) for table in tables), _GROUP_ROWS):
                writer.write_table(table)


def to_parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    schema = without_absent_columns(table.schema)
    with _parquet_writer(sink, schema, checksums=True) as writer:
        writer.write_table(table)
    return sink.getvalue()


def _parquet_writer(
    file: IO[bytes] | pa.NativeFile, schema: pa.Schema, checksums: bool = False
) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        file,
        schema,
        compression="zstd",
        write_page_checksum=checksums,
        use_deprecated_int96_timestamps=wants_int96(schema),
    )


def from_parquet(buffer: pa.Buffer, columns: Sequence[str] | None = None) -> pa.Table:
    """The table that `to_parquet` was given, also in the types that Parquet itself lacks."""
    try:
        file = pq.ParquetFile(pa.BufferReader(buffer), page_checksum_verification=True)
        table = file.read(columns, use_threads=False)
        stored = base64.b64decode(file.metadata.metadata[b"ARROW:schema"])
        schema = pa.ipc.read_schema(pa.py_buffer(stored))
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise StorageError("a stored Parquet file is damaged; run again with --full") from error
    if columns is not None:
        schema = pa.schema(map(schema.field, columns), schema.metadata)
    return conform(table, schema)


def check_path(path: Path) -> None:
    """Refuse a local path at which no file can be written."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where it may not look)
        raise InputError(f"the output {path} is a folder; name a file")
    parent = next(parent for parent in path.parents if os.path.lexists(parent))
    if not parent.is_dir() or not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"{parent} is not a folder that you may write to; name another output")


def _extension(location: Location) -> str:
    return location.name.rpartition(".")[2].lower() if "." in location.name else ""
