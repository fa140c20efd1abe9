"""Turn a classifier's scores into probabilities that fit the real class shares.

    p = (1 - error_probability) * softmax(sharpness * score + bias) + error_probability * share

`sharpness` is an inverse temperature, and the per-class `bias` undoes the shift in class shares
(Alexandari, Kundaje and Shrikumar, 2020). `error_probability` covers what neither can: a tree's
probability of exactly zero, and classes that the classifier never saw.
"""

import numpy as np
import scipy
from msgspec import Struct, field
from numpy.typing import ArrayLike

from leanset.arrays import Floats, Ints

_SHARPNESS_SPREAD = 1.5
_USUAL_LEAD = 6.0
_TRUSTING_ROWS = 50
_LOW_ERROR = -4.0
_BIAS_SPREADS = np.array([0.1, 0.3, 1.0, 3.0])
_EVIDENCE_NEEDED = 2.0


class Calibration(Struct, frozen=True):
    seen: list[int]
    """The class number of each column of scores."""
    sharpness: float
    bias: list[float]
    error_probability: float = field(name="doubt")
    shares: list[float]
    """For every class, seen or not."""

    def apply(self, scores: Floats) -> Floats:
        probabilities = np.tile(self.error_probability * np.array(self.shares), (len(scores), 1))
        own = scipy.special.softmax(self.sharpness * scores + np.array(self.bias), axis=1)
        probabilities[:, self.seen] += (1 - self.error_probability) * own
        return probabilities


def calibrate(scores: Floats, seen: Ints, y: Ints, weights: Floats, classes: int) -> Calibration:
    """Fit to validation rows, whose `weights` add up to the number of independent ones.

    Biases are fitted only if the rows show that they are needed, and are shrunk as far as the rows
    suggest: with few rows to a class they would otherwise be noise that changes predictions.
    """
    shares = (np.bincount(y, weights, classes) + 1) / (weights.sum() + classes)
    column = np.full(classes, -1)
    column[seen] = np.arange(len(seen))
    likelihood = _Likelihood(scores, column[y], weights, shares[y])
    # The error probability is held low at first, or it would absorb what the biases describe.
    start = likelihood.maximise(np.array([likelihood.expected, _LOW_ERROR]), most_error=_LOW_ERROR)
    if spread := likelihood.bias_spread(start):
        found = likelihood.maximise(np.concatenate([start, np.zeros(len(seen))]), spread)
    else:
        found = np.concatenate([likelihood.maximise(start), np.zeros(len(seen))])
    sharpness, error = float(np.exp(found[0])), float(scipy.special.expit(found[1]))
    return Calibration(seen.tolist(), sharpness, found[2:].tolist(), error, shares.tolist())


class _Likelihood:
    """Of the parameters (log sharpness, logit error probability, biases if any)."""

    def __init__(self, scores: Floats, column: Ints, weights: Floats, share: Floats) -> None:
        self.scores, self.weights, self.share = scores, weights, share
        self.known, self.column = column >= 0, np.maximum(column, 0)
        self.own = (np.arange(len(column)), self.column)
        self.expected = _expected_log_sharpness(scores)

    def maximise(self, start: Floats, spread: float = 1.0, most_error: float = 5.0) -> Floats:
        bounds = [(-7, 7), (-20, most_error)] + [(None, None)] * (len(start) - 2)
        options = {"maxiter": 60, "ftol": 1e-7}
        found = scipy.optimize.minimize(
            self._loss, start, (spread,), "L-BFGS-B", True, bounds=bounds, options=options
        )
        return np.asarray(found.x)

    def bias_spread(self, parameters: Floats) -> float:
        """The biases' prior deviation, by Laplace's approximation of the evidence; 0 for none."""
        soft, _, credit = self._explain(parameters)
        surplus, information = self._surplus(soft, credit), credit @ (soft * (1 - soft))
        variance = _BIAS_SPREADS[:, None] ** 2
        growth = 1 + variance * information
        evidence = (surplus**2 * variance / growth - np.log(growth)).sum(1) / 2
        return float(_BIAS_SPREADS[evidence.argmax()]) if evidence.max() > _EVIDENCE_NEEDED else 0.0

    def _explain(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """The softmax, each label's probability, and the weight that the softmax accounts for."""
        bias = parameters[2:] if len(parameters) > 2 else 0.0
        soft = scipy.special.softmax(np.exp(parameters[0]) * self.scores + bias, axis=1)
        error = scipy.special.expit(parameters[1])
        explained = (1 - error) * soft[self.own] * self.known
        probability = explained + error * self.share
        return soft, probability, self.weights * explained / probability

    def _surplus(self, soft: Floats, credit: Floats) -> Floats:
        """By class, the rows observed less the rows expected."""
        return np.asarray(np.bincount(self.column, credit, soft.shape[1]) - credit @ soft)

    def _loss(self, parameters: Floats, spread: float) -> tuple[float, Floats]:
        soft, probability, credit = self._explain(parameters)
        log_sharpness, error, bias = (
            parameters[0],
            scipy.special.expit(parameters[1]),
            parameters[2:],
        )
        margin = self.scores[self.own] - np.einsum("ij,ij->i", soft, self.scores)
        surprise = (log_sharpness - self.expected) / _SHARPNESS_SPREAD
        loss = (surprise**2 + bias @ bias / spread**2) / 2 - self.weights @ np.log(probability)
        # The prior on the error probability is one row that needs it, among many that do not.
        loss -= np.log(error) + _TRUSTING_ROWS * np.log1p(-error)
        rows = self.weights.sum()
        gradient: list[ArrayLike] = [
            [surprise / _SHARPNESS_SPREAD - np.exp(log_sharpness) * (credit @ margin)],
            [error * (rows + 1 + _TRUSTING_ROWS) - (rows - credit.sum()) - 1],
            bias / spread**2 - self._surplus(soft, credit)[: len(bias)],
        ]
        return float(loss), np.concatenate(gradient)


def _expected_log_sharpness(scores: Floats) -> float:
    """Zero, unless the winner usually leads so far that the softmax has no slope to follow."""
    if not len(scores) or scores.shape[1] < 2:
        return 0.0
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return -float(np.log(max(1.0, float(np.median(first - second)) / _USUAL_LEAD)))
