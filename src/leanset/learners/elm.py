"""Local extreme learning machines (ELMs): a tree partitions the rows, and each cell has an ELM.

An ELM has a random hidden layer, and output weights that solve a ridge regression. Here each hidden
unit bisects two rows of its cell, and the inputs are also connected to the output directly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats, Ints
from leanset.learners.dataset import Dataset, Indices, transpose_codes
from leanset.learners.objectives import Objective
from leanset.learners.routing import find_leaves
from leanset.learners.scaling import CodeScaler
from leanset.learners.trees import TreeGrower

_MAX_COLUMNS = 32
_TREE_SAMPLE_SIZE = 30_000
_MAX_CELL_ROWS = 20_000
"""A pure region is one large cell, whose ELM needs only a sample of it."""
_PROBABILITY_SMOOTHING = 0.02


@dataclass(frozen=True, kw_only=True)
class ElmParams:
    hidden_units: int = 48
    min_cell_rows: int = 400
    max_cells: int = 256
    reg_lambda: float = 0.3


@dataclass(frozen=True)
class LocalElms:
    params: ElmParams
    tree: Indices
    columns: Ints
    scaler: CodeScaler
    hidden_weights: Floats
    """Shape (cells, inputs, hidden units)."""
    output_weights: Floats
    """Shape (cells, inputs + hidden units, outputs)."""
    target_range: Floats

    @classmethod
    def fit(cls, data: Dataset, code_values: Floats, params: ElmParams, rng: Generator) -> Self:
        grower, sample_size = TreeGrower(data, 0.3, rng), min(_TREE_SAMPLE_SIZE, len(data))
        cell_fraction = max(params.min_cell_rows / len(data), 0.7 / params.max_cells)
        tree = grower.grow_label_tree(sample_size, max(2, int(cell_fraction * sample_size)), 1e-3)
        grower.grow_label_tree(min(sample_size, 10_000), min_samples_leaf=5, min_split_gain=1.0)
        gains = grower.column_gains + 1e-9
        columns = np.argsort(-gains, kind="stable")[:_MAX_COLUMNS]
        metric = np.append((gains[columns] / gains.max()) ** 0.25, 0).astype(np.float32)
        scaler = CodeScaler.fit(data.codes[columns].T, code_values[columns])
        codes = transpose_codes(data.codes[columns])
        hidden_weights = np.zeros(((len(tree) + 1) // 2, len(metric), params.hidden_units), "f4")
        for cell, rows in _group_by_cell(tree, data.codes):
            pairs = scaler.transform(codes[rng.choice(rows, 2 * params.hidden_units)])
            hidden_weights[cell] = _bisect_pairs(pairs[::2], pairs[1::2], metric)
        targets = data.objective.encode_targets(data.y)
        target_range = np.array([targets.min(), targets.max()])
        unfitted = cls(params, tree, columns, scaler, hidden_weights, np.empty(0), target_range)
        return unfitted.refit(data)

    def refit(self, data: Dataset) -> Self:
        """Return the same cells and hidden layers with output weights that are fitted on `data`."""
        codes = transpose_codes(data.codes[self.columns])
        targets = data.objective.encode_targets(data.y)
        cell_count, input_count, unit_count = self.hidden_weights.shape
        penalty = self.params.reg_lambda * np.eye(input_count + unit_count)
        penalty[input_count - 1, input_count - 1] = 1e-3  # the intercept
        output_weights = np.zeros((cell_count, len(penalty), targets.shape[1]), np.float32)
        output_weights[:, input_count - 1] = targets.mean(axis=0)
        for cell, cell_rows in _group_by_cell(self.tree, data.codes):
            rows = cell_rows[:: -(-len(cell_rows) // _MAX_CELL_ROWS)]
            root_weight = np.sqrt(data.weight[rows, None])
            design = (self._compute_design(cell, codes[rows]) * root_weight).astype(np.float64)
            moments = design.T @ (targets[rows] * root_weight)
            output_weights[cell] = np.linalg.solve(design.T @ design + penalty, moments)
        return replace(self, output_weights=output_weights)

    def average(self, refits: Sequence[Self], weights: Floats) -> Self:
        """Return one model with the weighted mean of the output weights of `refits`."""
        mean = np.average([model.output_weights for model in refits], axis=0, weights=weights)
        return replace(self, output_weights=mean.astype(np.float32))

    def predict_raw(self, codes: Codes, objective: Objective) -> Floats:
        inputs = transpose_codes(codes[self.columns])
        mean = np.empty((len(inputs), objective.output_count), np.float32)
        for cell, rows in _group_by_cell(self.tree, codes):
            mean[rows] = self._compute_design(cell, inputs[rows]) @ self.output_weights[cell]
        return objective.to_raw(mean.clip(*self.target_range), _PROBABILITY_SMOOTHING)

    def _compute_design(self, cell: int, codes: Codes) -> Floats:
        inputs = self.scaler.transform(codes)
        return np.hstack([inputs, np.tanh(inputs @ self.hidden_weights[cell])])


def _group_by_cell(tree: Indices, codes: Codes) -> Iterator[tuple[int, Ints]]:
    """Yield each cell that has rows, with their indices."""
    cell_of_node = (np.cumsum(tree[:, 2] == np.arange(len(tree))) - 1).astype(np.uint16)
    cells = cell_of_node[find_leaves(tree, codes)]  # 16-bit keys are sorted by radix
    groups = np.split(np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells))[:-1])
    return ((cell, rows) for cell, rows in enumerate(groups) if len(rows))


def _bisect_pairs(first: Floats, second: Floats, metric: Floats) -> Floats:
    """Return hidden weights whose activations are 1 at `first` and -1 at `second`."""
    difference = first - second
    slopes = 2 * metric * difference / ((difference**2 @ metric)[:, None] + 1e-3)
    slopes[:, -1] = -(slopes * (first + second)).sum(axis=1) / 2
    return np.asarray(slopes.T)
