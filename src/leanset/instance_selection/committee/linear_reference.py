"""The table's linear fit, which a linear model of the subset should reproduce."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from leanset.arrays import Floats, Ints
from leanset.engines import Engine
from leanset.instance_selection.committee.view import MAX_COEFFICIENTS, Examples, TableView
from leanset.instance_selection.shards import ShardedTable
from leanset.learners.linear import fit_linear_model
from leanset.learners.objectives import Objective
from leanset.learners.scaling import MAX_DEVIATIONS, CodeScaler

MAX_ONE_HOT_LEVELS = 32
MAX_ONE_HOT_COLUMNS = 512
_FIT_CELLS = 2**23
_MAX_FIT_ROWS = 100_000
_BLOCK_ROWS = 4096
_HESSIAN_ROWS = 16_384
_PRIOR_ROWS_PER_COLUMN = 10
MEAN_TOLERANCE = 0.03
"""Relative to a class's rate, or in standard deviations of a regression label."""
RIDGE = 0.001
"""Relative to the mean variance. It keeps rare directions from dominating the metric."""


@dataclass(frozen=True)
class LinearReference:
    """A row's gradient is its residual from this fit times its standardized features.

    If the subset's mean gradient equals the table's, so does its linear fit, to first order.
    """

    scaler: CodeScaler
    one_hot_offsets: Ints
    """The first design column of each category, followed by their total."""
    one_hot_values: Floats
    coefficients: Floats
    """Shape (design columns, outputs)."""
    hessian: Floats
    """Shape (outputs, design columns, design columns)."""
    mean_gradient: Floats
    """Shape (outputs, design columns)."""
    mean_target: Floats
    loss: float = 1.0
    weight_scale: float = 1.0

    @classmethod
    def fit(cls, sample: Examples, view: TableView) -> Self:
        objective, counts = view.objective, np.array(view.listed_level_counts, np.int64)
        max_columns = min(MAX_ONE_HOT_COLUMNS, MAX_COEFFICIENTS // objective.output_count)
        max_levels = min(MAX_ONE_HOT_LEVELS, max_columns // max(len(counts), 1))
        offsets = np.append(0, np.cumsum(np.minimum(counts, max_levels)))
        scaler, empty = CodeScaler.fit(sample.codes, view.code_values), np.zeros(0, np.float32)
        ones, mean_target = (
            np.ones(offsets[-1], np.float32),
            objective.encode_targets(sample.y).mean(0),
        )
        reference = cls(scaler, offsets, ones, empty, empty, empty, mean_target)
        deviations = reference.build_design(sample)[:, : offsets[-1]].std(axis=0)
        reference = replace(reference, one_hot_values=1 / deviations.clip(1 / MAX_DEVIATIONS))
        x, weight = reference.build_design(sample), sample.normalized_weight
        coefficients = fit_linear_model(x, sample.y, weight, objective)
        reference = replace(reference, coefficients=coefficients)
        mean = objective.to_mean(x @ coefficients)
        loss = max(float(weight @ objective.compute_losses(sample.y, mean)) / len(x), 1e-9)
        reference = replace(reference, loss=loss, weight_scale=float(sample.weight.mean()) or 1.0)
        return replace(reference, hessian=reference.compute_hessian(sample, objective))

    def compute_hessian(self, examples: Examples, objective: Objective) -> Floats:
        """Return the mean Hessian of each output, estimated from a sample of `examples`."""
        sample = examples.take(slice(None, None, -(-len(examples) // _HESSIAN_ROWS)))
        design = self.build_design(sample)
        row_hessians = objective.compute_hessian(objective.to_mean(design @ self.coefficients))
        roots = np.sqrt(row_hessians * sample.normalized_weight[:, None] / len(sample))
        return np.array([(scaled := design * root[:, None]).T @ scaled for root in roots.T])

    def compute_metric(self, subset: Examples, objective: Objective, tolerance: float) -> Floats:
        """Return M, such that a fit on rows like `subset` has the relative excess loss g'Mg / 2.

        g is the excess of their mean gradient. The coefficients shift by it over the subset's
        Hessian, and the table's Hessian gives the cost of that shift. A shift of the mean
        prediction costs little loss, so `MEAN_TOLERANCE` of it counts as `tolerance` in addition.
        """
        table_hessian = hessian = self.hessian.astype(np.float64)
        column_count = hessian.shape[1]
        if len(subset):
            trust = len(subset) / (len(subset) + _PRIOR_ROWS_PER_COLUMN * column_count)
            hessian = trust * self.compute_hessian(subset, objective) + (1 - trust) * hessian
        mean_diagonal = np.trace(table_hessian, axis1=1, axis2=2)[:, None, None] / column_count
        ridge = (RIDGE * mean_diagonal + 1 / max(len(subset), 1)) * np.eye(column_count)
        inverse = np.linalg.inv(hessian + ridge)
        # The RMSE changes by half as much as the squared error does.
        loss = self.loss if objective.class_count else 2 * self.loss
        scales = (
            np.minimum(self.mean_target, 1 - self.mean_target)
            if objective.class_count
            else np.ones(1)
        )
        mean_shifts = table_hessian[:, :, -1:] / (MEAN_TOLERANCE * scales[:, None, None] + 1e-9)
        mean_cost = 2 * tolerance / len(scales) * mean_shifts @ mean_shifts.swapaxes(1, 2)
        metric = (
            inverse @ ((table_hessian + ridge) / loss + mean_cost) @ inverse / self.weight_scale**2
        )
        return np.asarray(metric, np.float32)

    def build_design(self, examples: Examples) -> Floats:
        """Return the one-hot columns, the standardized codes and the intercept's column."""
        dense, offsets = self.scaler.transform(examples.codes), self.one_hot_offsets
        if not offsets[-1]:
            return dense
        design = np.zeros((len(examples), offsets[-1] + dense.shape[1]), np.float32)
        design[:, offsets[-1] :] = dense
        rows, categories = np.nonzero(examples.levels < np.diff(offsets))
        columns = offsets[categories] + examples.levels[rows, categories]
        design[rows, columns] = self.one_hot_values[columns]
        return design

    def compute_residuals(self, design: Floats, examples: Examples, objective: Objective) -> Floats:
        mean = objective.to_mean(design @ self.coefficients)
        return np.asarray((objective.encode_targets(examples.y) - mean) * examples.weight[:, None])

    def sum_gradients(self, examples: Examples, objective: Objective) -> Floats:
        total = np.zeros(self.coefficients.shape[::-1])
        for start in range(0, len(examples), _BLOCK_ROWS):
            part = examples.take(slice(start, start + _BLOCK_ROWS))
            design = self.build_design(part)
            total += self.compute_residuals(design, part, objective).T @ design
        return total


def fit_linear_reference(table: ShardedTable, view: TableView, engine: Engine) -> LinearReference:
    """Fit on a sample, and measure the mean gradient on all rows."""
    reference = engine.call(partial(_fit_on_sample, table, view))
    total = sum(engine.map(partial(_sum_shard_gradients, table, view, reference), table.shards))
    mean = np.asarray(total / sum(table.shard_sizes), np.float32)
    return replace(reference, mean_gradient=mean)


def _fit_on_sample(table: ShardedTable, view: TableView) -> LinearReference:
    width = len(view.columns) + MAX_ONE_HOT_LEVELS * len(view.level_counts) // 2
    rng, max_rows = np.random.default_rng([table.seed, 9]), min(_MAX_FIT_ROWS, _FIT_CELLS // width)
    sample = view.load_examples(table, lambda block: block.fold >= 0, max_rows, rng)
    return LinearReference.fit(sample, view)


def _sum_shard_gradients(
    table: ShardedTable, view: TableView, reference: LinearReference, shard: int
) -> Floats:
    return reference.sum_gradients(view.transform(table.load_block(shard).rows), view.objective)
