"""The training residuals of a boosted model, updated in place by one Newton step per tree."""

import numpy as np

from leanset.arrays import Floats
from leanset.compiled import compiled
from leanset.learners.dataset import Dataset, Indices

MAX_DELTA_STEP = 3.0
"""In logits. Without a limit, the leaves of a rare class diverge."""


class Residuals:
    """Targets minus predictions, and each row's priority for the next tree's sample."""

    def __init__(self, data: Dataset, prior: Floats) -> None:
        objective, self._data = data.objective, data
        self.values = objective.encode_targets(data.y) - objective.to_mean(prior[None])
        self.priority = np.empty(len(data), np.float32)
        self.dispersion = 1.0
        """The variance of the residuals per unit of hessian."""
        self._labels = data.y.astype(np.uint32) if objective.class_count else None
        self._subtract_steps(np.zeros(len(data), np.uint32), np.zeros_like(self.values[:1]))

    def apply_newton_step(
        self, leaves: Indices, node_count: int, learning_rate: float, reg_lambda: float
    ) -> Floats:
        """Update the residuals, and return the leaf values with the shape (nodes, outputs)."""
        is_regression = self._labels is None
        gradient, hessian = np.zeros((2, node_count, self.values.shape[1]), np.float32)
        _sum_by_leaf(self.values, self._data.weight, leaves, is_regression, gradient, hessian)
        steps = gradient / (hessian + np.float32(reg_lambda))
        if not is_regression:
            steps = np.minimum(np.maximum(steps, -MAX_DELTA_STEP), MAX_DELTA_STEP)
        steps *= np.float32(learning_rate)
        self._subtract_steps(leaves, steps)
        return np.asarray(steps)

    def _subtract_steps(self, leaves: Indices, steps: Floats) -> None:
        """Probabilities are updated with one exponential per leaf instead of one per row."""
        weight = self._data.weight
        if self._labels is None:
            add_leaf_values(self.values, leaves, -steps)
            size = np.abs(self.values[:, 0], out=self.priority)
            self.dispersion = float((size * weight) @ size) / len(size) + 1e-12
            size += self.dispersion**0.5 / 2
            size *= weight
        elif steps.shape[1] == 1:
            _gather_values(np.exp(steps[:, 0]), leaves, self.priority)
            _update_binary(self.values.reshape(-1), self._labels, weight, self.priority)
        else:
            factors = np.exp(steps)
            _update_multiclass(self.values, self._labels, weight, leaves, factors, self.priority)


@compiled
def add_leaf_values(scores: Floats, leaves: Indices, values: Floats) -> None:
    if scores.shape[1] == 1:
        for row in range(len(leaves)):
            scores[row, 0] += values[leaves[row], 0]
        return
    for row in range(len(leaves)):
        for output in range(scores.shape[1]):
            scores[row, output] += values[leaves[row], output]


@compiled
def _sum_by_leaf(
    residuals: Floats,
    weight: Floats,
    leaves: Indices,
    unit_hessian: bool,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """The hessian of log loss is p (1 - p), and a residual's absolute value is p or 1 - p."""
    one = np.float32(1)
    if residuals.shape[1] == 1:
        for row in range(len(leaves)):
            leaf, mass, size = leaves[row], weight[row], abs(residuals[row, 0])
            gradient[leaf, 0] += mass * residuals[row, 0]
            hessian[leaf, 0] += mass if unit_hessian else mass * size * (one - size)
        return
    for row in range(len(leaves)):
        leaf, mass = leaves[row], weight[row]
        for output in range(residuals.shape[1]):
            size = abs(residuals[row, output])
            gradient[leaf, output] += mass * residuals[row, output]
            hessian[leaf, output] += mass * size * (one - size)


@compiled
def _gather_values(values: Floats, leaves: Indices, gathered: Floats) -> None:
    for row in range(len(leaves)):
        gathered[row] = values[leaves[row]]


@compiled
def _update_binary(residuals: Floats, y: Indices, weight: Floats, priority: Floats) -> None:
    """On entry, `priority` holds the factor on each row's odds of class 1."""
    one, epsilon = np.float32(1), np.float32(1e-6)
    for row in range(len(y)):
        error = min(max(abs(residuals[row]), epsilon), one - epsilon)
        incorrect = error if y[row] else error * priority[row]
        correct = (one - error) * priority[row] if y[row] else one - error
        error = incorrect / (incorrect + correct)
        residuals[row] = error if y[row] else -error
        priority[row] = weight[row] * (error + np.float32(0.01))


@compiled
def _update_multiclass(
    residuals: Floats,
    y: Indices,
    weight: Floats,
    leaves: Indices,
    factors: Floats,
    priority: Floats,
) -> None:
    one = np.float32(1)
    for row in range(len(y)):
        leaf, label, total = leaves[row], y[row], np.float32(0)
        label_probability = max(one - residuals[row, label], np.float32(1e-6))
        for output in range(residuals.shape[1]):
            before = label_probability if output == label else -residuals[row, output]
            # The addend avoids subnormal numbers, which are slow.
            after = before * factors[leaf, output] + np.float32(1e-12)
            residuals[row, output] = after
            total += after
        scale = -one / total
        for output in range(residuals.shape[1]):
            residuals[row, output] *= scale
        residuals[row, label] += one
        priority[row] = weight[row] * (residuals[row, label] + np.float32(0.01))
