"""Sums that are zero over the table, and that a quadratic penalty holds near zero over the subset.

Each constraint covers a pool of rows: those already selected, followed by a round's candidates.
Its state, the sums, is an array that the caller owns, so that a search can keep several.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from leanset.arrays import Floats, Ints
from leanset.compiled import compiled
from leanset.engines.scratch import Arrays
from leanset.instance_selection.committee.config import CommitteeConfig
from leanset.instance_selection.committee.linear_reference import LinearReference
from leanset.instance_selection.committee.view import Examples, TableView
from leanset.learners.dataset import Indices
from leanset.learners.objectives import Objective

RIDGE_ROWS = 30
"""Added to each cell's row count, so that a cell of a few rows is not balanced at any cost."""
QUANTILE_EDGES = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_MAX_BINNED_COLUMNS, _MAX_CATEGORIES, _MAX_LEVELS = 24, 12, 4096
_CODES_PER_BIN = 16
_BIN_STRENGTH = 1 / 3
"""Relative to that of a category's levels, which are fewer partitions and overfit more."""
_NOISE_SELF_COST = 0.4
LINEAR_STRENGTH = 15.0
_MIN_LINEAR_FRACTION = 0.2
_MAX_LINEAR_WEIGHT = 2.5
"""Times the number of coefficients. A stiffer penalty would drown the priorities in its noise."""


class Constraint(Protocol):
    def sum_rows(self, rows: Ints) -> Floats:
        """Return the sums of `rows`, which are indices into the pool."""

    def add_rows(self, sums: Floats, rows: Ints) -> None: ...

    def compute_costs(self, sums: Floats, rows: Ints) -> Floats:
        """Return the increase of the penalty if each of `rows` were added to `sums`."""

    def compute_penalty(self, sums: Floats) -> float: ...


class CellConstraint:
    """The sums of `values`, of the shape (rows, outputs), in the cells of several partitions."""

    def __init__(
        self,
        partitions: list[Ints],
        strengths: list[float],
        values: Floats,
        inclusion: Floats,
        self_cost: float = 0.0,
    ) -> None:
        """`inclusion` is each row's probability of being in the subset after this round.

        A row's own square counts `self_cost` times. At 0 the search prefers large values, which
        correct a sum fastest, and at 0.5 it prefers small ones.
        """
        sizes = [int(cells.max()) + 1 for cells in partitions]
        offsets = np.cumsum([0, *sizes[:-1]], dtype=np.uint32)
        self._cells = np.array(partitions, np.uint32).T.copy() + offsets
        self._values, self._self_cost = np.require(values, np.float32, ["C", "W"]), self_cost
        squares = (self._values**2 * inclusion[:, None]).astype(np.float32)
        variances = np.zeros((sum(sizes), values.shape[1]), np.float32)
        _add_to_cells(self._cells, squares, np.arange(len(values)), variances)
        ridge = RIDGE_ROWS * squares.sum(axis=0) / inclusion.sum() + 1e-12
        self._weights = (np.repeat(strengths, sizes)[:, None] / (variances + ridge)).astype("f4")

    def sum_rows(self, rows: Ints) -> Floats:
        sums = np.zeros(self._weights.shape, np.float32)
        self.add_rows(sums, rows)
        return sums

    def add_rows(self, sums: Floats, rows: Ints) -> None:
        _add_to_cells(self._cells, self._values, rows, sums)

    def compute_costs(self, sums: Floats, rows: Ints) -> Floats:
        costs = np.empty(len(rows), np.float32)
        _sum_cell_costs(
            self._cells, self._values, rows, sums, self._weights, self._self_cost, costs
        )
        return costs

    def compute_penalty(self, sums: Floats) -> float:
        return float(np.vdot(sums, sums * self._weights)) / 2


@dataclass(frozen=True)
class LinearConstraint:
    """The sum of the rows' gradients at the table's linear fit, less the table's mean.

    It takes rows that would serve trees better, so it is weak while a linear model's estimated
    excess loss is below `tolerance`, and grows steeply beyond that.
    """

    reference: LinearReference
    pool: Examples
    objective: Objective
    metric: Floats
    row_count: float
    tolerance: float

    def sum_rows(self, rows: Ints) -> Floats:
        total = self.reference.sum_gradients(self.pool.take(rows), self.objective)
        return (total - len(rows) * self.reference.mean_gradient).astype(np.float32)

    def add_rows(self, sums: Floats, rows: Ints) -> None:
        sums += self.sum_rows(rows)

    def compute_costs(self, sums: Floats, rows: Ints) -> Floats:
        design = self.reference.build_design(examples := self.pool.take(rows))
        residuals = self.reference.compute_residuals(design, examples, self.objective)
        slopes = self._compute_slopes(sums)
        return np.asarray(np.einsum("ij,ij->i", design @ slopes.T, residuals))

    def compute_penalty(self, sums: Floats) -> float:
        return float(np.vdot(sums, self._compute_slopes(sums))) / 2

    def _compute_slopes(self, sums: Floats) -> Floats:
        slopes = (self.metric @ sums[:, :, None])[:, :, 0]
        ratio = float(np.vdot(sums, slopes)) / (2 * self.row_count**2 * self.tolerance)
        weight = min(
            LINEAR_STRENGTH * (_MIN_LINEAR_FRACTION + ratio**2) / self.row_count,
            _MAX_LINEAR_WEIGHT / self.reference.coefficients.size,
        )
        # The factor makes a random row's gradient of about unit variance in each direction.
        factor = self.reference.loss if self.objective.class_count else 1
        return np.asarray(slopes * np.float32(weight * factor))


def build_constraints(
    pool: Arrays,
    inclusion: Floats,
    view: TableView,
    reference: LinearReference,
    config: CommitteeConfig,
) -> list[Constraint]:
    """`pool` has the arrays of `Examples`, and the teacher's `band`, `residual` and `rank`."""
    examples, objective = Examples.from_arrays(pool), view.objective
    bands, residuals = pool["band"].T, pool["residual"]
    constraints: list[Constraint] = [
        CellConstraint([band], [config.calibration_strength], residual[:, None], inclusion)
        for band, residual in zip(bands, residuals.T, strict=True)
    ]
    if not objective.class_count:
        indicators = _build_quantile_indicators(pool["rank"], config.quantile)
        strengths = [config.quantile_strength]
        constraints.append(CellConstraint([bands[0]], strengths, indicators, inclusion))
    partitions, factors = _build_partitions(examples, view)
    strengths = [config.noise_strength * factor for factor in factors]
    constraints.append(
        CellConstraint(partitions, strengths, residuals, inclusion, _NOISE_SELF_COST)
    )
    if objective.class_count and config.class_rate_strength:
        centered = objective.encode_targets(examples.y) - reference.mean_target
        partitions, strengths = [np.zeros(len(examples), np.int32)], [config.class_rate_strength]
        constraints.append(CellConstraint(partitions, strengths, centered, inclusion))
    if (tolerance := config.linear_tolerance) is not None:
        row_count = float(inclusion.sum())
        metric = reference.compute_metric(
            examples.take(np.flatnonzero(inclusion == 1)), objective, tolerance
        )
        constraints.append(
            LinearConstraint(reference, examples, objective, metric, row_count, tolerance)
        )
    return constraints


def _build_quantile_indicators(ranks: Floats, quantile: float | None) -> Floats:
    """Return each rank's one-hot interval between quantiles, less the intervals' widths."""
    edges = np.unique([*QUANTILE_EDGES, *([] if quantile is None else [quantile])])
    widths = np.diff(edges, prepend=0, append=1).astype(np.float32)
    return np.asarray(np.eye(len(widths), dtype=np.float32)[np.searchsorted(edges, ranks)] - widths)


def _build_partitions(examples: Examples, view: TableView) -> tuple[list[Ints], list[float]]:
    """Return the groups of rows that a tree's first splits can separate, with their strengths.

    Those are the bins of a column, the levels of a category, and the levels within quarters of the
    two most important columns.
    """
    bins = examples.codes[:, :_MAX_BINNED_COLUMNS].T // _CODES_PER_BIN
    largest = examples.levels[:, : min(len(view.level_counts), _MAX_CATEGORIES)]
    levels = np.minimum(largest.T, _MAX_LEVELS - 1)
    quarters = 2 * (examples.codes[:, 0] > 127) + (examples.codes[:, min(1, len(bins) - 1)] > 127)
    partitions = [*bins, *levels, *(4 * levels + quarters)]
    return partitions, [_BIN_STRENGTH] * len(bins) + [1.0] * (2 * len(levels))


@compiled
def _add_to_cells(cells: Indices, values: Floats, rows: Ints, sums: Floats) -> None:
    for row in rows:
        for partition in range(cells.shape[1]):
            for output in range(values.shape[1]):
                sums[cells[row, partition], output] += values[row, output]


@compiled
def _sum_cell_costs(
    cells: Indices,
    values: Floats,
    rows: Ints,
    sums: Floats,
    weights: Floats,
    self_cost: float,
    costs: Floats,
) -> None:
    for i in range(len(rows)):
        row, cost = rows[i], np.float32(0)
        for output in range(values.shape[1]):
            value = values[row, output]
            shift, slope = np.float32(self_cost) * value, np.float32(0)
            for partition in range(cells.shape[1]):
                cell = cells[row, partition]
                slope += (sums[cell, output] + shift) * weights[cell, output]
            cost += value * slope
        costs[i] = cost
