"""The leave-one-out nearest-neighbour accuracy of many subsets of the same rows at once."""

from dataclasses import dataclass

import numpy as np

from leanset.arrays import Floats, Ints, Mask
from leanset.compiled import compiled
from leanset.instance_selection.nearest import nearest_label, squared_distances

WORD = 64


@dataclass(frozen=True)
class SubsetAccuracy:
    """Each row is classified by the nearest other row among a subset and a fixed store."""

    neighbours: Ints
    """For each row, the other rows from the nearest on."""
    reach: Ints
    """How many of them are nearer than the nearest stored row."""
    store_right: Mask
    y: Ints

    @classmethod
    def of(cls, x: Floats, y: Ints, store_x: Floats, store_y: Ints) -> "SubsetAccuracy":
        """Takes memory quadratic in the rows: for a few hundred at a time."""
        squared = squared_distances(x, x)
        np.fill_diagonal(squared, np.inf)
        to_store, store_label = nearest_label(x, store_x, store_y)
        reach = (squared < to_store[:, None]).sum(axis=1)
        return cls(np.argsort(squared, axis=1).astype(np.int16), reach, store_label == y, y)

    def __call__(self, subsets: Mask) -> Floats:
        right = _count_right(subsets, self.neighbours, self.reach, self.store_right, self.y)
        return np.asarray(right / len(self.y))


@compiled
def _count_right(subsets: Mask, neighbours: Ints, reach: Ints, store_right: Mask, y: Ints) -> Ints:
    """With a bit for each subset in one word, a single walk down a row's neighbours serves 64."""
    counts = np.zeros(len(subsets), np.int64)
    for first in range(0, len(subsets), WORD):
        width = min(WORD, len(subsets) - first)
        members = np.zeros(len(y), np.int64)
        everyone = 0
        for bit in range(width):
            everyone |= 1 << bit
            for row in range(len(y)):
                members[row] |= np.int64(subsets[first + bit, row]) << bit

        right = np.zeros(len(y), np.int64)
        for row in range(len(y)):
            undecided, correct, place = everyone, 0, 0
            while undecided and place < reach[row]:
                other = neighbours[row, place]
                correct |= members[other] & undecided & -np.int64(y[other] == y[row])
                undecided &= ~members[other]
                place += 1
            right[row] = (correct | undecided) if store_right[row] else correct

        for bit in range(width):
            total = 0
            for row in range(len(y)):
                total += (right[row] >> bit) & 1
            counts[first + bit] = total
    return counts
