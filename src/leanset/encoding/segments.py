"""The `--segment` column: counting its values, and keeping enough rows of each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pyarrow as pa

from leanset.allocation import rank_in_class
from leanset.arrays import Ints, Mask
from leanset.encoding.labels import count_labels
from leanset.encoding.values import positions_in, shape_of, texts
from leanset.errors import InputError

MAX_SEGMENTS = 200
FEW_ROWS = 20
"""A class of a segment keeps half its share of the rows, and its whole share up to so many."""


def segment_values(name: str, column: pa.ChunkedArray) -> pa.Array:
    """Each row's segment as text, which is empty where the value is missing."""
    if shape_of(column.type) not in ("number", "category"):
        raise InputError(f"the segment {name!r} holds nested or binary values: name a plain column")
    return texts(column).fill_null("")


def segment_numbers(name: str, column: pa.ChunkedArray, segments: list[str]) -> Ints:
    return positions_in(segment_values(name, column), segments).astype(np.int16)


def count_segments(
    name: str, column: pa.ChunkedArray, levels: list[str], places: Ints
) -> dict[str, Counter[str]]:
    """Rows by segment and class. `places` gives each row's class among `levels`."""
    encoded = segment_values(name, column).dictionary_encode()
    check_segment_limit(name, len(encoded.dictionary))
    numbers = encoded.indices.to_numpy()
    return {
        value: count_labels(levels, places[numbers == number])
        for number, value in enumerate(encoded.dictionary.to_pylist())
    }


def sum_segments(parts: Iterable[Mapping[str, Mapping[str, int]]]) -> dict[str, Counter[str]]:
    total: dict[str, Counter[str]] = defaultdict(Counter)
    for part in parts:
        for value, classes in part.items():
            total[value].update(classes)
    return dict(sorted(total.items()))


def check_segment_limit(name: str | None, values: int) -> None:
    if values > MAX_SEGMENTS:
        raise InputError(
            f"the segment {name!r} has over {MAX_SEGMENTS} values: name a coarser column"
        )


def meet_floors(
    segments: Ints,
    strata: Ints,
    kept: Mask,
    start: int,
    class_floors: Ints | None,
    rng: np.random.Generator,
) -> Ints:
    """The kept rows from `start` on, counted from there, once each segment has its floors.

    Rows are added at random to each class of a segment that has too few. Given `class_floors`,
    the size is fixed: as many rows go from those that have plenty, and each class keeps its floor.
    """
    pairs = np.unique(segments * np.int64(strata.max() + 1) + strata, return_inverse=True)[1]
    share = np.bincount(pairs) * kept.mean()
    floors = np.ceil(np.maximum(share / 2, np.minimum(share, FEW_ROWS)) - 1e-9)
    surplus = np.bincount(pairs, kept) - floors
    shuffled = start + rng.permutation(len(kept) - start)
    chosen, free = shuffled[kept[shuffled]], shuffled[~kept[shuffled]]
    turn = rank_in_class(pairs[free])
    owed = turn < -surplus[pairs[free]]
    added = free[owed][np.argsort(turn[owed], kind="stable")]
    if class_floors is None:
        return np.concatenate([chosen, added]) - start
    spare = chosen[rank_in_class(pairs[chosen]) < surplus[pairs[chosen]]]
    # Exchanges within a class come first, as they leave the class counts alone.
    classes = len(class_floors)
    even = np.minimum(*(np.bincount(strata[rows], minlength=classes) for rows in (added, spare)))
    above_floor = np.bincount(strata[chosen], minlength=classes) - class_floors

    def turns(rows: Ints) -> Ints:
        return rank_in_class(strata[rows]) - even[strata[rows]]

    spare = spare[turns(spare) < above_floor[strata[spare]]]
    added, spare = (rows[np.argsort(turns(rows) >= 0, kind="stable")] for rows in (added, spare))
    return np.append(np.setdiff1d(chosen, spare[: len(added)]) - start, added[: len(spare)] - start)
