"""Importance sampling: hard rows are likelier to be drawn, and weights undo the bias."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.random import Generator

from leanset.allocation import allocate
from leanset.arrays import Floats, Ints
from leanset.encoding.rows import Rows
from leanset.encoding.task import Regression
from leanset.instance_selection.base import Picks, Quota, Scores, Work
from leanset.instance_selection.committee import TeacherMethod


class ImportanceSampling(TeacherMethod, frozen=True):
    """Draws rows with odds that grow with their out-of-fold error and their weight.

    A drawn row is weighted by the inverse of its chance (Horvitz and Thompson), so a weighted sum
    over the subset is an unbiased estimate of that sum over the table, copies included.
    """

    sets_weights: ClassVar[bool] = True
    prefers_distinct: ClassVar[bool] = False

    uniform: Annotated[
        float, Meta(ge=0.01, le=1, description="The share of the odds that ignores the error")
    ] = 0.3

    def select(
        self, fold: Rows, scores: Scores, kept: Rows, quota: Quota | None, work: Work
    ) -> Picks:
        assert quota is not None
        weight = np.ones(len(fold)) if fold.weight is None else fold.weight
        loss, strata = scores["loss"], fold.strata
        # Either is the size of the loss's gradient.
        size = (
            np.sqrt(loss.clip(max=1e300)) if isinstance(fold.task, Regression) else -np.expm1(-loss)
        )
        error = _shares(size * weight)
        odds = (1 - self.uniform) * error + self.uniform * _shares(weight)
        # A row of weight zero still has to be drawable, for a quota of the whole fold.
        chances = inclusion_chances(odds + 1e-9 / len(fold), strata, quota)
        rows = quota.fill(strata, _drawn_first(chances, fold.y, work.rng))
        return Picks(rows, weights=weight[rows] / chances[rows])


def inclusion_chances(odds: Floats, y: Ints, quota: Quota) -> Floats:
    """Chances that sum to the quota's size, and within each class to at least its floor."""
    chances = np.zeros(len(y))
    for label in np.flatnonzero(quota.floors):
        own = np.flatnonzero(y == label)
        chances[own] = allocate(quota.floors[label], odds[own], np.ones(len(own)))
    return chances + allocate(quota.size - quota.floors.sum(), odds, 1 - chances)


def _drawn_first(chances: Floats, y: Ints, rng: Generator) -> Ints:
    """Systematic sampling along the rows, shuffled and sorted by label: each row is drawn with
    exactly its chance, and each class gets its sum of chances, rounded up or down."""
    order = np.lexsort((rng.random(len(y)), y))
    drawn = np.diff(np.floor(np.cumsum(chances[order]) + rng.random()), prepend=0) > 0
    return order[np.lexsort((-chances[order], ~drawn))]


def _shares(values: Floats) -> Floats:
    total = values.sum(dtype=np.float64)
    return values / total if total > 0 else np.full(len(values), 1 / len(values))
