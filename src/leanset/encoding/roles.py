"""Which columns are scored, and why the others are only carried through."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, structs

from leanset.encoding.notations import Amounts, Times, find_notation
from leanset.encoding.values import distinct, is_vector_text, numbers, plain, shape_of, texts
from leanset.encoding.words import is_free_text
from leanset.errors import InputError
from leanset.io.columns import find_column, type_name
from leanset.settings import Settings

MAX_FEATURES = 20_000
ONE_HOT_LEVELS = 64
_FEW_LEVELS = 8
_CODE_DIGITS = 5
_ROWS_TO_TELL = 30
# What pandas and R call a frame's index, when they write it or when they read it back.
_INDEX_NAME = re.compile(r"unnamed_1|Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|index))$|[a-z](Id|ID)$|^Unnamed: \d+$")


class Roles(Struct, frozen=True):
    scored: list[str]
    carried: dict[str, str]
    """Each other column but the label, with the reason."""


def resolve_names(settings: Settings, schema: pa.Schema) -> Settings:
    """The settings with every column named exactly as the table spells it."""
    named = {
        role: find_column(schema, name)
        for role in ("label", "group", "time", "weight", "segment")
        if (name := getattr(settings, role)) is not None
    }
    ignore = tuple(find_column(schema, name) for name in settings.ignore)
    if [*named.values(), *ignore].count(named["label"]) > 1:
        raise InputError(
            f"{named['label']!r} is the label, so it cannot also be ignored or be the group, "
            "time or weight: name another column"
        )
    resolved = structs.replace(settings, ignore=ignore, **named)
    features = set(schema.names) - {resolved.label, *_set_aside(resolved)}
    if not features:
        raise InputError("no column is left to learn from: add one, or ignore fewer")
    check_width(len(features))
    for role in ("group", "time"):
        if role in named and pa.types.is_nested(kind := schema.field(named[role]).type):
            raise InputError(
                f"the {role} {named[role]!r} holds {type_name(kind)} values: name a plain column"
            )
    return resolved


def check_width(features: int) -> None:
    if features > MAX_FEATURES:
        raise InputError(
            f"the table has {features:,} features and the limit is {MAX_FEATURES:,}: "
            "ignore some columns, or pass a sparse matrix"
        )


def assign_roles(sample: pa.Table, rows: int, settings: Settings) -> Roles:
    """Judge each column from a uniform sample of a table of `rows` rows. Labels play no part."""
    aside = {**dict.fromkeys(_index_columns(sample.schema), "index"), **_set_aside(settings)}
    reasons = {
        name: aside.get(name) or _unfit(name, column, rows)
        for name, column in zip(sample.column_names, sample.columns, strict=True)
        if name != settings.label
    }
    return Roles(
        [name for name, reason in reasons.items() if reason is None],
        {name: reason for name, reason in reasons.items() if reason is not None},
    )


def find_inferred_ids(roles: Roles) -> list[str]:
    """Return the columns that count as IDs by their values alone, and so may hold signal."""
    ids = (name for name, reason in roles.carried.items() if reason == "ID")
    return [name for name in ids if not _ID_NAME.search(name)]


def ordering_notation(column: pa.ChunkedArray) -> Times | Amounts | None:
    """The notation by which a text column is scored in order, unless its values are mere codes."""
    notation = find_notation(column)
    if not isinstance(notation, Amounts):
        return notation
    levels = pc.unique(texts(column)).drop_null()
    # A few levels lose nothing as a category, which also tells words such as "unknown" apart.
    if len(levels) <= _FEW_LEVELS:
        return None
    if not pc.all(pc.match_substring_regex(levels, r"^-?\d+$")).as_py():
        return notation
    lengths = pc.unique(pc.binary_length(levels)).to_pylist()
    like_postcodes = len(lengths) == 1 and lengths[0] >= _CODE_DIGITS
    like_levels = len(levels) <= min(ONE_HOT_LEVELS, len(column) // 2)
    return (
        None if like_postcodes or like_levels or pa.types.is_dictionary(column.type) else notation
    )


def _index_columns(schema: pa.Schema) -> list[str]:
    """A frame's index says where a row stood, which gives a sorted table's labels away."""
    declared = (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name in declared or _INDEX_NAME.fullmatch(name)]


def _set_aside(settings: Settings) -> Mapping[str, str]:
    roles = {settings.group: "group", settings.time: "time", settings.weight: "weight"}
    return dict.fromkeys(settings.ignore, "ignored") | {n: r for n, r in roles.items() if n}


def _unfit(name: str, column: pa.ChunkedArray, rows: int) -> str | None:
    shape = shape_of(column.type)
    if shape is None:
        return "nested or binary values"
    if shape == "category":
        return _unfit_text(name, column, rows)
    values = plain(column).drop_null()
    if not len(values):
        return "empty"
    if shape == "vector":
        lengths = pc.min_max(pc.list_value_length(values).filter(_has_items(values))).as_py()
        return None if lengths["min"] == lengths["max"] is not None else "lists of varying length"
    if len(values) < _ROWS_TO_TELL or shape == "sparse":
        return None
    is_whole = pa.types.is_integer(values.type) or (
        pa.types.is_decimal(values.type) and not (numbers(values) % 1).any()
    )
    return "ID" if is_whole and _numbers_rows(name, values, rows) else None


def _unfit_text(name: str, column: pa.ChunkedArray, rows: int) -> str | None:
    values, places = distinct(column)
    counts = np.bincount(places, minlength=len(values))[np.asarray(values.is_valid())]
    if not (filled := counts.sum()):
        return "empty"
    if filled < _ROWS_TO_TELL or np.count_nonzero(counts) <= 0.8 * filled:
        return None
    if _ID_NAME.search(name):
        return "ID"
    if ordering_notation(column) is None:
        return None if is_free_text(column) or is_vector_text(column) else "ID"
    cells = texts(column).drop_null()
    whole = pc.all(pc.ascii_is_decimal(cells)).as_py()
    return "ID" if whole and _numbers_rows(name, cells, rows) else None


def _has_items(lists: pa.Array) -> pa.Array:
    return pc.greater(pc.list_value_length(lists), 0)


def _numbers_rows(name: str, values: pa.Array, rows: int) -> bool:
    """Distinct integers are an ID if the name says so, or if they are too dense to be chance."""
    if len(values.slice(0, 500).unique()) < min(len(values), 400):
        return False
    levels = len(values.unique())
    if _ID_NAME.search(name):
        return levels > 0.8 * len(values)
    return levels == len(values) and bool(np.ptp(numbers(values)) < 2 * rows)
