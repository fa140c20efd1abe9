"""Shrinkage linear discriminant analysis: the few directions that best separate the classes."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.validation import check_is_fitted, validate_data

from leanset.arrays import Floats, Ints
from leanset.errors import InputError
from leanset.features.labelled import Supervised, class_means
from leanset.models.qgda import RidgedCovariance

SHRINKAGE_RANGE = (1e-6, 1 - 1e-6)


class ShrinkageLDA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Supervised):
    """Projects onto at most `components` discriminants, and never more than the classes less one.

    The covariance within classes is shrunk towards a multiple of the identity by `shrinkage`, by
    default the Ledoit-Wolf estimate. It is estimated once from all classes, so a class of one row
    does no harm. Each output is centred and has unit variance on the training rows.
    """

    def __init__(self, *, components: int | None = None, shrinkage: float | None = None) -> None:
        self.components = components
        self.shrinkage = shrinkage

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows, numbers = self._labelled(X, y)
        x = rows.astype(np.float64)
        means = class_means(x, numbers)
        if np.allclose(means, means[0], rtol=1e-9, atol=1e-12):
            raise InputError(
                "slda finds no column whose mean differs between classes: leave out --features slda"
            )
        self.mean_ = x.mean(axis=0)
        x -= self.mean_
        ridge = self._ridge(rows - means[numbers], spread=x.var(axis=0).mean())
        directions = _discriminants(x, numbers, ridge)[:, : len(means) - 1][:, : self.components]
        spread = (x @ directions).std(axis=0)
        varies = spread > 1e-6 * spread.max()
        self.matrix_ = directions[:, varies] / spread[varies]
        self._n_features_out = self.matrix_.shape[1]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray((validate_data(self, X, reset=False) - self.mean_) @ self.matrix_)

    def _ridge(self, residuals: Floats, spread: float) -> float:
        """Shrinking S to (1 - s) S + s v I gives the same directions as adding s v / (1 - s)."""
        wanted = self.shrinkage
        if wanted is None:
            wanted = ledoit_wolf_shrinkage(residuals, assume_centered=True)
        self.shrinkage_ = float(np.clip(wanted, *SHRINKAGE_RANGE))
        variance = max(float(residuals.var(axis=0).mean()), 1e-3 * spread)
        return variance * self.shrinkage_ / (1 - self.shrinkage_)


def _discriminants(x: Floats, y: Ints, ridge: float) -> Floats:
    if len(x) == y.max() + 1:
        # LDA wants more rows than classes; doubling every row changes no mean or covariance.
        x, y = np.tile(x, (2, 1)), np.tile(y, 2)
    analysis = LinearDiscriminantAnalysis("eigen", covariance_estimator=RidgedCovariance(ridge))
    return np.asarray(analysis.fit(x, y).scalings_)
