"""Kept and dropped rows as points in a plane."""

from itertools import combinations

import numpy as np
from msgspec import Struct

from leanset.arrays import Floats, Ints

POINTS = 2500
"""The most that a panel shows."""

_BINS, _SHORTLIST, _MOST_COLUMNS = 8, 8, 256
_CONTINUOUS_LEVELS = 20


class Cloud(Struct, frozen=True):
    """Coordinates run from 0 to 1."""

    x: list[float]
    y: list[float]
    groups: list[int]
    """Each row's position in the picture's `labels`."""


class Picture(Struct, frozen=True):
    axes: tuple[str, str]
    kept: Cloud
    dropped: Cloud
    labels: list[str]
    """The classes, or ascending ranges of a number."""


def project(x: Floats, y: Ints, kept: int, columns: list[str], labels: list[str]) -> Picture:
    """The first `kept` rows were kept. `columns` says what each column of `x` is."""
    # The dropped rows are the more typical, so they show better which columns matter.
    typical = slice(kept, None) if len(y) - kept >= kept / 2 else slice(None)
    ordered = np.sort(x, axis=0)
    levels = (np.diff(ordered, axis=0) > 0).sum(0)
    # A column in which half the rows have one value would draw them all on a line.
    crowded = (ordered[: len(x) - len(x) // 2] == ordered[len(x) // 2 :]).any(0)
    continuous = np.flatnonzero((levels >= _CONTINUOUS_LEVELS) & ~crowded)
    if len(continuous) >= 2:
        first, second = continuous[list(_telling_pair(x[typical][:, continuous], y[typical]))]
        plane, axes = x[:, [first, second]], (columns[first], columns[second])
    else:
        plane, axes = _principal_plane(x), ("principal component 1", "principal component 2")
    plane = (plane - plane.min(0)) / np.maximum(np.ptp(plane, axis=0), 1e-9)

    def cloud(rows: slice) -> Cloud:
        across, up = plane[rows].T.tolist()
        return Cloud(across, up, y[rows].tolist())

    return Picture(axes, cloud(slice(kept)), cloud(slice(kept, None)), labels)


def _telling_pair(x: Floats, y: Ints) -> tuple[int, int]:
    """The two columns whose grid leaves the least entropy in the label."""
    bins = ((x - x.min(0)) / (np.ptp(x, axis=0) + 1e-6) * _BINS).astype(int).clip(0, _BINS - 1).T
    shortlist = np.sort(np.argsort([_entropy(column, y) for column in bins])[:_SHORTLIST])
    pairs = combinations(shortlist.tolist(), 2)
    return min(pairs, key=lambda pair: _entropy(bins[pair[0]] * _BINS + bins[pair[1]], y))


def _entropy(cells: Ints, y: Ints) -> float:
    joint, alone = (np.unique(v, return_counts=True)[1] for v in (y * _BINS**2 + cells, cells))
    return float(alone @ np.log(alone) - joint @ np.log(joint))


def _principal_plane(x: Floats) -> Floats:
    centred = x[:, np.argsort(-x.var(0), kind="stable")[:_MOST_COLUMNS]].astype(np.float64)
    centred = np.pad(centred - centred.mean(0), [(0, 0), (0, 1)])
    return np.asarray(centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1])
