"""Randomized decision trees on byte codes: the steps of boosting, and the cells of local ELMs."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from leanset.arrays import Floats
from leanset.learners.dataset import Dataset, Indices
from leanset.learners.lanes import LANES, allocate_lanes
from leanset.learners.tree_kernels import GRADIENT, MAX_STACK_SIZE, grow_nodes, sample_rows

MAX_DEPTH = 40
_MIN_COLUMNS_PER_NODE = 12
"""A node that is offered no informative column would end its branch too early."""


class TreeGrower:
    """Grows trees on one dataset, reusing buffers. Each node sees `colsample` of the columns."""

    def __init__(self, data: Dataset, colsample: float, rng: Generator) -> None:
        column_count, row_count = data.codes.shape
        self.column_gains = np.zeros(column_count)
        """The total gain of each column's splits in all trees so far."""
        self._data, self._rng = data, rng
        self._stats = allocate_lanes(row_count)
        self._rows, self._row_buffer = np.empty((2, row_count + 1), np.uint32)
        histograms = allocate_lanes(MAX_STACK_SIZE * (data.bins.first_bin[-1] + 1))
        self._histograms = histograms.reshape(MAX_STACK_SIZE, -1, LANES)
        self._stack = np.empty((MAX_STACK_SIZE, 4), np.int64)
        self._uniform_draws = rng.random(2 * row_count, dtype=np.float32)
        colsample = max(colsample, _MIN_COLUMNS_PER_NODE / column_count)
        self._column_flags = (rng.random(4096 + column_count) < colsample).astype(np.uint32)
        self._directions = self._draw_directions()

    def grow_tree(
        self,
        residuals: Floats,
        priority: Floats,
        sample_size: float,
        *,
        unit_hessian: bool,
        min_samples_leaf: int,
        min_split_gain: float,
        reg_lambda: float,
        max_depth: int = MAX_DEPTH,
    ) -> Indices:
        """Return a tree for `residuals`, grown on `sample_size` rows drawn by `priority`."""
        data = self._data
        if data.objective.output_count - 1 > LANES - GRADIENT:
            self._directions = self._draw_directions()
        draw_offset, flag_offset = (self._rng.random(2) * (len(data), 2048)).astype(int)
        sampled_count = sample_rows(
            residuals,
            data.weight,
            priority,
            sample_size / float(priority.sum()),
            self._uniform_draws[draw_offset:],
            self._directions,
            unit_hessian,
            self._stats,
            self._rows,
        )
        nodes = np.empty((2 * (sampled_count // min_samples_leaf) + 1, 3), np.uint32)
        node_count = grow_nodes(
            data.codes,
            *data.bins,
            self._stats,
            self._rows[:sampled_count],
            self._row_buffer,
            self._histograms,
            self._histograms.reshape(MAX_STACK_SIZE, -1),
            self._stack,
            self._column_flags[flag_offset:],
            data.objective.output_count == 1,
            max_depth,
            min_samples_leaf,
            float(min_split_gain),
            float(reg_lambda),
            nodes,
            self.column_gains,
        )
        return nodes[:node_count].copy()

    def grow_label_tree(
        self, sample_size: float, min_samples_leaf: int, min_split_gain: float
    ) -> Indices:
        """Return the nodes of a tree that is fitted to the labels and not to residuals."""
        return self.grow_tree(
            self._standardized_targets,
            self._data.weight,
            sample_size,
            unit_hessian=True,
            min_samples_leaf=min_samples_leaf,
            min_split_gain=min_split_gain,
            reg_lambda=0.01,
        )

    @cached_property
    def _standardized_targets(self) -> Floats:
        targets = self._data.objective.encode_targets(self._data.y)
        targets -= targets.mean(axis=0)
        return np.asarray(targets / (np.sqrt(targets.var(axis=0).sum()) + 1e-9))

    def _draw_directions(self) -> Floats:
        """Return orthogonal directions among the outputs, which span them up to seven classes."""
        output_count = self._data.objective.output_count
        directions = np.zeros((output_count, LANES), np.float32)
        if output_count == 1:
            directions[0, GRADIENT] = 1
            return directions
        count = min(output_count - 1, LANES - GRADIENT)
        normal = self._rng.normal(size=(output_count, count))
        basis = np.linalg.qr(normal - normal.mean(axis=0))[0]
        directions[:, GRADIENT : GRADIENT + count] = basis * np.sqrt((output_count - 1) / count)
        return directions
