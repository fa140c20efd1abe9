"""What the text in a column's cells means: numbers, dates, truth values or just text.

A text table is staged as text, and each column's `Traits` are gathered over all of its rows. So
a type is only chosen once every cell of every file is known to fit it.
"""

import re
from collections.abc import Sequence
from enum import IntFlag, auto
from string import ascii_lowercase

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Traits(IntFlag):
    """What was seen in a column. Batches and files combine with `|`."""

    MARKER = auto()
    INTEGER = auto()
    LONG = auto()  # an integer that a float would round
    FRACTION = auto()
    DATE = auto()
    TIME = auto()
    NANOSECONDS = auto()
    UTC = auto()
    LOWER_TRUTH = auto()
    TITLE_TRUTH = auto()
    UPPER_TRUTH = auto()
    TEXT = auto()
    # How numbers are written. `1.234` and `1,234` each have two readings.
    POINT = auto()
    COMMA = auto()
    OPEN_POINT = auto()
    OPEN_COMMA = auto()
    THOUSANDS = auto()
    OPEN_GAPS = auto()  # 555 123 456 may be a code


NOTHING = Traits(0)
SPELLING = (
    Traits.POINT
    | Traits.COMMA
    | Traits.OPEN_POINT
    | Traits.OPEN_COMMA
    | Traits.THOUSANDS
    | Traits.OPEN_GAPS
)
NULLS = (
    *("<NA>", "null", "NULL", "\\N", "\\\\N", "<null>"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"),
)
"""What programs write for a missing value, and nobody names a class."""
_STATA_NULLS = (".", *(f".{letter}" for letter in ascii_lowercase))
MARKERS = ("", "?", "-", "NA", "N/A", "n/a", "None", *NULLS, *_STATA_NULLS)
ORIGINAL_MARKERS = tuple(marker for marker in MARKERS if marker not in ("\\\\N", *_STATA_NULLS))
"""The markers that version 1 of a `was_typed` field hashes as null."""

_TRUTHS = {
    Traits.LOWER_TRUTH: ("true", "false"),
    Traits.TITLE_TRUTH: ("True", "False"),
    Traits.UPPER_TRUTH: ("TRUE", "FALSE"),
}
_TYPES = {
    Traits.INTEGER: pa.int64(),
    Traits.INTEGER | Traits.LONG: pa.int64(),
    Traits.FRACTION: pa.float64(),
    Traits.FRACTION | Traits.INTEGER: pa.float64(),
    Traits.DATE: pa.date32(),
    **dict.fromkeys(_TRUTHS, pa.bool_()),
    Traits.TIME: pa.timestamp("us"),
    Traits.TIME | Traits.DATE: pa.timestamp("us"),
    Traits.TIME | Traits.NANOSECONDS: pa.timestamp("ns"),
    Traits.UTC: pa.timestamp("us", "UTC"),
    Traits.UTC | Traits.NANOSECONDS: pa.timestamp("ns", "UTC"),
}

_MINUS = "\N{MINUS SIGN}"
_EXPONENT = r"([eE][+-]?\d{1,3})?"
_WHOLE = r"(0|[1-9]\d*)"
_SPECIAL = r"(?i:nan|inf|infinity)"
_NUMERIC = rf"[+{_MINUS}-]?([.,]?[0-9][0-9.,]*{_EXPONENT}|{_SPECIAL})"
_GAPS = "' \u00a0\u202f\u2019"
_POINTED = rf"[+-]?(({_WHOLE}(\.\d*)?|\.\d+){_EXPONENT}|{_SPECIAL})"
_GROUPED = rf"{_POINTED}|[+-]?[1-9]\d{{0,2}}((,\d{{3}})+(\.\d*)?|([{_GAPS}]\d{{3}})+(\.\d+)?)"
_COMMA = (
    rf"[+-]?({_WHOLE}(,\d+)?{_EXPONENT}|{_SPECIAL}"
    rf"|[1-9]\d{{0,2}}((\.\d{{3}})+,\d+|(\.\d{{3}}){{1,2}}|([{_GAPS}]\d{{3}})+(,\d+)?))"
)
# A number would lose part of these: phone numbers, codes such as 12E345, and long digit strings.
_CODE = r"\+\d{7,}|[+-]?\d{16,}|\d+[eE]\d{3}"
_DATE = r"\d{4}-\d\d-\d\d"
_CLOCK = rf"{_DATE}[T ]\d\d:\d\d(:\d\d(\.\d{{1,9}})?)?"
_GLANCE = 64
_MARKER_SET = frozenset(MARKERS)
_IS_COMMA = re.compile(_COMMA).fullmatch
_IS_GROUPED = re.compile(_GROUPED).fullmatch


def survey(cells: pa.Array, seen: Traits = NOTHING) -> Traits:
    """`seen`, with the traits of a further batch of the column."""
    if seen & Traits.TEXT:
        return seen
    traits, cells = _plain_numbers(cells.drop_null(), seen)
    seen |= traits
    if not len(cells):
        return seen
    if len(cells) > _GLANCE and not seen & ~Traits.MARKER and survey(cells[:_GLANCE]) & Traits.TEXT:
        return Traits.TEXT
    values = clean(pc.unique(cells))
    if values.null_count:
        seen |= Traits.MARKER
        values = values.drop_null()
    if not len(values):
        return seen
    return seen | (_numbers(values) or _moments(values) or _truths(values) or Traits.TEXT)


def looks_numeric(cell: str) -> bool:
    return re.fullmatch(_NUMERIC, cell) is not None


def stray_word(cells: pa.Array) -> str | None:
    """In a column that is nearly all numbers, the first cell that is none."""
    glance = clean(cells[:_GLANCE]).drop_null().to_pylist()
    if 2 * sum(map(looks_numeric, glance)) <= len(glance):
        return None
    values = clean(cells).drop_null()
    words = values.filter(pc.invert(pc.match_substring_regex(values, f"^({_NUMERIC})$")))
    return words[0].as_py()[:40] if 0 < 10 * len(words) <= len(values) else None


def type_of(traits: Traits) -> pa.DataType:
    """The type that holds every cell with these traits."""
    if not traits:
        return pa.null()
    return _TYPES.get(traits & ~(SPELLING | Traits.MARKER), pa.string())


def clean(cells: pa.Array, markers: Sequence[str] = MARKERS) -> pa.Array:
    """The cells without surrounding spaces, with `markers` as nulls and an ASCII minus sign."""
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(markers)), None, cells)
    return pc.replace_substring(cells, _MINUS, "-")


def respell(cells: pa.Array, traits: Traits) -> pa.Array:
    """Numbers with a decimal point and no marks between thousands."""
    if not traits & (Traits.COMMA | Traits.THOUSANDS):
        return cells
    decimal_comma = bool(traits & Traits.COMMA)
    thousands = "." if decimal_comma else ","
    cells = pc.replace_substring_regex(cells, f"[{thousands}{_GAPS}]", "")
    return pc.replace_substring(cells, ",", ".") if decimal_comma else cells


def parse(cells: pa.Array, type_: pa.DataType) -> pa.Array:
    """The values of cells whose traits allow `type_`."""
    try:
        # A failed cast costs far more than one that works, so a glance goes first.
        cells[:_GLANCE].cast(type_)
        return cells.cast(type_)
    except pa.ArrowInvalid:
        return pc.utf8_ltrim(clean(cells), "+").cast(type_)


def _all(values: pa.Array, pattern: str) -> bool:
    pattern = f"^({pattern})$"
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (values[:_GLANCE], values[_GLANCE:])
    )


def _any(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, f"^({pattern})$")).as_py())


def casts(values: pa.Array, type_: pa.DataType) -> bool:
    try:
        parse(values, type_)
    except pa.ArrowInvalid:
        return False
    return True


def _plain_numbers(cells: pa.Array, seen: Traits) -> tuple[Traits, pa.Array]:
    """The quick path: the traits of the ordinary numbers, and the cells that need a closer look."""
    glance = cells[:_GLANCE].to_pylist()
    if not _MARKER_SET.isdisjoint(glance):
        return _among_markers(cells, seen)
    if not glance:
        return NOTHING, cells
    traits, type_, pointed = Traits.INTEGER, pa.int64(), cells
    if seen & Traits.POINT or not all(map(_IS_COMMA, glance)):
        traits, type_ = Traits.FRACTION | Traits.POINT, pa.float64()
    elif "," in "".join(glance) and not all(map(_IS_GROUPED, glance)):
        if pc.match_substring(cells, ".").true_count:
            return NOTHING, cells
        traits, type_ = Traits.FRACTION | Traits.COMMA, pa.float64()
        pointed = pc.replace_substring(cells, ",", ".")
    try:
        pointed[:_GLANCE].cast(type_)
    except pa.ArrowInvalid:
        return NOTHING, cells
    try:
        odd = _doubtful(pointed, pointed.cast(type_).to_numpy())
    except pa.ArrowInvalid:
        return _among_markers(cells, seen)
    return (NOTHING if odd.all() else traits), (cells.filter(odd) if odd.any() else cells[:0])


def _among_markers(cells: pa.Array, seen: Traits) -> tuple[Traits, pa.Array]:
    marked = pc.is_in(cells, pa.array(MARKERS))
    if not marked.true_count:
        return NOTHING, cells
    traits, rest = _plain_numbers(cells.filter(pc.invert(marked)), seen)
    return traits | Traits.MARKER, rest


def _doubtful(cells: pa.Array, numbers: np.ndarray) -> np.ndarray:
    """Arrow's cast also accepts 007, 0x1F, +4915112345678 and digits past a float's precision."""
    _, offsets, data = cells.buffers()
    bounds = np.frombuffer(offsets, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    text = np.frombuffer(data, np.uint8)
    starts = bounds[:-1] + (text[bounds[:-1]] == ord("-"))
    first, second = text[starts], text.take(starts + 1, mode="clip")
    padded = (first == ord("0")) & (second != ord(".")) & (starts + 1 < bounds[1:])
    return np.asarray(padded | (first == ord("+")) | (numbers >= 1e15) | (numbers <= -1e15))


def _numbers(values: pa.Array) -> Traits:
    if _all(values, rf"[+-]?{_WHOLE}"):
        if _any(values, r"\+\d{7,}") or not casts(values, pa.int64()):
            return Traits.TEXT
        return Traits.INTEGER | (Traits.LONG if _any(values, r"-?\d{16,}") else NOTHING)
    point, comma = _all(values, _GROUPED), _all(values, _COMMA)
    if not (point or comma) or _any(values, _CODE):
        return NOTHING
    traits = Traits.FRACTION if _any(values, ".*[a-zA-Z].*") else Traits.INTEGER
    points, commas = _any(values, r".*\..*"), _any(values, ".*,.*")
    if point and comma:
        traits |= Traits.OPEN_GAPS if _any(values, f".*[{_GAPS}].*") else NOTHING
        traits |= Traits.OPEN_POINT if points else NOTHING
        return traits | (Traits.OPEN_COMMA if commas else NOTHING)
    if comma:
        return traits | Traits.COMMA | (Traits.FRACTION if commas else NOTHING)
    traits |= NOTHING if _all(values, _POINTED) else Traits.THOUSANDS
    return traits | Traits.POINT | (Traits.FRACTION if points else NOTHING)


def _moments(values: pa.Array) -> Traits:
    if _all(values, _DATE):
        traits = Traits.DATE
    elif _all(values, f"{_CLOCK}|{_DATE}"):
        traits = Traits.TIME
    elif _all(values, rf"{_CLOCK}(Z|\+00(:?00)?)"):
        traits = Traits.UTC
    else:
        return NOTHING
    if _any(values, r".*\.\d{7}.*"):
        traits |= Traits.NANOSECONDS
    return traits if casts(values, type_of(traits)) else NOTHING


def _truths(values: pa.Array) -> Traits:
    return next(
        (traits for traits, words in _TRUTHS.items() if _all(values, "|".join(words))), NOTHING
    )
