"""The extreme learning machine of Huang, Zhu and Siew (2006)."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import solve
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from leanset.arrays import Floats

BLOCK_ROWS = 4096
FLOATS = [np.float64, np.float32]


class ExtremeLearningMachine(ClassifierMixin, BaseEstimator):
    """One layer of `hidden` random sigmoid units, and output weights fitted by least squares.

    The weights tend to the pseudo-inverse solution as `ridge`, which keeps them finite when units
    are collinear, tends to zero. The hidden layer suits inputs of about unit variance. It is
    computed a block of rows at a time, so memory does not grow with the table.
    """

    def __init__(
        self, hidden: int = 100, *, ridge: float = 1e-4, random_state: int | None = None
    ) -> None:
        self.hidden = hidden
        self.ridge = ridge
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        x, labels = validate_data(self, X, y, dtype=FLOATS)
        weight = _check_sample_weight(sample_weight, x, ensure_non_negative=True)
        self.classes_ = unique_labels(labels)
        numbers = np.searchsorted(self.classes_, labels)

        random = check_random_state(self.random_state)
        # This spread gives a unit's input a standard deviation of 2, however wide the table.
        self.input_weights_ = random.normal(0, 2 / np.sqrt(x.shape[1]), (x.shape[1], self.hidden))
        self.biases_ = random.normal(0, 2, self.hidden)

        gram = self.ridge * np.eye(self.hidden)
        moments = np.zeros((self.hidden, len(self.classes_)))
        for block, units in self._hidden_blocks(x):
            root = np.sqrt(weight[block, None])
            units *= root
            gram += units.T @ units
            moments += units.T @ (root * (numbers[block, None] == np.arange(len(self.classes_))))
        self.output_weights_ = solve(gram, moments, assume_a="pos")
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The softmax of the outputs. They lie near 0 and 1, so this understates confidence."""
        probabilities: Floats = softmax(self._outputs(X), axis=1)
        return probabilities

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        winners = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=FLOATS, reset=False)
        return np.concatenate([units @ self.output_weights_ for _, units in self._hidden_blocks(x)])

    def _hidden_blocks(self, x: Floats) -> Iterator[tuple[slice, Floats]]:
        weights, biases = self.input_weights_.astype(x.dtype), self.biases_.astype(x.dtype)
        for block in gen_batches(len(x), BLOCK_ROWS):
            # The logistic function by way of tanh, which is vectorised and cannot overflow.
            units = 0.5 + 0.5 * np.tanh(0.5 * (x[block] @ weights + biases))
            # The normal equations square the condition number, which float32 cannot bear.
            yield block, units.astype(np.float64)
