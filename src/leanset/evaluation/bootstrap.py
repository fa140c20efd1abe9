"""The bootstrap draws that all models scored on the same held-out rows share.

The bootstrap is Bayesian (Rubin, 1981): each draw gives every split key a random weight, so no
rare class ever drops out of one. Keys are dealt into a few hundred buckets and the buckets are
weighted, which estimates the same variance and makes a draw's cost independent of the rows.
"""

import numpy as np

from leanset.arrays import Floats, Ints
from leanset.encoding.rows import Rows

DRAWS = 1000
_BUCKETS = 500


class Bootstrap:
    def __init__(self, rows: Rows, seed: int) -> None:
        rng = np.random.default_rng([seed, 1])
        self.y, self.weights, self.key = rows.y, rows.relative_weight, np.arange(len(rows))
        self.single_key = rows.key is not None and not np.ptp(rows.key)
        """One key cannot be resampled, so its rows then stand for themselves."""
        if rows.key is not None and not self.single_key:
            self.key = np.unique(rows.key, return_inverse=True)[1]
        self.keys = int(self.key.max()) + 1
        self.buckets = min(self.keys, _BUCKETS)
        self.bucket = rng.permutation(self.keys)[self.key] % self.buckets
        self.draws = np.vstack([np.ones(self.buckets), rng.exponential(size=(DRAWS, self.buckets))])
        """The weight of each bucket in each draw. Draw 0 is the rows as they are."""
        self.size = self.total(self.weights)
        self.effective = float(Strata(self, np.zeros(len(rows), int), 1).effective[0])

    def total(self, values: Floats) -> Floats:
        """The sum of a value per row, in each draw."""
        return np.asarray(self.draws @ np.bincount(self.bucket, values, self.buckets))

    def mean(self, values: Floats) -> Floats:
        """Its weighted mean, in each draw."""
        return self.total(self.weights * values) / self.size


class Strata:
    """The held-out rows by class or by segment. Whatever is by stratum is in `present` order."""

    def __init__(self, bootstrap: Bootstrap, of_row: Ints, count: int) -> None:
        self._bootstrap, self._of_row, self._count = bootstrap, of_row, count
        self.present, self.rows = np.unique(of_row, return_counts=True)
        self.size = self.total(bootstrap.weights)
        pairs, pair = np.unique(bootstrap.key * count + of_row, return_inverse=True)
        squares = np.bincount(pairs % count, np.bincount(pair, bootstrap.weights) ** 2)
        self.keys = np.bincount(pairs % count)[self.present]
        # Kish's effective sample size: keys of very unequal weight count as fewer.
        self.effective = np.minimum(self.size[0] ** 2 / squares[self.present], _BUCKETS)

    def total(self, values: Floats, of_row: Ints | None = None) -> Floats:
        """The sums of a value per row, by draw and stratum. `of_row` may sort the rows anew."""
        bootstrap, strata = self._bootstrap, self._of_row if of_row is None else of_row
        cells = bootstrap.bucket * self._count + strata
        sums = np.bincount(cells, values, bootstrap.buckets * self._count)
        return np.asarray(bootstrap.draws @ sums.reshape(bootstrap.buckets, -1)[:, self.present])

    def mean(self, values: Floats) -> Floats:
        return self.total(self._bootstrap.weights * values) / self.size
