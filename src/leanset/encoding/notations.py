"""Text that spells a time or an amount, such as `31/01/2024 9:30 pm` or `$1,200`.

A notation is found once, from a sample, and then reads every batch of the column in one way.
The column itself stays text, so output rows keep their spelling.
"""

import re
from collections.abc import Callable
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from leanset.arrays import Floats, Ints
from leanset.encoding.values import distinct, numbers, shape_of, texts
from leanset.errors import InputError
from leanset.io.cells import clean

_GLANCE = 64
_YEAR = 365 * 86_400
_FITTING = 0.9
"""The share of the filled cells that a notation must read. The others count as missing."""

_TIME = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<date>(?:\d+(?:st|nd|rd|th)?|[a-z]+)(?:[-/., ]+(?:\d+(?:st|nd|rd|th)?|[a-z]+)){1,2}?"
    r"|\d\d[a-z]{3}\d+)??"
    r"(?:(?:^|t|:|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
    r"(?: ?(?-i:[A-Z]{2,4}T)|\[.*\])?)?$"
)
# With a space for each separator, and a month's name cut to three letters.
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_YEAR_FIRST = ("%y %m %d",)
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%Y %b %d")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y")
_MONTH_NAME = (
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:uary|ruary|ch|il|ember|e|y|ust|tember|t|ober)?"
)

_GAP = "[ \u00a0\u202f]?"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr\.?|zł|Rs\.?"
_AMOUNT = (
    rf"^(?P<before>[-+(\x{{2212}}]?{_GAP}(?:{_CURRENCY})?{_GAP}[-+(\x{{2212}}]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' \x{a0}\x{202f}\x{2019}]*\d)?(?:e[-+]?\d+|E[-+]\d+)?)"
    rf"(?P<scale>[kKMB]\b)?{_GAP}(?:{_CURRENCY}|(?P<unit>%|[\pL°][\pL/²³]{{0,9}}))?(?P<after>[-)]?)$"
)
_DURATION = (
    r"^(?:(?:(?P<days>-?\d+) days?,? ?\+?)?"
    r"(?:(?P<sign>-?)(?P<hours>\d+):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?))?"
    r"|(?P<iso_sign>-?)P(?:(?P<iso_days>\d+)D)?(?:T(?:(?P<iso_hours>\d+)H)?"
    r"(?:(?P<iso_minutes>\d+)M)?(?:(?P<iso_seconds>\d+(?:\.\d+)?)S)?)?)$"
)
_DURATION_ONLY = r"day.*:|^-?P[T\d]|^-|^\d{3,}:"
"""What a duration may have and a time of day or an amount has not."""
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "B": 1e9}
_CODE = r"^(0\d+|\+\d[\d ]{6,}|\d{16,}|\d+( \d+)+|\d+[a-zA-Z]+\d+)$"


class Times(Struct, frozen=True, tag="times"):
    """Dates, times of day or both. A time without an offset counts as UTC."""

    day_first: bool | None = None
    """None if the sample could be read either way; it is then read month first."""
    year_first: bool = False
    """Of dates whose year has two digits."""

    @classmethod
    def find(cls, values: pa.Array, counts: Ints) -> Self | None:
        day_first, month_first = cls(True).read(values), cls(False).read(values)
        days, months = (counts[~np.isnan(read)].sum() for read in (day_first, month_first))
        if max(days, months) < _FITTING * counts.sum():
            return None
        # Read from the wrong end, the days of 24-01-31 would be spread over thirty years.
        if (spread := _spread(day_first if days >= months else month_first)) > 25 * _YEAR:
            year_first = cls(False, year_first=True).read(values)
            if (
                counts[~np.isnan(year_first)].sum() >= max(days, months)
                and 2 * _spread(year_first) < spread
            ):
                return cls(False, year_first=True)
        if days != months:
            return cls(bool(days > months))
        if np.array_equal(day_first, month_first, equal_nan=True):
            return cls(False)
        # No country writes the month first with dots.
        return cls(pc.all(pc.match_substring_regex(values, r"^\d+\.\d+\.")).as_py() or None)

    def read(self, column: pa.Array | pa.ChunkedArray) -> Floats:
        """Seconds since 1970, NaN where a value is missing or is no time."""
        return self.read_with_clock(column)[0]

    def read_with_clock(self, column: pa.Array | pa.ChunkedArray) -> tuple[Floats, Floats]:
        """Also the seconds that the local clock showed."""
        values, places = distinct(column)
        parts = _parts(values, _TIME)
        hour, minute, second, hours, minutes = (
            _number(parts[name], 0) for name in ("hour", "minute", "second", "hours", "minutes")
        )
        half = pc.utf8_lower(parts["half"])
        hour = np.where(_equal(half, ""), hour, hour % 12 + 12 * _equal(half, "pm"))
        clock = self._days(parts["date"]) + 3600 * hour + 60 * minute + second
        offset = (3600 * hours + 60 * minutes) * np.where(_equal(parts["sign"], "-"), -1, 1)
        return (clock - offset)[places], clock[places]

    def _days(self, dates: pa.Array) -> Floats:
        values, places = distinct(dates)
        seconds = np.where(_equal(values, ""), 0.0, np.nan)
        spaced = pc.replace_substring_regex(pc.utf8_lower(values), r"(\d)(?:st|nd|rd|th)\b", r"\1")
        spaced = pc.replace_substring_regex(spaced, _MONTH_NAME, r" \1 ")
        spaced = pc.utf8_trim(pc.replace_substring_regex(spaced, "[-/., ]+", " "), " ")
        # 2024.1 is a number, and not January.
        dated = pc.match_substring_regex(spaced, r"^(\d+|[a-z]{3})( (\d+|[a-z]{3})){1,2}$")
        dated = pc.and_not(dated, pc.match_substring_regex(values, r"^\d+[.,]\d+$"))
        unread = np.flatnonzero(dated.fill_null(False))
        numeric = _YEAR_FIRST if self.year_first else _DAY_FIRST if self.day_first else _MONTH_FIRST
        for form in (*_PLAIN_DATES, *numeric, *_MONTHS):
            if not len(unread):
                break
            seconds[unread] = _strptime(spaced.take(unread), form)
            unread = unread[np.isnan(seconds[unread])]
        return seconds[places]


class Amounts(Struct, frozen=True, tag="amounts"):
    """Numbers with a currency, a percent sign, one unit, or marks between thousands."""

    decimal_comma: bool = False
    unit: str = ""
    """A value in any other unit counts as missing."""
    is_duration: bool = False
    """The values are durations, such as `2 days 03:00:00` or `PT3H`, and are read as seconds."""

    @classmethod
    def find_duration(cls, values: pa.Array, counts: Ints) -> Self | None:
        is_read = ~np.isnan(_read_durations(values))
        is_specific = pc.match_substring_regex(values.filter(is_read), _DURATION_ONLY).true_count
        fits = counts[is_read].sum() >= _FITTING * counts.sum()
        return cls(is_duration=True) if is_specific and fits else None

    @classmethod
    def find(cls, values: pa.Array, counts: Ints) -> Self | None:
        if pc.any(pc.match_substring_regex(values, _CODE)).as_py():
            return None
        parts = _parts(values, _AMOUNT)
        units, places = distinct(parts["unit"].fill_null(""))
        unit = units[np.bincount(places, counts * ~_equal(parts["unit"], "")).argmax()].as_py()
        # Where both marks fit, as in $1,234 or 1.234 €, the one in use stands between thousands.
        dotted = pc.any(pc.match_substring(parts["digits"], ".")).as_py()
        readings = [cls(bool(dotted), unit), cls(not dotted, unit)]
        fitting = [counts[~np.isnan(reading.read(values))].sum() for reading in readings]
        best = int(np.argmax(fitting))
        return readings[best] if fitting[best] >= _FITTING * counts.sum() else None

    def read(self, column: pa.Array | pa.ChunkedArray) -> Floats:
        """NaN where a value is missing or is no amount. The column may also hold numbers."""
        if shape_of(column.type) == "number":
            return numbers(column)
        values, places = distinct(column)
        if self.is_duration:
            return _read_durations(values)[places]
        parts = _parts(values, _AMOUNT)
        mark, other = ",." if self.decimal_comma else ".,"
        between = f"[{other}' \u00a0\u202f\u2019]"
        whole = rf"\d*|[1-9]\d{{0,2}}({between}\d\d)*({between}\d{{3}})+"
        fits = pc.match_substring_regex(parts["digits"], rf"^({whole})([{mark}]\d+)?([eE].*)?$")
        digits = pc.replace_substring_regex(pc.if_else(fits, parts["digits"], None), between, "")
        amounts = _number(pc.replace_substring(digits, ",", "."), np.nan)
        for letter, scale in _SCALES.items():
            amounts[_equal(parts["scale"], letter)] *= scale
        for side in ("before", "after"):
            minus = pc.match_substring_regex(parts[side], "[-(\u2212]").fill_null(False)
            amounts[np.asarray(minus)] *= -1
        amounts[~(_equal(parts["unit"], self.unit) | _equal(parts["unit"], ""))] = np.nan
        return amounts[places]


def find_notation(column: pa.Array | pa.ChunkedArray) -> Times | Amounts | None:
    """How a sample of a text column spells its times or amounts, if it holds any."""
    values, places = distinct(column)
    counts = np.bincount(places, minlength=len(values))
    values = clean(texts(values))
    filled = np.flatnonzero((counts > 0) & np.asarray(values.is_valid()))
    commonest = filled[np.argsort(-counts[filled], kind="stable")]
    values, counts = values.take(commonest), counts[commonest]
    glance = values[:_GLANCE].to_pylist()
    with_digits = [bool(re.search(r"\d", value)) and len(value) < 60 for value in glance]
    if 2 * sum(with_digits) <= len(glance):
        return None
    finders: list[Callable[[pa.Array, Ints], Times | Amounts | None]] = [
        Amounts.find_duration,
        Times.find,
        Amounts.find,
    ]
    return next(filter(None, (find(values, counts) for find in finders)), None)


def time_notation(name: str, sample: pa.ChunkedArray) -> Times | None:
    """How the column that puts the rows in order spells its times, unless it has a type."""
    notation = find_notation(sample) if shape_of(sample.type) == "category" else None
    if isinstance(notation, Times) and notation.day_first is None:
        raise InputError(unclear_dates(name, sample))
    if isinstance(notation, Times):
        _reject_ambiguous_century(name, sample, notation)
    return notation if isinstance(notation, Times) else None


def read_times(name: str, column: pa.ChunkedArray, notation: Times | None) -> Floats:
    """The values that put the rows in order. A cell is missing or a time, and never guessed."""
    if shape_of(column.type) == "number":
        return numbers(column)
    times = (notation or Times()).read(column)
    if len(unread := clean(texts(column).filter(np.isnan(times))).drop_null()):
        raise InputError(
            f"the time {name!r} holds {unread[0].as_py()[:40]!r}, which cannot be read as a time "
            "like its other values: write numbers, or ISO 8601 text such as 2024-01-31T09:30:00"
        )
    return times


def unclear_dates(name: str, column: pa.Array | pa.ChunkedArray) -> str:
    """What to tell the user of a column whose `Times.day_first` is None."""
    values = pc.unique(texts(column))
    gaps = np.abs(Times(True).read(values) - Times(False).read(values))
    return (
        f"day and month cannot be told apart in the column {name!r}, whose dates are all like "
        f"{values[np.nanargmax(gaps)].as_py()!r}: write them as 2024-01-31"
    )


def _parts(values: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of the pattern: empty if a value lacks it, null if it does not match."""
    found = pc.extract_regex(clean(texts(values)), pattern)
    return dict(zip((field.name for field in found.type), found.flatten(), strict=True))


def _read_durations(values: pa.Array) -> Floats:
    """Return seconds, or NaN. In `-1 days +23:00:00` the sign belongs to the days alone."""
    parts = _parts(values, _DURATION)

    def sum_parts(prefix: str, unit_seconds: dict[str, int]) -> Floats:
        terms = [_number(parts[prefix + unit], 0) * size for unit, size in unit_seconds.items()]
        return np.asarray(np.where(_equal(parts[f"{prefix}sign"], "-"), -1, 1) * sum(terms))

    clock = {"hours": 3600, "minutes": 60, "seconds": 1}
    seconds = 86_400 * _number(parts["days"], 0) + sum_parts("", clock)
    seconds += sum_parts("iso_", clock | {"days": 86_400})
    return np.where(np.asarray(parts["days"].is_valid()), seconds, np.nan)


def _reject_ambiguous_century(name: str, sample: pa.ChunkedArray, notation: Times) -> None:
    """Raise `InputError` if two-digit years lie on both sides of the pivot between 68 and 69.

    Such years form a circle. The pivot orders them correctly only if it is in their widest gap.
    """
    values = pc.unique(texts(sample))
    has_century = pc.match_substring_regex(_parts(values, _TIME)["date"], r"\d{4}")
    values = values.filter(pc.invert(has_century))
    seconds = notation.read(values)
    order = np.argsort(seconds)[: np.count_nonzero(~np.isnan(seconds))]
    if len(order) > 1 and np.diff(seconds[order]).max() > 100 * _YEAR - _spread(seconds):
        raise InputError(
            f"the time {name!r} has two-digit years, which would put {values[order[-1]].as_py()!r} "
            f"after {values[order[0]].as_py()!r}: write the years with four digits"
        )


def _spread(seconds: Floats) -> float:
    return float(np.ptp(seconds[~np.isnan(seconds)]))


def _equal(values: pa.Array, text: str) -> np.ndarray:
    return np.asarray(pc.equal(values, text).fill_null(False))


def _number(digits: pa.Array, absent: float) -> Floats:
    values = numbers(pc.if_else(pc.equal(digits, ""), None, digits))
    return np.where(np.isnan(values), absent, values)


def _strptime(dates: pa.Array, form: str) -> Floats:
    """Arrow's own `strptime` accepts 31 February, and takes the year 24 at its word."""
    import pandas as pd

    parsed = pd.to_datetime(dates.to_pandas(), format=form, errors="coerce", cache=False)
    return numbers(pa.array(parsed))
