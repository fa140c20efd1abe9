"""An input's files as one table: its schema, and scan tasks that any worker can read alone."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from leanset.arrays import Map
from leanset.errors import InputError
from leanset.io import cells
from leanset.io.cells import Traits
from leanset.io.columns import conform, find_column
from leanset.io.csv_output import as_text, refuse_formulas, vouch_for
from leanset.io.files import InputFile
from leanset.io.formats import libsvm
from leanset.io.formats.parquet import open_parquet
from leanset.io.formats.spark_calendar import rebase_calendar
from leanset.io.label_codes import keep_codes_as_text
from leanset.io.notes import Notes, read_notes
from leanset.io.schemas import aliases, load_schema, partition_traits, unify
from leanset.io.staging import (
    MAX_BYTES,
    MAX_ROWS,
    TASK_ROWS,
    Footer,
    blame,
    describe,
)
from leanset.io.widening import is_string
from leanset.objects import Location, locate
from leanset.settings.reading import Reading

_MAX_FILES = 1000
_MAX_WARNINGS = 5

log = logging.getLogger(__name__)


class Range(Struct, frozen=True):
    """Rows `start` to `stop` of file number `file`. The rest says where to find them."""

    file: int
    start: int
    stop: int
    origin: InputFile
    groups: tuple[int, int]
    staged: str | None
    int96: str


class ScanTask(Struct, frozen=True):
    """Consecutive rows that one task reads."""

    ranges: list[Range]

    @property
    def rows(self) -> int:
        return sum(part.stop - part.start for part in self.ranges)


class Source(Struct, frozen=True):
    """The schema of all files together, the rows in each, and the tasks that cover them."""

    schema_bytes: bytes
    rows: list[int]
    tasks: list[ScanTask]
    declared_text: list[str]
    """The columns that a text file itself declares as nominal or string."""

    @property
    def schema(self) -> pa.Schema:
        return load_schema(self.schema_bytes)


def open_source(
    files: Sequence[InputFile],
    reading: Reading,
    scratch: Location,
    map: Map,
    earlier: pa.Schema | None = None,
    *,
    has_classes: bool = False,
) -> Source:
    """Plan the reading of `files`, staging those that need it under `scratch`.

    `earlier` holds the columns of files that are not read again. With it, there may be no rows.
    `has_classes` says that the label holds classes, even if they look like numbers.
    """
    footers = list(map(describe, [(file, reading, scratch) for file in files])) if files else []
    rows = [sum(count for count, _ in footer.groups) for footer in footers]
    if not any(rows) and earlier is None:
        where = files[0].uri + (" and the other files" if files[1:] else "") if files else "it"
        raise InputError(f"the input has no rows: there are none in {where}; check the path")
    schema = unify(files, footers, earlier)
    if has_classes:
        footers = keep_codes_as_text(footers, find_column(schema, reading.label), map)
        schema = unify(files, footers, earlier)
    _refuse_strays(files, footers, schema, reading.label)
    _warn_of_words(files, footers)
    declared_text = sorted({name for footer in footers for name in footer.notes.declared_text})
    return Source(schema.serialize().to_pybytes(), rows, list(_plan(files, footers)), declared_text)


def read_task(
    task: ScanTask,
    schema: pa.Schema,
    columns: Sequence[str] | None = None,
    *,
    verbatim: bool = False,
) -> pa.Table:
    """The task's rows in the source's schema, or in those of its columns.

    With `verbatim`, columns read from text keep their text, for an output that is text too.
    Formulas are then refused, unless they come from delimited text.
    """
    wanted = schema if columns is None else pa.schema(map(schema.field, columns), schema.metadata)
    if not len(wanted):
        return pa.table({"": pa.nulls(task.rows)}).select([])
    tables = [_read_range(part, schema.names, wanted, verbatim) for part in task.ranges]
    if verbatim and any(not table.schema.equals(tables[0].schema) for table in tables):
        tables = [as_text(table) for table in tables]
    return vouch_for(pa.concat_tables(tables)) if verbatim else pa.concat_tables(tables)


def _refuse_strays(
    files: Sequence[InputFile], footers: Sequence[Footer], schema: pa.Schema, label: str
) -> None:
    """A text file without the label is a note beside the table, or a part without its header."""
    for file, footer in zip(files, footers, strict=True):
        if footer.notes.traits and footer.groups:
            name = find_column(schema, label)
            own = [*load_schema(footer.schema).names, *dict(file.partition)]
            if name not in own and name not in aliases(own, schema.names).values():
                raise InputError(
                    f"{file.uri} lacks the column {name!r}, which other files have; "
                    "give it their header, or leave it out with a glob"
                )


def _warn_of_words(files: Sequence[InputFile], footers: Sequence[Footer]) -> None:
    strays = {
        name: (word, file.uri)
        for file, footer in zip(files, footers, strict=True)
        for name, word in footer.notes.strays.items()
    }
    for name, (word, uri) in list(strays.items())[:_MAX_WARNINGS]:
        log.warning(
            "the column %r is read as text because of %r in %s; if it holds numbers, mend or "
            "empty such cells",
            *(name, word, uri),
        )


def _plan(files: Sequence[InputFile], footers: Sequence[Footer]) -> Iterator[ScanTask]:
    """Row groups join a task while that brings it nearer to its ideal size."""
    ranges: list[Range] = []
    held_rows = held_bytes = 0
    for index, (file, footer) in enumerate(zip(files, footers, strict=True)):
        start = 0
        for group, (rows, size) in enumerate(footer.groups):
            if not rows:
                continue
            full = held_rows + rows // 2 > TASK_ROWS or held_rows + rows > MAX_ROWS
            if ranges and (full or held_bytes + size > MAX_BYTES or len(ranges) > _MAX_FILES):
                yield ScanTask(ranges)
                ranges, held_rows, held_bytes = [], 0, 0
            if not ranges or ranges[-1].file != index:
                groups = group, group
                ranges.append(Range(index, start, start, file, groups, footer.staged, footer.int96))
            start += rows
            ranges[-1] = replace(ranges[-1], stop=start, groups=(ranges[-1].groups[0], group + 1))
            held_rows += rows
            held_bytes += size
    if ranges:
        yield ScanTask(ranges)


def _read_range(part: Range, known: list[str], wanted: pa.Schema, verbatim: bool) -> pa.Table:
    with blame(part.origin):
        table, traits, delimited = _read_stored(part, known, wanted.names)
        stored = table.num_columns
        for name, value in part.origin.partition:
            if name in wanted.names and name not in table.column_names:
                table = table.append_column(
                    name, pa.repeat(pa.scalar(value, pa.string()), len(table))
                )
                if part.origin.snapshot is None:
                    traits[name] = partition_traits(value)
    if verbatim:
        refuse_formulas(table.select(range(stored if delimited else 0, table.num_columns)))
    with blame(part.origin):
        if not traits:
            return conform(table, wanted)
        types = dict(zip(wanted.names, wanted.types, strict=True))
        values = {
            name: _typed(column, traits[name], types[name], verbatim) if name in traits else column
            for name, column in zip(table.column_names, table.columns, strict=True)
        }
        if verbatim:
            wanted = pa.schema(f.with_type(pa.string()) if f.name in traits else f for f in wanted)
        return conform(pa.table(values), wanted)


def _read_stored(
    part: Range, known: list[str], wanted: list[str]
) -> tuple[pa.Table, dict[str, Traits], bool]:
    """The wanted columns that the file has, under the schema's names, the traits of its text, and
    whether it is delimited text.
    """
    with _open(part) as file:
        parquet = open_parquet(file, part.int96)
        notes = read_notes(parquet) if part.staged else Notes()
        names = [name for name in parquet.schema_arrow.names if name not in notes.empty]
        known_as = aliases(names, known)
        spread = notes.indices is not None and libsvm.VECTOR.name not in known
        keep = {*wanted, libsvm.VECTOR.name} if spread else set(wanted)
        chosen = {name: known_as.get(name, name) for name in names}
        chosen = {name: alias for name, alias in chosen.items() if alias in keep}
        # Arrow cannot read nested dictionaries from several row groups at once.
        table = pa.concat_tables(
            parquet.read_row_group(group, list(chosen), use_threads=False)
            for group in range(*part.groups)
        )
    if not chosen:
        return pa.table({"": pa.nulls(part.stop - part.start)}).select([]), {}, notes.delimited
    if len(table) != part.stop - part.start:
        raise InputError("it holds fewer rows than its footer says; replace it")
    # A name such as a.b also selects the field b of a struct a.
    table = rebase_calendar(table.select(list(chosen)), parquet)
    table = table.rename_columns(list(chosen.values()))
    if spread:
        table = libsvm.spread(table, wanted)
    noted = notes.traits
    traits = {alias: Traits(noted[name]) for name, alias in chosen.items() if name in noted}
    return table, traits, notes.delimited


@contextmanager
def _open(part: Range) -> Iterator[pa.NativeFile]:
    origin, version = locate(part.origin.uri), part.origin.etag
    if part.staged and version is not None:
        origin.require_version(version)
    with locate(part.staged).open() if part.staged else origin.open(version) as file:
        yield file


def _typed(
    column: pa.ChunkedArray, traits: Traits, type_: pa.DataType, verbatim: bool
) -> pa.ChunkedArray:
    if is_string(type_):
        return column
    column = cells.respell(column, traits)
    if verbatim:
        return column
    if traits in (cells.NOTHING, Traits.MARKER):
        return pa.chunked_array([pa.nulls(len(column), type_)])
    return cells.parse(column, cells.type_of(traits))
