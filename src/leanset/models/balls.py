"""Covering rows with minimum enclosing balls, each found from a small core set."""

from dataclasses import dataclass

import numpy as np

from leanset.arrays import Floats, Ints
from leanset.compiled import compiled, inlined
from leanset.models.partition import partition


@dataclass(frozen=True)
class Balls:
    centres: Floats
    radii: Floats
    of_row: Ints
    """The ball that each row belongs to."""


def cover(x: Floats, ball_rows: int, epsilon: float) -> Balls:
    """Balls around groups of at most `ball_rows` neighbours.

    Each radius is at most 1 + `epsilon` times that of the smallest ball around the same rows.
    """
    order, bounds = partition(x, ball_rows)
    centres, radii = _enclose_groups(x[order].astype(np.float64), bounds, epsilon)
    of_row = np.empty(len(x), np.int64)
    of_row[order] = np.repeat(np.arange(len(radii)), np.diff(bounds))
    return Balls(centres, radii, of_row)


@compiled
def _enclose_groups(x: Floats, bounds: Ints, epsilon: float) -> tuple[Floats, Floats]:
    centres = np.empty((len(bounds) - 1, x.shape[1]))
    radii = np.empty(len(centres))
    for ball in range(len(centres)):
        radii[ball] = _enclose(x[bounds[ball] : bounds[ball + 1]], epsilon, centres[ball])
    return centres, radii


@inlined
def _enclose(x: Floats, epsilon: float, centre: Floats) -> float:
    """Set `centre` and return the radius, by drawing the centre towards the farthest row.

    The rows drawn towards are the core set, and the centre is a weighted mean of them. Their
    weighted variance never exceeds the smallest ball's squared radius, so it certifies the bound.
    Each step has the length that raises that variance most.
    """
    centre[:] = x[0]
    variance = 0.0
    while True:
        farthest, reach = 0, 0.0
        for row in range(len(x)):
            squared = 0.0
            for j in range(len(centre)):
                squared += (x[row, j] - centre[j]) ** 2
            if squared > reach:
                farthest, reach = row, squared
        if reach <= (1 + epsilon) ** 2 * variance:
            return float(np.sqrt(reach))
        step = (1 - variance / reach) / 2
        variance = (1 - step) * (variance + step * reach)
        for j in range(len(centre)):
            centre[j] += step * (x[farthest, j] - centre[j])
