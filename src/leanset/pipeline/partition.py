"""The second pass: store the holdout, and shuffle the encoded training rows into shards."""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import Struct

from leanset.arrays import Hashes, Ints, Mask
from leanset.encoding.keys import mix, row_keys
from leanset.encoding.partitioner import deal_copies, deal_shards
from leanset.encoding.segments import segment_numbers
from leanset.encoding.splitting import Split
from leanset.encoding.task import Task
from leanset.engines import Engine
from leanset.engines.scratch import Arrays, take
from leanset.features.space import Columns, FeatureSpace, SelectionSpace
from leanset.instance_selection.options import build_method
from leanset.instance_selection.shards import FOLDS, write_block
from leanset.pipeline.holdout import HoldoutWriter, SplitCounts, Written
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.pipeline.split import Splits
from leanset.store.folder import SourceRows
from leanset.store.records import EvaluationData

SHARD_BYTES, TEACHER_SHARD_BYTES = 2**28, 2**26
"""Fitting trees takes several times the memory of their rows."""
LATEST_FRACTION = 0.15
"""Under `--time`, the end of the training period on which the teacher is validated."""

log = logging.getLogger(__name__)


class ShardCounts(Struct, frozen=True):
    """A shard's rows by fold and class."""

    rows: list[list[int]]
    distinct: list[list[int]]
    size: int
    """All its rows, those that only train the teacher included."""


class Shards(Struct, frozen=True):
    counts: list[ShardCounts]
    space: SelectionSpace


def partition(run: Run, engine: Engine) -> tuple[Shards, EvaluationData, SplitCounts]:
    profile, splits, space = run.result(Profile), run.result(Splits), run.result(Columns).space
    uses_teacher, latest_from = build_method(run.settings).uses_teacher, None
    selection_space = SelectionSpace.from_space(space, uses_level_ids=uses_teacher)
    if uses_teacher and splits.rule.time is not None:
        latest_from = engine.call(partial(_find_latest_period, run, profile, splits))
    reader = _Reader(run, profile, splits, space, selection_space, latest_from)
    holdout = HoldoutWriter(run, profile, splits)
    tasks, rows = profile.scan.numbers(), splits.folds.rows
    shard_bytes = TEACHER_SHARD_BYTES if uses_teacher else SHARD_BYTES
    shard_rows = min(run.settings.shard_rows, shard_bytes // selection_space.row_bytes)
    shards = max(1, -(-rows // shard_rows))
    log.info("about %d rows go to %d shards", rows, shards)
    scatter = partial(_scatter_task, reader, holdout, shards)
    gather = partial(_gather_shard, run, splits)
    written, counts = engine.shuffle(scatter, tasks, gather, shards, run.scratch, "scattered")
    data, held = holdout.finish([file for task in written for file in task], space)
    log.info("held out %d validation and %d test rows", held.validation, held.test)
    return Shards(counts, selection_space), data, held


def _find_latest_period(run: Run, profile: Profile, splits: Splits) -> float | None:
    """Return the start of the last `LATEST_FRACTION` of the training rows that have a time."""
    times = splits.rule.times(profile.training_sample(run, splits.rule).table)
    times = times[np.isfinite(times)]
    return float(np.quantile(times, 1 - LATEST_FRACTION)) if len(times) else None


@dataclass(frozen=True)
class _Reader:
    run: Run
    profile: Profile
    splits: Splits
    space: FeatureSpace
    selection_space: SelectionSpace
    latest_from: float | None

    def read(self, number: int) -> tuple[SourceRows, Hashes, Ints]:
        """A scan task's rows, with the key and the split of each."""
        rule, folds, scan = self.splits.rule, self.splits.folds, self.profile.scan
        origin = scan.tasks[number].origin
        needed = None if self.run.holds_out else [*rule.columns, *self.space.encoder.columns]
        rows = self.profile.read(self.run, number, folds.rate(origin), needed)
        # A row that only teaches is in no fold and is never kept, so its values need no hash.
        keys = mix(rows.ids) if folds.teaches_only(origin) else rule.keys(rows.table, rows.ids)
        if scan.is_training(number):
            return rows, keys, np.full(len(keys), Split.TRAINING)
        return rows, keys, rule.splits(rows.table, keys)

    def encode(self, number: int, rows: SourceRows, keys: Hashes) -> Arrays:
        """Training rows as the arrays of a block."""
        settings, rule, table = self.profile.settings, self.splits.rule, rows.table
        y = self.splits.task.targets(table[settings.label])
        # A key is a hash of the features only if it is neither a group nor a row id.
        content = keys if rule.by == "features" else row_keys(table, self.space.encoder.columns)
        arrays: Arrays = {
            **self.selection_space.encode_table(table),
            "y": y,
            "fold": self.splits.folds.assign(self.profile.scan.tasks[number].origin, rule, keys),
            "weight": np.ones(len(y)) if rows.weights is None else rows.weights,
            "content": content,
            "id": rows.ids,
            "scan_task": np.full(len(y), number, np.int32),
        }
        if self.latest_from is not None:
            arrays["is_latest"] = rule.times(table) >= self.latest_from
        if (name := settings.segment) is not None:
            arrays["segment"] = segment_numbers(name, table[name], [*self.profile.segments])
        return arrays


def _scatter_task(
    reader: _Reader, holdout: HoldoutWriter, count: int, number: int
) -> tuple[Arrays, Ints, Written]:
    run, (rows, keys, splits) = reader.run, reader.read(number)
    training = splits == Split.TRAINING
    arrays = reader.encode(number, rows.take(training), keys[training])
    shards = deal_shards(arrays["id"], run.settings.seed, count)
    if reader.profile.scan.is_training(number):
        return arrays, shards, holdout.carry_over(number)
    return arrays, shards, holdout.write(number, rows, splits) if run.holds_out else []


def _gather_shard(run: Run, splits: Splits, shard: int, arrays: Arrays) -> ShardCounts:
    task, new = splits.task, range(splits.folds.old, splits.folds.old + splits.folds.new)
    if splits.rule.by == "features":
        arrays["fold"] = deal_copies(arrays["fold"], arrays["content"], arrays["y"], new)
    order = np.argsort(arrays["fold"], kind="stable")
    if run.history.scans:
        # A row may be in the history sample as well as the subset, whose folds come first.
        order = order[~_duplicates(arrays["id"][order])]
    # The engine still refers to `arrays`, so the unsorted rows are replaced, not just left behind.
    arrays.update(take(arrays, order))
    arrays["duplicate"] = _duplicates(arrays.pop("content") ^ mix((arrays["y"] + 0.0).view("u8")))
    write_block(run.scratch, shard, arrays)
    pairs = arrays["fold"].astype(np.int64) * task.n_strata + task.strata(arrays["y"])
    return ShardCounts(_count(pairs, task), _count(pairs[~arrays["duplicate"]], task), len(pairs))


def _count(pairs: Ints, task: Task) -> list[list[int]]:
    counts = np.bincount(pairs, minlength=(FOLDS + 1) * task.n_strata).reshape(-1, task.n_strata)
    return [row.tolist() for row in counts[:FOLDS]]


def _duplicates(values: Ints | Hashes) -> Mask:
    """Marks all but the first occurrence of each value."""
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))[: len(values)]
    duplicates = np.ones(len(values), bool)
    duplicates[np.minimum.reduceat(order, starts)] = False
    return duplicates
