"""Any input file as Parquet with row groups of a workable size, and a summary of it."""

import hashlib
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import Struct
from msgspec.structs import replace

from leanset.errors import InputError
from leanset.io.columns import GROUP_BYTES, regroup
from leanset.io.files import InputFile
from leanset.io.footers import mark_int96
from leanset.io.formats import libsvm
from leanset.io.formats.base import Contents
from leanset.io.formats.choice import choose_format, read_contents
from leanset.io.formats.parquet import (
    find_unannotated_text,
    int96_paths,
    int96_unit,
    measure_repeated_text,
    open_parquet,
    read_parquet,
    row_groups,
)
from leanset.io.formats.spark_calendar import clear_legacy_calendar
from leanset.io.formats.text import TextFile
from leanset.io.lakes.base import LakeTable
from leanset.io.lakes.finding import open_snapshot, reject_iceberg_data_file
from leanset.io.notes import NOTES_KEY, Notebook, Notes, read_notes
from leanset.objects import Location, locate
from leanset.settings.reading import Reading

TASK_ROWS = 256_000
MAX_ROWS = 1 << 20
MAX_BYTES = 256 << 20


class Footer(Struct, frozen=True):
    """One file's schema, and the rows and decoded bytes of each of its row groups."""

    schema: bytes
    groups: list[tuple[int, int]]
    notes: Notes
    staged: str | None
    int96: str
    unannotated_text: list[str] = []


def describe(unit: tuple[InputFile, Reading, Location]) -> Footer:
    """Read a file's footer, having staged the file if it cannot be read in place."""
    file, reading, scratch = unit
    text = TextFile(locate(file.uri), file.etag, reading.encoding)
    key = hashlib.sha256(msgspec.json.encode([file.uri, file.version, reading])).hexdigest()
    staged = scratch / f"{key[:32]}.parquet"
    lake = open_snapshot(file.snapshot) if file.snapshot else None
    with blame(file):
        if lake is not None:
            return _describe_live(lake, file, text, staged, reading)
        format_ = choose_format(text, reading)
        if format_ == "parquet":
            footer = _describe_parquet(text, staged, reading)
            if reading.format == "auto":
                reject_iceberg_data_file(
                    text.location, pa.ipc.read_schema(pa.py_buffer(footer.schema))
                )
            return footer
        if not staged.exists():
            contents = read_contents(format_, text, reading)
            _stage(contents, staged, reading)
        return _describe_staged(staged)


@contextmanager
def blame(file: InputFile) -> Iterator[None]:
    """Turn whatever a parser raises into one line that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"cannot read {file.uri}: {error}") from error
    except MemoryError:
        raise
    except (
        *(pa.ArrowException, OSError, EOFError, UnicodeError, msgspec.DecodeError),
        *(lzma.LZMAError, zipfile.BadZipFile, zlib.error),
    ) as error:
        if file.etag is not None:
            locate(file.uri).require_version(file.etag)
        if isinstance(error, UnicodeError) or re.search("invalid utf-?8", str(error), re.I):
            cause = "its text is in another encoding; pass --encoding, such as cp1252 or utf-16"
        else:
            detail = ascii(str(error).strip().partition("\n")[0][:160])[1:-1]
            cause = f"it is damaged or in another format ({detail}); replace it, or pass --format"
        raise InputError(f"cannot read {file.uri}: {cause}") from error


def _describe_live(
    lake: LakeTable, file: InputFile, source: TextFile, staged: Location, reading: Reading
) -> Footer:
    """A table's data file is read in place, unless it holds deleted rows or old column names."""
    plain = False
    if source.extension not in ("orc", "avro"):
        with source.location.open() as stream:
            plain = lake.is_plain(file, open_parquet(stream).schema_arrow)
    if not plain and not staged.exists():
        _stage(Contents(lake.schema, lake.live_rows(file)), staged, reading)
    footer = _describe_parquet(source, staged, reading) if plain else _describe_staged(staged)
    return replace(footer, schema=lake.schema.serialize().to_pybytes(), unannotated_text=[])


def _describe_parquet(source: TextFile, staged: Location, reading: Reading) -> Footer:
    with source.location.open(source.version) as file:
        parquet = open_parquet(file, stream=True)
        int96 = int96_unit(file, parquet)
        schema = (parquet if int96 == "ns" else open_parquet(file, int96)).schema_arrow
        schema = clear_legacy_calendar(schema)
        if int96 == "ns" and int96_paths(parquet):
            schema = mark_int96(schema)
        groups, row_bytes = [], 1
        for group, (rows, estimate) in enumerate(row_groups(parquet, probe=True)):
            size, longest_value = measure_repeated_text(file, parquet.metadata, group, estimate)
            groups.append((rows, size))
            row_bytes = max(row_bytes, longest_value, size // max(rows, 1) + 1)
        footer = Footer(
            schema.serialize().to_pybytes(),
            groups,
            Notes(),
            None,
            int96,
            find_unannotated_text(parquet),
        )
        if all(rows <= MAX_ROWS and size <= MAX_BYTES for rows, size in groups):
            return footer
        if not staged.exists():
            batch_rows = min(TASK_ROWS, GROUP_BYTES // row_bytes + 1)
            _stage(read_parquet(file, int96, batch_rows), staged, reading)
    return replace(
        _describe_staged(staged), schema=footer.schema, unannotated_text=footer.unannotated_text
    )


def _describe_staged(staged: Location) -> Footer:
    with staged.open() as file:
        parquet = open_parquet(file)
        schema, notes, groups = parquet.schema_arrow, read_notes(parquet), row_groups(parquet)
    metadata = {key: value for key, value in (schema.metadata or {}).items() if key != NOTES_KEY}
    schema = schema.with_metadata(metadata) if metadata else schema.remove_metadata()
    if notes.indices:
        spread = 8 * min(notes.indices[1], libsvm.MAX_SPREAD)
        groups = [(rows, max(size, rows * spread)) for rows, size in groups]
    return Footer(schema.serialize().to_pybytes(), groups, notes, staged.uri, "ns")


def _stage(contents: Contents, staged: Location, reading: Reading) -> None:
    notebook = Notebook(contents, reading)
    rows = MAX_BYTES // (8 * libsvm.MAX_SPREAD) if contents.vectors else TASK_ROWS
    with (
        staged.writer() as file,
        pq.ParquetWriter(
            file, contents.schema, compression="lz4", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        for table in regroup(contents.tables, rows):
            notebook.add(table)
            writer.write_table(table, row_group_size=rows)
        notebook.write(writer)
