"""Categories as byte codes of their smoothed target means, whatever their number of levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats, Ints

MAX_COMPONENTS = 3
"""With more outputs, a category is encoded by the principal components of its class rates."""
_SMOOTHING_ROWS = 20
_CROSS_FIT_PARTS = 5
_MIN_ROWS_WITHOUT_CROSS_FIT = 2000
"""One row hardly moves the mean of so frequent a level."""


@dataclass(frozen=True)
class TargetEncoding:
    """The encoding of one category."""

    center: Floats
    components: Floats
    """Shape (outputs, encoded columns)."""
    sums: Floats
    """By level: the total weight, and then the weighted sum of each component."""
    edges: Floats
    """Shape (encoded columns, 255): the bounds between codes."""

    @classmethod
    def fit(cls, levels: Ints, level_count: int, targets: Floats, weight: Floats) -> Self:
        center = (weight @ targets / weight.sum()).astype(np.float32)
        sums = _sum_by_level(levels, level_count, targets - center, weight)
        scaled = sums[:, 1:] / np.sqrt(sums[:, :1] + _SMOOTHING_ROWS)
        count = min(max(targets.shape[1] - 1, 1), MAX_COMPONENTS)
        components = np.linalg.eigh(scaled.T @ scaled)[1][:, -count:].astype(np.float32)
        sums = np.column_stack([sums[:, 0], sums[:, 1:] @ components])
        means, seen = _compute_means(sums), sums[:, 0] > 0
        # Codes follow the root of a level's frequency, so that rare levels are resolved too.
        edges = np.quantile(
            means[seen],
            np.arange(1, 256) / 256,
            axis=0,
            method="inverted_cdf",
            weights=np.sqrt(sums[seen, 0]),
        )
        return cls(center, components, sums, np.ascontiguousarray(edges.T))

    def refit(self, levels: Ints, targets: Floats, weight: Floats) -> Self:
        """Return the same components and code bounds with the sums of other rows."""
        projected = (targets - self.center) @ self.components
        return replace(self, sums=_sum_by_level(levels, len(self.sums), projected, weight))

    def merge(self, refits: Sequence[Self]) -> Self:
        return replace(self, sums=np.sum([encoding.sums for encoding in refits], axis=0))

    def encode_levels(self, levels: Ints) -> Codes:
        """Return codes with the shape (encoded columns, rows)."""
        return self._build_table(self.sums).take(levels, axis=1)

    def encode_training_levels(
        self, levels: Ints, targets: Floats, weight: Floats, rng: Generator
    ) -> Codes:
        """Encode the rows that were fitted on, so that no code depends on its row's label."""
        parts = rng.integers(_CROSS_FIT_PARTS, size=len(levels), dtype=np.int32)
        cells, projected = (
            parts * len(self.sums) + levels,
            (targets - self.center) @ self.components,
        )
        part_sums = _sum_by_level(cells, _CROSS_FIT_PARTS * len(self.sums), projected, weight)
        is_rare = self.sums[:, :1] < _MIN_ROWS_WITHOUT_CROSS_FIT
        remainders = self.sums - is_rare * part_sums.reshape(_CROSS_FIT_PARTS, *self.sums.shape)
        return self._build_table(np.concatenate(remainders)).take(cells, axis=1)

    def _build_table(self, sums: Floats) -> Codes:
        columns = zip(self.edges, _compute_means(sums).T, strict=True)
        return np.array([np.searchsorted(edges, means) for edges, means in columns], np.uint8)


def _sum_by_level(levels: Ints, level_count: int, values: Floats, weight: Floats) -> Floats:
    columns = [weight, *(values.T * weight)]
    sums = [np.bincount(levels, column, level_count) for column in columns]
    return np.column_stack(sums).astype(np.float32)


def _compute_means(sums: Floats) -> Floats:
    return sums[:, 1:] / (sums[:, :1] + _SMOOTHING_ROWS)
