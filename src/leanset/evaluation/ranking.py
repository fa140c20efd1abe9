"""ROC AUC and average precision of one class, and how each row's weight moves them.

With those derivatives a bootstrap draw needs no new sort: it is the infinitesimal jackknife, which
for ROC AUC is DeLong's variance.
"""

from typing import NamedTuple

import numpy as np

from leanset.arrays import Floats, Mask


class Linearised(NamedTuple):
    value: float
    slopes: Floats
    """The derivative by each row's weight."""


def rank_class(scores: Floats, positive: Mask, weights: Floats) -> tuple[Linearised, Linearised]:
    """ROC AUC and average precision. There must be both positive and negative rows."""
    # Only the positives' scores matter as thresholds: a row is at one (odd), or between two (even).
    thresholds = np.unique(scores[positive])
    below = np.searchsorted(thresholds, scores)
    level = 2 * below + (np.append(thresholds, np.inf)[below] == scores)
    cell = 2 * level + positive
    sums = np.asarray(np.bincount(cell, weights, 4 * len(thresholds) + 2), float)
    wrong, right = sums.reshape(-1, 2).T
    auc, precision = _roc_auc(right, wrong), _average_precision(right, wrong)
    return (
        Linearised(auc.value, auc.slopes.ravel()[cell]),
        Linearised(precision.value, precision.slopes.ravel()[cell]),
    )


def _roc_auc(right: Floats, wrong: Floats) -> Linearised:
    beaten = (np.cumsum(wrong) - wrong / 2) / wrong.sum()
    beating = (_from_top(right) - right / 2) / right.sum()
    value = float(right @ beaten / right.sum())
    slopes = [(beating - value) / wrong.sum(), (beaten - value) / right.sum()]
    return Linearised(value, np.column_stack(slopes))


def _average_precision(right: Floats, wrong: Floats) -> Linearised:
    called = _from_top(right + wrong)
    called[called == 0] = 1
    precision = _from_top(right) / called
    value = float(right @ precision / right.sum())
    diluted = -np.cumsum(right * precision / called)
    raised = precision - value + np.cumsum(right * (1 - precision) / called)
    return Linearised(value, np.column_stack([diluted, raised]) / right.sum())


def _from_top(values: Floats) -> Floats:
    return np.cumsum(values[::-1])[::-1]
