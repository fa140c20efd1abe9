"""A stratified random sample: the baseline that every other method has to beat."""

from typing import ClassVar

from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Method, Picks, Quota, Scores, Work


class StratifiedRandom(Method, frozen=True):
    """Each class keeps its share of the table. Rows carry their weights along unchanged."""

    regresses: ClassVar[bool] = True
    honours_weights: ClassVar[bool] = True
    class_floor: ClassVar[int] = 1
    stratified: ClassVar[bool] = True
    prefers_distinct: ClassVar[bool] = False

    def select(
        self, fold: Rows, scores: Scores, kept: Rows, quota: Quota | None, work: Work
    ) -> Picks:
        assert quota is not None
        return Picks(quota.fill(fold.strata, work.rng.permutation(len(fold))))
