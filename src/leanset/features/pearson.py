"""A filter on Pearson's correlation: irrelevant columns go at once, then redundant ones."""

import numpy as np

from leanset.arrays import Floats, Ints, Mask
from leanset.features.labelled import GroupSelector, class_means


class PearsonSelector(GroupSelector):
    """Keeps the columns that correlate with the label and not with a better column.

    Labels have no order, so a column's score (`scores_`) is its largest absolute correlation with
    any one class's indicator. It must reach `relevance` times the best score: a fixed threshold
    would drop every column when a class is rare. Of two columns whose correlation passes
    `redundancy`, the one with the higher score stays. A group stays if any of its columns does.
    """

    def __init__(self, *, relevance: float = 0.2, redundancy: float = 0.95) -> None:
        self.relevance = relevance
        self.redundancy = redundancy

    def _choose(self, x: Floats, y: Ints, group_of_column: Ints) -> Mask:
        z = _standardised(x)
        share = np.bincount(y)[:, None] / len(y)
        # The point-biserial form of the correlation; a lone class correlates with nothing.
        odds = np.divide(share, 1 - share, out=np.zeros_like(share), where=share < 1)
        self.scores_ = np.abs(class_means(z, y) * np.sqrt(odds)).max(axis=0)

        relevant = np.count_nonzero(self.scores_ >= self.relevance * self.scores_.max())
        ranked = np.argsort(-self.scores_, kind="stable")[: max(relevant, 1)]
        kept = np.zeros(group_of_column.max() + 1, bool)
        kept[group_of_column[ranked[self._not_redundant(z[:, ranked])]]] = True
        return kept

    def _not_redundant(self, z: Floats) -> Mask:
        # Rounding can carry a correlation past 1, where a `redundancy` of 1 must drop nothing.
        alike = np.minimum(np.abs(z.T @ z) / len(z), 1) > self.redundancy
        kept = np.zeros(z.shape[1], bool)
        for column in range(len(kept)):
            kept[column] = not (alike[column] & kept).any()
        return kept


def _standardised(x: Floats) -> Floats:
    # Measured from the first row, a constant column is exactly zero, with no rounding noise.
    z = x - x[0]
    z -= z.mean(axis=0, dtype=np.float64)
    spread = np.sqrt(np.einsum("ij,ij->j", z, z, dtype=np.float64) / len(z))
    z /= np.where(spread > 0, spread, 1)
    return np.asarray(z)
