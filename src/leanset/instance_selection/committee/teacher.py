"""Fitting the teacher: cross-fitted members that learn from all rows of all shards.

A member grows its trees on as many shards as fit in one task. Each further group of shards refits
the leaf values in a task of its own, and the refits are averaged. The cost is linear in the rows.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from leanset.allocation import group_by_size
from leanset.arrays import Map, Mask
from leanset.encoding.rows import Rows
from leanset.engines import Engine
from leanset.instance_selection.committee.config import Budget
from leanset.instance_selection.committee.members import Member
from leanset.instance_selection.committee.view import Examples, TableView
from leanset.instance_selection.shards import FOLDS, Block, ShardedTable

VALIDATION_ROWS = 30_000
_VIEW_SAMPLE_ROWS, _VIEW_SAMPLE_CELLS = 100_000, 2**24
_MIN_LATEST_ROWS = 50

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Teacher:
    view: TableView
    held_out_folds: list[list[int]]
    """For each member, the folds that it did not learn from."""


def fit_teacher(table: ShardedTable, folds: list[int], budget: Budget, engine: Engine) -> None:
    """Fit and store the members that are needed to score `folds`."""
    view = engine.call(partial(_fit_view, table))
    period = budget.member_count
    splits = [list(range(first, FOLDS, period)) for first in sorted({f % period for f in folds})]
    groups = group_by_size(table.shard_sizes, view.max_task_rows)
    fitter = _MemberFitter(table, view, splits, groups, budget, engine.within)
    members = range(len(splits))
    engine.map(fitter.fit_member, members)
    units = [(member, group) for member in members for group in range(1, len(groups))]
    engine.map(fitter.refit_member, units)
    engine.map(fitter.average_member, members)
    table.scratch.put("teacher/index", Teacher(view, splits))


def load_teacher(table: ShardedTable) -> Teacher:
    return table.scratch.get("teacher/index", Teacher)


def load_member(table: ShardedTable, index: int) -> Member:
    return table.scratch.get(f"teacher/member-{index}", Member)


def load_split(
    table: ShardedTable,
    view: TableView,
    held_out_folds: list[int],
    max_rows: int,
    rng: Generator,
    shards: Sequence[int] | None = None,
) -> tuple[Examples, Examples]:
    """Return training rows, and validation rows from `held_out_folds`. Neither is empty.

    Folds keep groups and duplicates together. Under `--time`, validation rows are also later than
    all training rows.
    """

    def get_mask(is_validation: bool, by_time: bool, block: Block) -> Mask:
        mask = np.isin(block.fold, held_out_folds) == is_validation
        if by_time and block.is_latest is not None:
            return np.asarray(mask & (block.is_latest == is_validation))
        return np.asarray(mask)

    for by_time in (True, False):
        training, validation = (
            view.load_examples(table, partial(get_mask, side, by_time), count, rng, shards)
            for side, count in ((False, max_rows), (True, VALIDATION_ROWS))
        )
        if min(len(training), len(validation)) >= _MIN_LATEST_ROWS:
            break
    # In a table of very few distinct rows one side can be empty. The prior is then all it teaches.
    return training or _erase_features(validation), validation or _erase_features(training)


def _erase_features(examples: Examples) -> Examples:
    return Examples(0 * examples.codes, 0 * examples.levels, examples.y, examples.weight)


def _fit_view(table: ShardedTable) -> TableView:
    rng = np.random.default_rng([table.seed, 6])
    max_rows = min(_VIEW_SAMPLE_ROWS, _VIEW_SAMPLE_CELLS // table.space.coded.width)
    samples = table.sample_blocks(max_rows, rng, lambda block: block.fold >= 0)
    sample = Rows.concatenate([block.rows.take(indices) for block, indices in samples])
    return TableView.fit(sample, table.space, table.class_counts, rng)


@dataclass(frozen=True)
class _MemberFitter:
    """Each step stores its result, so that a retry repeats only the steps that did not finish."""

    table: ShardedTable
    view: TableView
    held_out_folds: list[list[int]]
    groups: list[list[int]]
    budget: Budget
    within: Map

    def fit_member(self, index: int) -> None:
        if self.table.scratch.has(name := f"teacher/refit-{index}-0"):
            return
        rng, shards = np.random.default_rng([self.table.seed, 7, index]), self.groups[0]
        folds, max_rows = self.held_out_folds[index], sum(self.table.shard_sizes)
        training, validation = load_split(self.table, self.view, folds, max_rows, rng, shards)
        log.info("member %d: fitting on %d rows", index + 1, len(training))
        member = Member.fit(training, validation, self.view, self.budget, rng, self.within)
        log.info("member %d: %s", index + 1, member.describe_learners())
        if self.table.load_block(0).is_latest is None:
            self.table.scratch.put(name, (member, len(training)))
        else:  # The latest rows were held out to tune the member, which now learns them too.
            self._store_refit(member, index, 0)

    def refit_member(self, unit: tuple[int, int]) -> None:
        index, group = unit
        if not self.table.scratch.has(f"teacher/refit-{index}-{group}"):
            self._store_refit(self._load_refit(index, 0)[0], index, group)

    def average_member(self, index: int) -> None:
        member, row_count = self._load_refit(index, 0)
        for group in range(1, len(self.groups)):
            refit, count = self._load_refit(index, group)
            if count:
                member = member.average([member, refit], np.array([row_count, count], float))
                row_count += count
        self.table.scratch.put(f"teacher/member-{index}", member)

    def _store_refit(self, member: Member, index: int, group: int) -> None:
        rng = np.random.default_rng([self.table.seed, 8, index, group])
        examples = self.view.load_examples(
            self.table,
            lambda block: ~np.isin(block.fold, self.held_out_folds[index]),
            sum(self.table.shard_sizes),
            rng,
            self.groups[group],
        )
        log.info("member %d: refitting on %d rows", index + 1, len(examples))
        refit = member.refit(examples, self.view.objective, rng) if len(examples) else member
        self.table.scratch.put(f"teacher/refit-{index}-{group}", (refit, len(examples)))

    def _load_refit(self, index: int, group: int) -> tuple[Member, int]:
        return self.table.scratch.get(f"teacher/refit-{index}-{group}", tuple[Member, int])
