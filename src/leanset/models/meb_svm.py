"""Cervantes, Li, Yu and Li (2008): an SVM trained only on the rows near the class boundaries."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leanset.arrays import Floats, Ints, Mask
from leanset.models.balls import cover

PENALTY = 10.0
FEWEST_CENTRES = 3


def gaussian_svm(penalty: float = PENALTY) -> SVC:
    return SVC(C=penalty, kernel="rbf", gamma="scale")


def boundary_rows(
    x: Floats, y: Ints, ball_rows: int, epsilon: float, penalty: float = PENALTY
) -> tuple[Mask, Ints]:
    """Marks the rows of mixed balls and of support-vector balls; also gives each row's ball."""
    balls = cover(x, ball_rows, epsilon)
    counts = coo_array((np.ones(len(y)), (balls.of_row, y))).tocsr()
    mixed = np.diff(counts.indptr) > 1
    if mixed.all():
        return mixed[balls.of_row], balls.of_row
    support = _support_centres(balls.centres, counts.argmax(axis=1), penalty)
    return (mixed | support)[balls.of_row], balls.of_row


def _support_centres(centres: Floats, labels: Ints, penalty: float) -> Mask:
    if (labels == labels[0]).all():
        return np.zeros(len(labels), bool)
    # An SVM pays for each pair of classes. The centres of the smallest classes are all kept,
    # so the SVM needs them only as one joint rival of the others.
    support: Mask = np.bincount(labels)[labels] < FEWEST_CENTRES
    if not support.all():
        support[gaussian_svm(penalty).fit(centres, np.where(support, -1, labels)).support_] = True
    return support


class EnclosingBallSVM(ClassifierMixin, BaseEstimator):
    """A Gaussian-kernel SVM in two stages.

    The first covers the rows with (1 + `epsilon`) enclosing balls of at most `ball_rows` rows and
    trains on their centres, each labelled with its commonest class. The second trains on the rows
    of support-vector balls and mixed balls, whose positions are `rows_`.
    """

    def __init__(self, *, ball_rows: int = 12, epsilon: float = 0.05, C: float = PENALTY) -> None:
        self.ball_rows = ball_rows
        self.epsilon = epsilon
        self.C = C

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.ball_rows < 1 or self.epsilon <= 0:
            raise ValueError("ball_rows must be at least 1 and epsilon above 0")
        x, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        near, _ = boundary_rows(x, numbers, self.ball_rows, self.epsilon, self.C)
        # With one class there is no boundary: the SVM then gives its own refusal.
        self.rows_ = np.flatnonzero(near if near.any() else ~near)
        self.svm_ = gaussian_svm(self.C).fit(x[self.rows_], labels[self.rows_])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.svm_.decision_function(validate_data(self, X, reset=False)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return np.asarray(self.svm_.predict(validate_data(self, X, reset=False)))
