"""A small multi-layer perceptron that stops training when its loss on held-back rows does.

scikit-learn's own early stopping watches accuracy, which a rare class hardly moves.
"""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from leanset.arrays import Floats, Mask, Targets

_HELD_BACK = 0.1
_BATCH_ROWS = 200
_PATIENCE = 10
_MOST_EPOCHS, _MOST_ROW_VISITS = 300, 10_000_000


class _Network(BaseEstimator):
    def __init__(self, hidden: tuple[int, ...] = (64, 64), *, random_state: int | None = None):
        self.hidden = hidden
        self.random_state = random_state

    def _train(
        self,
        kind: Callable[..., Any],
        x: Floats,
        y: Targets,
        weights: ArrayLike | None,
        losses: Callable[[Any, Mask], Floats],
        **arguments: Any,
    ) -> None:
        """`losses` gives a network's loss on each of some rows."""
        weight = np.ones(len(y)) if weights is None else np.asarray(weights)
        random = check_random_state(self.random_state)
        held = random.permutation(len(y)) < _HELD_BACK * len(y)
        taught = ~held if len(y) > 1 else held
        batch, rows = min(_BATCH_ROWS, int(taught.sum())), (x[taught], y[taught], weight[taught])
        network = kind(
            hidden_layer_sizes=self.hidden,
            alpha=0.01,
            batch_size=batch,
            learning_rate_init=0.003,
            random_state=random,
        )
        history: list[float] = []
        for epoch in range(min(_MOST_EPOCHS, -(-_MOST_ROW_VISITS // len(y)))):
            network.partial_fit(*rows, **arguments)
            history.append(float(weight[held] @ losses(network, held)))
            if (best := int(np.argmin(history))) == epoch:
                self.network_ = deepcopy(network)
            elif epoch - best >= _PATIENCE:
                break

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, reset=False))


class NetworkClassifier(ClassifierMixin, _Network):
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        x, labels = validate_data(self, X, y)
        self.classes_, numbers = np.unique(labels, return_inverse=True)

        def losses(network: Any, rows: Mask) -> Floats:
            own = np.take_along_axis(network.predict_proba(x[rows]), numbers[rows, None], 1)
            return np.asarray(-np.log(np.maximum(own[:, 0], 1e-7)))

        self._train(MLPClassifier, x, numbers, sample_weight, losses, classes=np.unique(numbers))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.asarray(self.network_.predict_proba(self._checked(X)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(1)])


class NetworkRegressor(RegressorMixin, _Network):
    """It learns the standardised target, so the label's unit does not matter."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        x, targets = validate_data(self, X, y, y_numeric=True)
        self.mean_, self.scale_ = float(targets.mean()), float(targets.std()) or 1.0
        scaled = (targets - self.mean_) / self.scale_

        def losses(network: Any, rows: Mask) -> Floats:
            return np.asarray(np.square(network.predict(x[rows]) - scaled[rows]))

        self._train(MLPRegressor, x, scaled, sample_weight, losses)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        scaled = np.asarray(self.network_.predict(self._checked(X)), np.float64)
        return self.mean_ + self.scale_ * scaled
