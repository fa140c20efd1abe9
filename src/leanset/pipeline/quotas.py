"""Sharing the budget among shards, folds and classes."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from leanset.allocation import apportion, class_floors, stratify
from leanset.arrays import Floats, Ints
from leanset.encoding.task import Task
from leanset.instance_selection.base import Quota
from leanset.instance_selection.shards import FOLDS


class Plan(Struct, frozen=True, dict=True):
    task: Task
    counts: list[list[list[int]]]
    """The rows that may be selected, by shard, fold and class."""
    distinct: list[list[list[int]]]
    """Those of them that the budget goes to first."""
    mass: list[float]
    """How many input rows a row of each fold stands for."""
    stratified: bool
    class_floor: int
    size: int | None
    """None if the method or the size search decides."""
    frozen_folds: int
    """So many leading folds are kept whole."""

    @cached_property
    def rows(self) -> Ints:
        return np.array(self.counts)

    def shards(self, fold: int) -> list[int]:
        """The shards that have rows to select from in this fold."""
        return (
            [] if fold < self.frozen_folds else np.flatnonzero(self.rows[:, fold].sum(1)).tolist()
        )

    @property
    def active_folds(self) -> list[int]:
        """The folds that have rows to select from."""
        return [fold for fold in range(FOLDS) if self.shards(fold)]

    def has_room(self) -> bool:
        """Whether the size covers the frozen rows, and what each class is still owed."""
        frozen = self.rows[:, : self.frozen_folds].sum()
        return self.size is None or frozen + self._floors(self.size).sum() <= self.size

    def compute_quotas(self, size: int) -> list[list[Quota]]:
        """Return the quotas by shard and fold for a subset of `size` rows. Frozen folds get 0."""
        first, classes = self.frozen_folds, self.task.n_strata
        rows = self.rows[:, first:].reshape(-1, classes)
        distinct = np.array(self.distinct)[:, first:].reshape(-1, classes)
        mass = np.tile(self.mass[first:], len(self.counts))
        floors, left = self._floors(size), size - int(self.rows[:, :first].sum())
        if self.stratified:
            floors = stratify(left, floors, mass @ rows, rows.sum(0))
        quotas, folds = fold_quotas(left, floors, rows, distinct, mass), FOLDS - first
        frozen = [Quota(0, np.zeros(classes, np.int64))] * first
        return [frozen + quotas[start : start + folds] for start in range(0, len(quotas), folds)]

    def _floors(self, size: int) -> Ints:
        """What each class is still owed once the frozen folds are kept."""
        floors = class_floors(size, self.rows.sum((0, 1)), self.class_floor)
        return np.asarray(np.maximum(floors - self.rows[:, : self.frozen_folds].sum((0, 1)), 0))


def fold_quotas(size: int, floors: Ints, rows: Ints, distinct: Ints, mass: Floats) -> list[Quota]:
    """`rows` and `distinct` count by class, in a line for each fold of each shard."""
    owed = np.column_stack(
        [
            _distinct_first(int(floor), rows[:, label], distinct[:, label], mass)
            for label, floor in enumerate(floors)
        ]
    )
    rest = _distinct_first(
        size - int(floors.sum()), (rows - owed).sum(1), np.maximum(distinct - owed, 0).sum(1), mass
    )
    return [Quota(int(line.sum() + more), line) for line, more in zip(owed, rest, strict=True)]


def _distinct_first(total: int, rows: Ints, distinct: Ints, mass: Floats) -> Ints:
    first = apportion(total, distinct * mass, distinct)
    return first + apportion(total - int(first.sum()), (rows - first) * mass, rows - first)
