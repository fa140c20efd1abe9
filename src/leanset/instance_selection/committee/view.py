"""The part of a table that the committee works on, which bounds its cost per row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats, Ints, Mask, Targets
from leanset.encoding.code_values import linear_values
from leanset.encoding.rows import Rows
from leanset.encoding.task import Regression
from leanset.engines.scratch import Arrays
from leanset.features.space import SelectionSpace
from leanset.instance_selection.shards import Block, ShardedTable
from leanset.learners.dataset import Dataset, transpose_codes
from leanset.learners.objectives import LogLoss, Objective, SquaredError
from leanset.learners.trees import TreeGrower

MAX_COLUMNS = 256
MAX_COEFFICIENTS = 4096
"""Columns times outputs."""
MAX_CLASSES = 48
MAX_TASK_ROWS = 2**21
MAX_TASK_CELLS = 2**26
"""Rows times columns, or eight times rows times outputs, that one task fits a model on."""
_OUTLIER_RANK = 3
"""Labels are clipped at twice the distance from the median of a sample's third most extreme."""


@dataclass(frozen=True)
class Examples:
    """Rows in the committee's view. There may be none."""

    codes: Codes
    """Shape (rows, columns)."""
    levels: Ints
    """Shape (rows, categories). There is at least one category, which may be constant."""
    y: Targets
    """A standardized label, or the index of a class group."""
    weight: Floats

    def __len__(self) -> int:
        return len(self.y)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))

    def to_arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(part.to_arrays().values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def take(self, indices: Ints | slice) -> Self:
        return type(self)(*(take_rows(array, indices) for array in self.to_arrays().values()))

    @property
    def normalized_weight(self) -> Floats:
        """The weights with a mean of one, or ones if all are zero."""
        mean = self.weight.mean(dtype=np.float64) if len(self) else 0
        return self.weight / np.float32(mean) if mean else np.ones(len(self), np.float32)


def take_rows(array: Any, indices: Ints | slice) -> Any:
    """`take` copies the rows of a narrow matrix several times faster than indexing does."""
    return array[indices] if isinstance(indices, slice) else array.take(indices, axis=0)


@dataclass(frozen=True)
class TableView:
    """Maps `Rows` to `Examples`."""

    columns: Ints
    """In descending order of importance."""
    code_values: Floats
    """Shape (columns, 256): the value that each code stands for."""
    level_counts: list[int]
    """The number of level ids of each category."""
    listed_level_counts: list[int]
    """The number of leading ids that are levels of their own, in descending order of frequency."""
    class_groups: Ints
    """The group of each class. Over `MAX_CLASSES` classes share groups. Empty for regression."""
    label_bounds: tuple[float, float]
    label_mean: float
    label_scale: float
    weight_scale: float

    @classmethod
    def fit(
        cls, sample: Rows, space: SelectionSpace, class_counts: Sequence[int], rng: Generator
    ) -> Self:
        groups, bounds, mean, scale = np.zeros(0, np.int64), (0.0, 0.0), 0.0, 1.0
        if isinstance(sample.task, Regression):
            bounds, mean, scale = _measure_labels(sample.y)
        elif len(class_counts) <= MAX_CLASSES:
            groups = np.arange(len(class_counts))
        else:
            groups = np.argsort(np.argsort(-np.array(class_counts), kind="stable")) % MAX_CLASSES
        width = sample.features.shape[1]
        code_values = space.coded.code_values()
        code_values = linear_values(width) if code_values is None else code_values
        weight_scale = 1.0 if sample.weight is None else float(sample.weight.max()) or 1.0
        complete = cls(
            columns=np.arange(width),
            code_values=code_values,
            level_counts=[coder.level_id_count for coder in space.categories],
            listed_level_counts=[len(coder.levels) for coder in space.categories],
            class_groups=groups,
            label_bounds=bounds,
            label_mean=mean,
            label_scale=scale,
            weight_scale=weight_scale,
        )
        max_columns = min(MAX_COLUMNS, MAX_COEFFICIENTS // complete.objective.output_count)
        ranking = _rank_columns(complete.transform(sample), complete.objective, rng)
        columns = ranking[:max_columns]
        return replace(complete, columns=columns, code_values=code_values[columns])

    @property
    def objective(self) -> Objective:
        if not len(self.class_groups):
            return SquaredError()
        return LogLoss(min(max(len(self.class_groups), 2), MAX_CLASSES))

    @property
    def max_task_rows(self) -> int:
        width = max(len(self.columns) + len(self.level_counts), 8 * self.objective.output_count)
        return min(MAX_TASK_ROWS, MAX_TASK_CELLS // width)

    def transform(self, rows: Rows, indices: Ints | slice = slice(None)) -> Examples:
        y = rows.y[indices]
        if len(self.class_groups):
            y = self.class_groups[y].astype(np.int32)
        else:
            scale = self.label_scale
            y = (y.clip(*self.label_bounds) / scale - self.label_mean / scale).astype(np.float32)
        weight = np.ones(len(y)) if rows.weight is None else rows.weight[indices]
        levels = np.zeros((len(rows), 1), np.int32) if rows.levels is None else rows.levels
        return Examples(
            take_rows(rows.features, indices).take(self.columns, axis=1),
            take_rows(levels, indices),
            y,
            np.minimum(weight / self.weight_scale, 1e6).astype(np.float32),
        )

    def load_examples(
        self,
        table: ShardedTable,
        get_mask: Callable[[Block], Mask],
        max_rows: int,
        rng: Generator,
        shards: Sequence[int] | None = None,
    ) -> Examples:
        """Return a uniform sample of at most `max_rows` of the rows in the mask."""
        samples = table.sample_blocks(max_rows, rng, get_mask, shards)
        return Examples.concatenate([self.transform(b.rows, indices) for b, indices in samples])

    def to_label_units(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.label_mean + self.label_scale * values.astype(np.float64)


def _measure_labels(y: Floats) -> tuple[tuple[float, float], float, float]:
    """Return the clipping bounds, and the mean and standard deviation of the clipped labels.

    A subset holds an isolated outlier either not at all or at many times its rate. Clipping keeps
    the teacher and the constraints from being fitted to it.
    """
    magnitude = float(np.abs(y).max()) or 1.0  # keeps the sums finite
    ordered = np.sort(y / magnitude)
    rank = min(_OUTLIER_RANK - 1, len(y) // 100)
    low, high = 2 * ordered[[rank, -1 - rank]] - ordered[len(y) // 2]
    if low == high:
        low, high = ordered[0], ordered[-1]
    clipped = ordered.clip(low, high)
    bounds = (magnitude * float(low), magnitude * float(high))
    return bounds, magnitude * float(clipped.mean()), magnitude * (float(clipped.std()) or 1.0)


def _rank_columns(sample: Examples, objective: Objective, rng: Generator) -> Ints:
    """Order the columns by their total gain in a few deep trees."""
    data = Dataset(transpose_codes(sample.codes), sample.y, sample.normalized_weight, objective, 8)
    grower = TreeGrower(data, 0.3, rng)
    for _ in range(8):
        grower.grow_label_tree(min(0.6 * len(data), 12_000), min_samples_leaf=5, min_split_gain=1)
    return np.argsort(-grower.column_gains, kind="stable")
