"""Which rows are held out, and which fold each training row falls in."""

import math
import sys
from enum import IntEnum
from typing import Literal

import numpy as np
import pyarrow as pa
from msgspec import Struct, structs

from leanset.arrays import Floats, Hashes, Ints
from leanset.encoding.keys import Draw, row_keys, uniform
from leanset.encoding.notations import Times, read_times, time_notation
from leanset.encoding.values import shape_of
from leanset.errors import InputError
from leanset.settings import Settings

TEST_SHARE, VALIDATION_SHARE = 0.15, 0.10
HEAVY_SHARE = 0.01
_FEW_KEYS = 100
_END = sys.float_info.max

Span = tuple[float, float]


class Split(IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2
    GAP = 3
    """With both groups and times: rows that would leak into either side, and so take neither."""


class SplitRule(Struct, frozen=True):
    """Each row has a position, its time or a hash of its key, and two spans of them are held out.

    The spans only ever shrink or move on, and pinned keys stay pinned, so under the rules that
    follow from this one no training row becomes a test row.
    """

    by: Literal["features", "group", "row"]
    columns: list[str]
    """The key's columns."""
    seed: int
    time: str | None = None
    test: Span = (0.0, 0.0)
    validation: Span = (0.0, 0.0)
    scale: float = 0.0
    """What the shares were multiplied by, to bound a large table's holdout."""
    pinned: list[int] = []
    """Keys that always go to training."""
    notation: Times | None = None
    """How the time column spells its times, if it holds text."""
    since: float | None = None
    """With both groups and times, the spans hold out groups, and only from this time on."""
    exact_integers: bool = False
    """Whether keys distinguish integers that float64 rounds. A stored rule keeps its setting."""

    def keys(self, table: pa.Table, ids: Ints) -> Hashes:
        """Rows with one key are never parted, unless by time."""
        numbered = self.by == "row" and not self.columns
        if numbered:
            return ids.astype(np.uint64)
        return row_keys(table, self.columns, exact_integers=self.exact_integers)

    def splits(self, table: pa.Table, keys: Hashes) -> Ints:
        splits = np.zeros(len(keys), np.int8)
        if not self.scale:
            return splits
        places = self._positions(table, keys)
        for split, (low, high) in ((Split.VALIDATION, self.validation), (Split.TEST, self.test)):
            splits[(low <= places) & (places < high)] = split
        if self.since is not None:
            splits[(splits != Split.TRAINING) != (self.times(table) >= self.since)] = Split.GAP
        return splits

    def times(self, table: pa.Table) -> Floats:
        assert self.time is not None
        return read_times(self.time, table[self.time], self.notation)

    def folds(self, keys: Hashes, count: int) -> Ints:
        return (uniform(keys, self.seed, Draw.FOLD) * count).astype(np.int8)

    def pin(self, keys: list[int]) -> "SplitRule":
        return structs.replace(self, pinned=sorted({*self.pinned, *keys}))

    def _positions(self, table: pa.Table, keys: Hashes) -> Floats:
        """NaN, which is in no span, for a pinned key or a missing time."""
        if self.time is not None and self.since is None:
            return self.times(table)
        pinned = np.isin(keys, np.array(self.pinned, np.uint64))
        return np.where(pinned, np.nan, uniform(keys, self.seed, Draw.SIDE))


def plan_split(
    sample: pa.Table,
    ids: Ints,
    scored: list[str],
    settings: Settings,
    scale: float,
    earlier: SplitRule | None,
) -> SplitRule:
    """The rule for a table, from a uniform sample of it. With `scale` 0 nothing is held out."""
    if earlier is not None:
        rule = earlier
    elif settings.group is not None:
        rule = SplitRule(
            "group", [settings.group], settings.seed, settings.time, exact_integers=True
        )
    else:
        rule = SplitRule("features", scored, settings.seed, settings.time)
    if rule.time is not None and rule.notation is None:
        rule = structs.replace(rule, notation=time_notation(rule.time, sample[rule.time]))
    keys = rule.keys(sample, ids)
    if rule.by == "features":
        if earlier is None and _mostly_copies(keys):
            # A key from all columns, IDs too, stays with a row when a compaction moves it.
            plain = [f.name for f in sample.schema if shape_of(f.type) and f.name != settings.label]
            columns = [] if _mostly_copies(row_keys(sample, plain)) else plain
            rule = structs.replace(rule, by="row", columns=columns)
            keys = rule.keys(sample, ids)
        else:
            rule = rule.pin(_heavy(keys)[0].tolist())
    if not scale:
        return rule
    if rule.time is not None and rule.by == "group":
        # Groups and times each narrow the holdout, so each takes the root of the scale.
        scale = math.sqrt(scale)
        rule = structs.replace(rule, since=_start_of_holdout(sample, scale, rule))
    places = rule._positions(sample, keys)
    places = places[~np.isnan(places)]
    if rule.time is not None and rule.since is None:
        test, validation = _latest_spans(places, scale, rule)
    elif earlier is not None:
        scale = min(scale, earlier.scale)
        shrink = scale / earlier.scale
        test = (0.0, earlier.test[1] * shrink)
        validation = (max(earlier.validation[0], 1 - (1 - earlier.validation[0]) * shrink), 1.0)
    else:
        test, validation = _hashed_spans(places, scale, rule)
    return structs.replace(rule, test=test, validation=validation, scale=scale)


def _heavy(keys: Hashes) -> tuple[Hashes, Ints]:
    """The keys that many rows share, and how many rows each of the other keys has."""
    distinct, counts = np.unique(keys, return_counts=True)
    heavy = counts > max(1, HEAVY_SHARE * len(keys))
    return distinct[heavy], counts[~heavy]


def _mostly_copies(keys: Hashes) -> bool:
    light = _heavy(keys)[1]
    return len(light) < _FEW_KEYS and bool(light.sum() < 0.75 * len(keys))


def _hashed_spans(places: Floats, scale: float, rule: SplitRule) -> tuple[Span, Span]:
    """Test rows at one end of the hashes and validation rows at the other."""
    shares = np.array([TEST_SHARE, VALIDATION_SHARE]) * scale
    low, high = float(shares[0]), float(1 - shares[1])
    found = np.array([(places < low).sum(), (places >= high).sum()]) / max(len(places), 1)
    if (found < shares / 2).any() or (found > shares * 2).any():
        # With few keys chance misses the shares widely, so cut between the keys that there are.
        low, high = _two_cuts(
            places, low, high, "groups" if rule.by == "group" else "distinct rows"
        )
    return (0.0, low), (high, 1.0)


def _latest_spans(times: Floats, scale: float, rule: SplitRule) -> tuple[Span, Span]:
    test_from = 1 - TEST_SHARE * scale
    first, second = _two_cuts(times, test_from - VALIDATION_SHARE * scale, test_from, "times")
    if rule.scale:
        first, second = max(first, rule.validation[0]), max(second, rule.test[0])
    return (second, _END), (first, second)


def _start_of_holdout(sample: pa.Table, scale: float, rule: SplitRule) -> float:
    times = rule.times(sample)
    first = _latest_spans(times[~np.isnan(times)], scale, structs.replace(rule, scale=0))[1][0]
    return first if rule.since is None else max(first, rule.since)


def _two_cuts(places: Floats, first: float, second: float, what: str) -> tuple[float, float]:
    """Two values that have about these shares of `places` below them, with no part left empty."""
    values, counts = np.unique(places, return_counts=True)
    if len(values) < 3:
        raise InputError(
            f"training, validation and test rows need at least 3 {what}, and the table has "
            f"{len(values)}: add data, or use `leanset reduce`, which holds nothing out"
        )
    below = (np.cumsum(counts) - counts) / len(places)
    upper = max(2, int(np.abs(below - second).argmin()))
    lower = min(upper - 1, max(1, int(np.abs(below - first).argmin())))
    return float(values[lower]), float(values[upper])
