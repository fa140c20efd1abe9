"""Paired intervals for the subset's lead over a baseline.

The variance has two parts. The bootstrap gives that of the held-out rows, on which both sides are
scored. The spread between seeds gives that of drawing a sample: of the baselines' mean, and of one
more draw, since a subset must stand out from what a single random sample may score by luck.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from leanset.arrays import Floats
from leanset.evaluation.bootstrap import Strata
from leanset.evaluation.results import Gain

CONFIDENCE = 0.95
_TINY = 1e-300


class _Spread(NamedTuple):
    """One part of the variance, by column."""

    variance: Floats
    freedom: Floats | float


def gain(
    ours: Floats,
    others: Sequence[Floats],
    keys: float,
    step: float,
    confidence: float = CONFIDENCE,
    reach: float = math.inf,
) -> Gain:
    """From each model's score in each draw, where greater is better.

    `step` is how far one of the `keys` can move a score, and `reach` how far two can differ.
    """
    [lead], spreads = _compare(ours[:, None], [other[:, None] for other in others], keys, step)
    # Banerjee's (1961) interval holds its level even with three seeds, which Welch's does not.
    quantile = (1 + confidence) / 2
    margin = math.sqrt(
        sum(scipy.special.stdtrit(s.freedom, quantile) ** 2 * s.variance[0] for s in spreads)
    )
    return Gain(float(lead), max(float(lead - margin), -reach), min(float(lead + margin), reach))


def joint_gains(
    strata: Strata,
    ours: Floats,
    others: list[Floats],
    scale: Floats | float = 1.0,
    reach: float = math.inf,
) -> list[Gain]:
    """By stratum, with intervals wide enough to hold all together (Bonferroni).

    `scale` is how much one row's score may differ between two models.
    """
    leads, spreads = _compare(ours, others, strata.effective, scale / strata.keys)
    # Welch's interval: this far into the tails, Banerjee's would be too wide to catch anything.
    variance = spreads[0].variance + spreads[1].variance
    shares = [(spread.variance + _TINY) / (variance + _TINY) for spread in spreads]
    freedom = 1 / sum(share**2 / s.freedom for share, s in zip(shares, spreads, strict=True))
    quantile = 1 - (1 - CONFIDENCE) / (2 * len(leads))
    margins = scipy.special.stdtrit(freedom, quantile) * np.sqrt(variance)
    bounds = np.column_stack([leads, leads - margins, leads + margins]).clip(-reach, reach)
    return [Gain(*row) for row in bounds.tolist()]


def _compare(
    ours: Floats, others: list[Floats], keys: Floats | float, step: Floats | float
) -> tuple[Floats, list[_Spread]]:
    """Scores come by draw and column. `step` is how far one key can move a column's score."""
    seeds, keys = len(others), np.maximum(keys, 2.0)
    leads = sum((ours - other for other in others), np.zeros_like(ours)) / seeds
    # The factor unbiases the Bayesian bootstrap. One more key on which the two sides disagree
    # (after Agresti and Min, 2005) keeps a few rows that all agree from passing for certainty.
    by_rows = leads[1:].var(0) * (keys + 1) / (keys - 1) + np.square(step)
    by_seeds = np.var([other[0] for other in others], axis=0, ddof=int(seeds > 1)) * (1 + 1 / seeds)
    return leads[0], [_Spread(by_rows, keys - 1), _Spread(by_seeds, max(seeds - 1, 1))]
