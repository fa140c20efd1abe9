"""The gain of a candidate row: how far adding it would move the student towards the teacher."""

import numpy as np
from numpy.random import Generator

from leanset.arrays import Floats, Targets
from leanset.learners.objectives import LogLoss, Objective

MIN_VARIANCE = 0.004
MIN_GAIN_FRACTION = 0.1
"""Of the mean gain. A row without gain may still be needed for the constraints."""


def compute_gains(y: Targets, teacher: Floats, student: Floats, objective: Objective) -> Floats:
    """Return the student's distance from the teacher, times the part that the label would cover.

    A label beyond the teacher gains no more and no less than one at the teacher. Discounting it
    would narrow the label's distribution, and rewarding it would select outliers. For classes,
    the distance approximates the excess log loss.
    """
    if not isinstance(objective, LogLoss):
        distance, residual = teacher[:, 0] - student[:, 0], y - student[:, 0]
        return np.asarray(np.clip(distance * residual, 0, distance**2))
    target, current = (objective.get_label_probability(y, mean) for mean in (teacher, student))
    variance = objective.compute_hessian((target + current) / 2) + MIN_VARIANCE
    return np.asarray(np.maximum(target - current, 0) ** 2 / variance)


def draw_priorities(gains: Floats, power: float, rng: Generator) -> Floats:
    """Return log-odds plus Gumbel noise, so that the highest k are a weighted sample of k rows."""
    log_odds = power * np.log(gains + MIN_GAIN_FRACTION * gains.mean() + 1e-30)
    noise = np.log(rng.standard_exponential(len(gains), np.float32) + 1e-30)
    return np.asarray(log_odds - noise, np.float32)
