"""Quadratic Gaussian discriminant analysis: one full-covariance Gaussian for each class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leanset.arrays import Floats
from leanset.errors import InputError

MAX_COVARIANCE_CELLS = 200_000_000


class RidgedCovariance(BaseEstimator):
    """The sample covariance plus `ridge` on the diagonal: invertible even for a single row."""

    def __init__(self, ridge: float = 1.0) -> None:
        self.ridge = ridge

    def fit(self, x: Floats) -> Self:
        centred = x - x.mean(axis=0)
        self.covariance_ = centred.T @ centred / len(x)
        self.covariance_[np.diag_indices(x.shape[1])] += self.ridge
        return self


class QuadraticGaussianClassifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's QDA, made to work with one-hot columns and with classes of a single row.

    Every class's variances are raised by `ridge` times the mean variance of the table's columns.
    """

    def __init__(self, *, ridge: float = 0.01) -> None:
        self.ridge = ridge

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, firsts, counts = np.unique(labels, return_index=True, return_counts=True)
        if len(counts) * x.shape[1] ** 2 > MAX_COVARIANCE_CELLS:
            raise InputError(
                f"qgda cannot hold {len(counts):,} covariance matrices of {x.shape[1]:,} columns: "
                "use fewer columns (--features) or another --model"
            )
        # QDA refuses a class of one row; a second copy changes neither its mean nor its spread.
        lone = firsts[counts == 1]
        self.discriminant_ = QuadraticDiscriminantAnalysis(
            solver="eigen",
            priors=counts / counts.sum(),
            covariance_estimator=RidgedCovariance(self.ridge * (x.var(axis=0).mean() or 1.0)),
            tol=0,
        ).fit(np.concatenate([x, x[lone]]), np.concatenate([labels, labels[lone]]))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        x = self._checked(X)
        return np.asarray(self.discriminant_.predict_proba(x))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        x = self._checked(X)
        return np.asarray(self.discriminant_.predict(x))

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
