"""Gradient-boosted trees with vector leaves, so that one tree serves every class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from leanset.arrays import Codes, Floats
from leanset.learners.dataset import Dataset, Indices
from leanset.learners.residuals import Residuals, add_leaf_values
from leanset.learners.routing import find_leaves
from leanset.learners.trees import MAX_DEPTH, TreeGrower

_MAX_LEAF_RATIO = 1.5
_TREES_PER_CHECK = 4
_MIN_IMPROVEMENT = 1e-3
"""Of the validation loss saved so far. A smaller improvement does not delay early stopping."""


@dataclass(frozen=True, kw_only=True)
class BoostingParams:
    n_estimators: int
    learning_rate: float
    num_leaves: int
    """Approximate: the gain that a split needs is adjusted from tree to tree to meet it."""
    min_samples_leaf: int = 5
    min_split_gain: float = 0.3
    """A split on pure noise gains about 1."""
    max_depth: int = MAX_DEPTH
    reg_lambda: float = 1.0
    colsample: float = 0.5
    subsample: float = 1.0
    max_samples: int = 50_000
    """Limits the sample that determines a tree's splits. Leaf values come from all rows."""


@dataclass(frozen=True)
class BoostedTrees:
    params: BoostingParams
    prior: Floats
    trees: list[Indices]
    leaf_values: list[Floats]

    @classmethod
    def fit(
        cls,
        data: Dataset,
        params: BoostingParams,
        rng: Generator,
        validation: Dataset | None = None,
    ) -> Self:
        """Fit up to `params.n_estimators` trees, and stop early if `validation` is given."""
        prior = data.objective.compute_prior(data.y, data.weight)
        grower, residuals = TreeGrower(data, params.colsample, rng), Residuals(data, prior)
        sample_size = min(params.max_samples, params.subsample * len(data))
        stopping = None if validation is None else _EarlyStopping(validation, prior, params)
        min_split_gain = len(data) / (20 * params.num_leaves)
        trees, leaf_values = list[Indices](), list[Floats]()
        while len(trees) < params.n_estimators:
            min_split_gain = max(min_split_gain, params.min_split_gain)
            tree = grower.grow_tree(
                residuals.values,
                residuals.priority,
                sample_size,
                unit_hessian=not data.objective.class_count,
                min_samples_leaf=params.min_samples_leaf,
                min_split_gain=min_split_gain * residuals.dispersion,
                reg_lambda=params.reg_lambda,
                max_depth=params.max_depth,
            )
            ratio = len(tree) / (2 * params.num_leaves)
            min_split_gain *= max(ratio, 0.4) ** 0.6
            if not trees and ratio > _MAX_LEAF_RATIO:
                continue  # The first tree is regrown until the threshold is near its value.
            values = residuals.apply_newton_step(
                find_leaves(tree, data.codes), len(tree), params.learning_rate, params.reg_lambda
            )
            trees.append(tree)
            leaf_values.append(values)
            if stopping is not None and stopping.should_stop(tree, values):
                break
        count = len(trees) if stopping is None else stopping.best_count
        return cls(replace(params, n_estimators=count), prior, trees[:count], leaf_values[:count])

    def refit(self, data: Dataset) -> Self:
        """Return the same trees with leaf values that are fitted on `data`."""
        residuals, params = Residuals(data, self.prior), self.params
        leaf_values = [
            residuals.apply_newton_step(
                find_leaves(tree, data.codes), len(tree), params.learning_rate, params.reg_lambda
            )
            for tree in self.trees
        ]
        return replace(self, leaf_values=leaf_values)

    def average(self, refits: Sequence[Self], weights: Floats) -> Self:
        """Return one model that predicts the weighted mean of `refits`, which share these trees."""
        leaf_values = [
            np.average(values, axis=0, weights=weights).astype(np.float32)
            for values in zip(*(model.leaf_values for model in refits), strict=True)
        ]
        return replace(self, leaf_values=leaf_values)

    def predict_raw(self, codes: Codes) -> Floats:
        raw = np.tile(self.prior, (codes.shape[1], 1))
        for tree, values in zip(self.trees, self.leaf_values, strict=True):
            add_leaf_values(raw, find_leaves(tree, codes), values)
        return raw


class _EarlyStopping:
    def __init__(self, validation: Dataset, prior: Floats, params: BoostingParams) -> None:
        self._validation, self._params = validation, params
        self._raw = np.tile(prior, (len(validation), 1))
        self._initial_loss = self._best_loss = validation.compute_loss(self._raw)
        self._tree_count = self._last_progress = self.best_count = 0

    def should_stop(self, tree: Indices, values: Floats) -> bool:
        add_leaf_values(self._raw, find_leaves(tree, self._validation.codes), values)
        self._tree_count += 1
        if self._tree_count % _TREES_PER_CHECK and self._tree_count < self._params.n_estimators:
            return False
        loss = self._validation.compute_loss(self._raw)
        if loss < self._best_loss:
            saved = min(self._initial_loss - loss, loss)
            if self._best_loss - loss > _MIN_IMPROVEMENT * saved * self._params.learning_rate:
                self._last_progress = self._tree_count
            self._best_loss, self.best_count = loss, self._tree_count
        return (self._tree_count - self._last_progress) * self._params.learning_rate >= 2
