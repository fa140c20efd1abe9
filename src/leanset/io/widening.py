"""The one type that holds the values of two."""

import pyarrow as pa

from leanset.io.cells import MARKERS, ORIGINAL_MARKERS

_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_WAS_TYPED = b"leanset.was_typed"


def as_text_field(field: pa.Field) -> pa.Field:
    """A column of numbers or times that later cells turn into text.

    The field says so, because its values must hash as before: otherwise rows would move between
    the training rows and the holdout.
    """
    return field.with_type(pa.string()).with_metadata({_WAS_TYPED: b"2", **(field.metadata or {})})


def hashed_as_before(schema: pa.Schema, before: pa.Schema) -> pa.Schema:
    """The schema of files that replace all earlier ones, with those columns marked likewise."""
    typed = {field.name for field in before if was_typed(field) or not is_string(field.type)}
    typed -= {field.name for field in before if pa.types.is_null(field.type)}
    marks = {f.name: {_WAS_TYPED: f.metadata[_WAS_TYPED]} for f in before if was_typed(f)}
    fields = [
        as_text_field(field.with_metadata((field.metadata or {}) | marks.get(field.name, {})))
        if field.name in typed and field.type == pa.string()
        else field
        for field in schema
    ]
    return pa.schema(fields, schema.metadata)


def was_typed(field: pa.Field) -> bool:
    return _WAS_TYPED in (field.metadata or {})


def get_null_markers(field: pa.Field) -> tuple[str, ...]:
    """Return the texts that hash as null in a `was_typed` field. Its version fixes them."""
    return ORIGINAL_MARKERS if field.metadata[_WAS_TYPED] == b"1" else MARKERS


def is_string(type_: pa.DataType) -> bool:
    return _plain(type_) in (pa.string(), pa.large_string())


def widen(first: pa.DataType, second: pa.DataType) -> pa.DataType | None:
    """A type for both, or None if they clash."""
    if first == second or pa.types.is_null(second):
        return first
    if pa.types.is_null(first):
        return second
    pair = [first, second]
    if not all(map(pa.types.is_dictionary, pair)) or first.value_type != second.value_type:
        pair = [_plain(type_) for type_ in pair]
    # Arrow would round decimals to floats, and turn text into bytes.
    if any(map(pa.types.is_decimal, pair)) and any(map(pa.types.is_floating, pair)):
        return None
    if any(map(pa.types.is_decimal, pair)):
        # Arrow would allow an integer one digit too few.
        pair = [pa.decimal128(20) if pa.types.is_integer(type_) else type_ for type_ in pair]
    if is_string(pair[0]) != is_string(pair[1]):
        return None
    schemas = [pa.schema([("column", type_)]) for type_ in pair]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except (pa.ArrowTypeError, pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def _plain(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(type_):
        return type_.value_type
    return next((plain for view, plain in _VIEWS.items() if type_ == view), type_)
