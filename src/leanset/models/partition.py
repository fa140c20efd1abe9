"""Cutting rows into groups of near neighbours, so that quadratic methods see a few at a time."""

import numpy as np

from leanset.arrays import Floats, Ints
from leanset.compiled import compiled, inlined

POWER_STEPS = 2
SMALLEST_SIDE = 8
"""A cut leaves at least one in so many rows on either side, which bounds the depth."""


def partition(x: Floats, size: int) -> tuple[Ints, Ints]:
    """Groups of at most `size` rows: group g is `order[bounds[g] : bounds[g + 1]]`.

    A larger group is cut at its mean, across the direction in which it is most spread out.
    """
    return _partition(np.require(x, np.float32, ["C", "W"]), size)


@compiled
def _partition(x: Floats, size: int) -> tuple[Ints, Ints]:
    order = np.arange(len(x))
    starts_group = np.zeros(len(x) + 1, np.bool_)
    starts_group[0] = starts_group[-1] = True
    waiting = [(0, len(x))]
    while waiting:
        start, end = waiting.pop()
        if end - start <= size:
            continue
        rows = order[start:end]
        along = _along_widest_direction(x, rows)
        rows[:] = rows[np.argsort(along)]
        margin = max(1, len(rows) // SMALLEST_SIDE)
        below = int((along < 0).sum()) or len(rows) // 2
        cut = start + min(max(below, margin), len(rows) - margin)
        starts_group[cut] = True
        waiting.append((start, cut))
        waiting.append((cut, end))
    return order, np.flatnonzero(starts_group)


@inlined
def _along_widest_direction(x: Floats, rows: Ints) -> Floats:
    """Each row's signed distance from the mean, by power iteration from the farthest row."""
    width = x.shape[1]
    mean = np.zeros(width, np.float32)
    for row in rows:
        for j in range(width):
            mean[j] += x[row, j]
    mean /= len(rows)

    along = np.empty(len(rows), np.float32)
    for i, row in enumerate(rows):
        total = np.float32(0)
        for j in range(width):
            total += (x[row, j] - mean[j]) ** 2
        along[i] = total
    direction = x[rows[along.argmax()]] - mean

    for _ in range(POWER_STEPS + 1):
        direction /= np.abs(direction).max() + np.float32(1e-20)
        pulled = np.zeros(width, np.float32)
        for i, row in enumerate(rows):
            total = np.float32(0)
            for j in range(width):
                total += (x[row, j] - mean[j]) * direction[j]
            along[i] = total
            for j in range(width):
                pulled[j] += total * (x[row, j] - mean[j])
        direction = pulled
    return along
