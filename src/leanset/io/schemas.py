"""One schema for files whose columns were added, widened or respelled over time."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from leanset.errors import InputError
from leanset.io import cells
from leanset.io.cells import Traits
from leanset.io.columns import fold_name, type_name
from leanset.io.files import InputFile
from leanset.io.footers import subset_metadata
from leanset.io.formats import libsvm
from leanset.io.staging import Footer
from leanset.io.widening import as_text_field, is_string, widen

_EARLIER = "the files of earlier runs"


@dataclass
class _Column:
    """What the files say of one column: its type in typed files, and its traits in text."""

    field: pa.Field
    typed_in: str = ""
    traits: Traits = cells.NOTHING
    text_in: str = ""
    tables: int = 0


def load_schema(data: bytes) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(data))


def aliases(names: Sequence[str], known: Iterable[str]) -> dict[str, str]:
    """For those of a file's names that are known only in another case or spacing, that name."""
    known = set(known)
    strangers = [name for name in names if name not in known]
    if not strangers:
        return {}
    absent = defaultdict(list)
    for name in known.difference(names):
        absent[fold_name(name)].append(name)
    folds = Counter(map(fold_name, strangers))
    return {
        name: absent[fold][0]
        for name in strangers
        if folds[fold := fold_name(name)] == 1 and len(absent[fold]) == 1
    }


@functools.lru_cache(maxsize=4096)
def partition_traits(value: str | None) -> Traits:
    """A folder's name is a number, date or truth value only if it is written the usual way."""
    traits = cells.survey(pa.array([value], pa.string()))
    if value == "None" or traits & cells.SPELLING & ~(Traits.POINT | Traits.OPEN_POINT):
        return Traits.TEXT
    return (Traits.FRACTION if traits & Traits.OPEN_POINT else traits) & ~cells.SPELLING


def unify(
    files: Sequence[InputFile], footers: Sequence[Footer], earlier: pa.Schema | None
) -> pa.Schema:
    """Columns stand in the order in which they first appear, partition columns last."""
    filled = [
        pair for pair in zip(files, footers, strict=True) if any(n for n, _ in pair[1].groups)
    ]
    spread = _spread_fields([footer for _, footer in filled], earlier)
    far = any(footer.int96 == "us" for footer in footers)
    tables = [] if earlier is None else [(_EARLIER, earlier, dict[str, int]())]
    text_names = _find_binary_text([footer for _, footer in filled], earlier)
    seen = set()
    for file, footer in filled:
        notes = footer.notes
        key = footer.schema, tuple(notes.traits.items()), notes.whole_labels
        if key not in seen:
            seen.add(key)
            tables.append((file.uri, _file_schema(footer, spread, far, text_names), notes.traits))
    columns: dict[str, _Column] = {}
    for origin, schema, traits in tables:
        _add_table(columns, origin, schema, traits)
    for file, _ in filled:
        for name, value in file.partition:
            column = columns.setdefault(name, _Column(pa.field(name, pa.null())))
            if file.snapshot is None and column.typed_in in ("", _EARLIER):
                _add_text(column, partition_traits(value), file.uri)
    fields = [_final_field(column, len(tables)) for column in columns.values()]
    if len(filled) + (earlier is not None) > 1:
        fields = [field.with_type(_roomy(field.type)) for field in fields]
    return pa.schema(
        fields, subset_metadata([schema for _, schema, _ in tables], pa.schema(fields))
    )


def _spread_fields(footers: list[Footer], earlier: pa.Schema | None) -> list[pa.Field] | None:
    """The columns into which LIBSVM vectors are spread, or None if they stay vectors."""
    spans = [footer.notes.indices for footer in footers if footer.notes.indices]
    if not spans or (earlier is not None and libsvm.VECTOR.name in earlier.names):
        return None
    lowest, highest = min(low for low, _ in spans), max(high for _, high in spans)
    if highest <= libsvm.MAX_SPREAD:
        return libsvm.spread_fields(lowest, highest)
    if earlier is not None:
        raise InputError(
            f"the new LIBSVM files have {highest:,} features, too many for the columns of earlier "
            "runs; start afresh with --full"
        )
    return None


def _find_binary_text(footers: list[Footer], earlier: pa.Schema | None) -> set[str]:
    """Return the binary columns that are text in every file, and not binary in earlier runs."""
    names = {name for footer in footers for name in footer.unannotated_text}
    if not names:
        return names
    schemas = [(load_schema(footer.schema), footer.unannotated_text) for footer in footers]
    return names - {
        field.name
        for schema, text_names in [*schemas, (earlier or [], [])]
        for field in schema
        if field.type == pa.binary() and field.name not in text_names
    }


def _file_schema(
    footer: Footer, spread: list[pa.Field] | None, far: bool, text_names: set[str]
) -> pa.Schema:
    schema, notes = load_schema(footer.schema), footer.notes
    fields = [
        field.with_type(pa.null()) if field.name in notes.traits else field
        for field in schema
        if field.name not in notes.empty
    ]
    fields = [
        f.with_type(pa.string()) if f.name in text_names and f.type == pa.binary() else f
        for f in fields
    ]
    if notes.whole_labels:
        fields[0] = fields[0].with_type(pa.int64())
    if notes.indices and spread is not None:
        fields[-1:] = spread
    if far:
        # One file's INT96 times only fit microseconds, so the other files' must follow.
        fine, coarse = pa.timestamp("ns"), pa.timestamp("us")
        fields = [f.with_type(coarse) if f.type == fine else f for f in fields]
    return pa.schema(fields, schema.metadata)


def _add_table(
    columns: dict[str, _Column], origin: str, schema: pa.Schema, traits: dict[str, int]
) -> None:
    name, count = next(iter(Counter(schema.names).most_common(1)), ("", 0))
    if count > 1:
        raise InputError(f"{origin} has {count} columns named {name!r}; rename all but one")
    known_as = aliases(schema.names, columns)
    for field in schema:
        column = columns.setdefault(known_as.get(field.name, field.name), _Column(field))
        column.tables += not field.nullable
        if field.name in traits:
            _add_text(column, Traits(traits[field.name]), origin)
            continue
        wider = widen(column.field.type, field.type)
        if wider is None:
            raise _clash(column, field.type, origin)
        if wider != column.field.type or not column.typed_in:
            column.field, column.typed_in = column.field.with_type(wider), origin


def _add_text(column: _Column, traits: Traits, origin: str) -> None:
    if cells.type_of(column.traits | traits) != cells.type_of(column.traits):
        column.text_in = origin
    column.traits |= traits


def _final_field(column: _Column, tables: int) -> pa.Field:
    typed, written = column.field.type, cells.type_of(column.traits)
    if is_string(typed) or (column.traits == Traits.MARKER and not pa.types.is_null(typed)):
        written = pa.null()
    field = column.field.with_nullable(column.tables < tables or not tables)
    if (wider := widen(typed, written)) is not None:
        return field.with_type(wider)
    if column.typed_in != _EARLIER or pa.types.is_nested(typed):
        raise _clash(column, written, column.text_in)
    # Earlier nights' rows follow the new cells, as if all files had been read together.
    times = {typed, written} - {pa.date32()}
    if len(times) == 1 and pa.types.is_timestamp(time := times.pop()):
        return field.with_type(time)
    return as_text_field(field)


def _roomy(type_: pa.DataType) -> pa.DataType:
    """Each file has its own dictionary, and together they may outgrow a narrow index."""
    if pa.types.is_dictionary(type_) and type_.index_type.bit_width < 32:
        return pa.dictionary(pa.int32(), type_.value_type, type_.ordered)
    return type_


def _clash(column: _Column, type_: pa.DataType, origin: str) -> InputError:
    afresh = ", or start afresh with --full" if column.typed_in == _EARLIER else ""
    return InputError(
        f"the column {column.field.name!r} is {type_name(type_)} in {origin} but "
        f"{type_name(column.field.type)} in {column.typed_in}; "
        f"write it with one type in all files{afresh}"
    )
