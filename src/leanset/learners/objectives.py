"""The losses that the learners minimize: squared error and log loss.

Targets and predictions have the shape (rows, outputs). A raw score is a value or a logit, and its
mean is that value or a probability.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from leanset.arrays import Floats, Ints, Targets

MIN_PROBABILITY = 1e-7


@dataclass(frozen=True)
class SquaredError:
    """Regression on a standardized label."""

    class_count: ClassVar[int] = 0
    output_count: ClassVar[int] = 1

    def encode_targets(self, y: Targets) -> Floats:
        return y.astype(np.float32)[:, None]

    def compute_prior(self, y: Targets, weight: Floats) -> Floats:
        """Return the raw scores of the best constant prediction."""
        return np.array([np.average(y, weights=weight)], np.float32)

    def to_mean(self, raw: Floats) -> Floats:
        return raw

    def to_raw(self, mean: Floats, smoothing: float) -> Floats:
        return mean

    def compute_hessian(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def compute_losses(self, y: Targets, mean: Floats) -> Floats:
        """Return half the squared errors, whose gradient is `mean - targets` as for log loss."""
        return np.asarray((y - mean[:, 0]) ** 2 / 2)


@dataclass(frozen=True)
class LogLoss:
    """Classification. Two classes have one output, class 1; more classes have one output each."""

    class_count: int

    @property
    def output_count(self) -> int:
        return 1 if self.class_count == 2 else self.class_count

    def encode_targets(self, y: Targets) -> Floats:
        labels = np.arange(self.class_count - self.output_count, self.class_count)
        return np.asarray(y[:, None] == labels, np.float32)

    def compute_prior(self, y: Targets, weight: Floats) -> Floats:
        """Return smoothed logits, so that an absent class keeps a positive probability."""
        logs = np.log(np.bincount(y, weight, self.class_count) + 0.5, dtype=np.float32)
        return np.asarray(np.diff(logs) if self.output_count == 1 else logs - logs.mean())

    def to_mean(self, raw: Floats) -> Floats:
        odds = np.exp(raw.clip(-30, 30))
        if self.output_count == 1:
            return np.asarray(odds / (1 + odds))
        # A matrix product sums a short last axis several times faster than `sum`.
        return np.asarray(odds / (odds @ np.ones((self.output_count, 1), odds.dtype)))

    def to_raw(self, mean: Floats, smoothing: float) -> Floats:
        logs = np.log(mean + smoothing)
        if self.output_count == 1:
            return np.asarray(logs - np.log(1 - mean + smoothing))
        return np.asarray(logs - logs.mean(axis=1, keepdims=True))

    def compute_hessian(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def compute_losses(self, y: Targets, mean: Floats) -> Floats:
        return np.asarray(-np.log(np.maximum(self.get_label_probability(y, mean), MIN_PROBABILITY)))

    def get_label_probability(self, y: Targets, mean: Floats) -> Floats:
        if self.output_count == 1:
            return np.asarray(np.abs(mean[:, 0] - (y == 0)))
        return np.asarray(mean[np.arange(len(y)), y])

    def predict_class(self, mean: Floats) -> Ints:
        labels = mean[:, 0] > 0.5 if self.output_count == 1 else mean.argmax(axis=1)
        return np.asarray(labels, np.int64)


Objective = SquaredError | LogLoss
