"""A trained model of either task, and its predictions for a bounded number of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from leanset.arrays import Floats, Ints
from leanset.evaluation.calibration import Calibration
from leanset.evaluation.inputs import Features, Inputs
from leanset.evaluation.training import library_of
from leanset.models.imported import Estimator

TINY = 1e-15
CELLS_AT_ONCE = 2**22
_PAIR_CELLS_AT_ONCE = 2**25


class ClassBlock(NamedTuple):
    rows: slice
    probabilities: Floats
    """A column for each class that training knows."""
    predicted: Ints


@dataclass(frozen=True)
class Classifier:
    estimator: Estimator
    """Or a LightGBM booster."""
    inputs: Inputs
    labels: pa.ChunkedArray
    """Each class's value, in the label column's own type."""
    seen: Ints
    """The class number of each of the estimator's classes."""
    calibration: Calibration | None = None

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba") or _is_booster(self.estimator)

    def blocks(self, x: Features, own_rule: bool = False) -> Iterator[ClassBlock]:
        """With `own_rule`, the estimator names each row's class, maybe by its own threshold."""
        step = max(1, CELLS_AT_ONCE // len(self.labels))
        for start in range(0, len(x), step):
            rows = slice(start, start + step)
            scores = self.scores(x[rows])
            probabilities: Floats
            if self.calibration is None:
                probabilities = np.zeros((len(scores), len(self.labels)))
                probabilities[:, self.seen] = np.exp(scores)
            else:
                probabilities = self.calibration.apply(scores)
            predicted = probabilities.argmax(1)
            if own_rule and not _is_booster(self.estimator):
                predicted = self.seen[self._votes(x[rows]).argmax(1)]
            yield ClassBlock(rows, probabilities, predicted)

    def predict(self, x: Features) -> NDArray[Any]:
        numbers = [block.predicted for block in self.blocks(x)]
        return np.asarray(self.labels.to_numpy()[np.concatenate([np.empty(0, int), *numbers])])

    def try_predicting(self, x: Features) -> None:
        self.scores(x)

    def scores(self, x: Features) -> Floats:
        """A column for each class that was seen, on about the scale of log-probabilities."""
        model = self.estimator
        # A Gaussian model of a constant column divides by zero; it then has no opinion.
        with np.errstate(all="ignore"):
            if hasattr(model, "predict_proba"):
                # A pipeline may change its input in place.
                probabilities = model.predict_proba(x.copy())
            elif _is_booster(model):
                probabilities = model.predict(x, num_threads=1)
                if probabilities.ndim == 1:
                    probabilities = np.column_stack([1 - probabilities, probabilities])
            elif hasattr(model, "decision_function"):
                return self._margins(x)
            else:
                probabilities = self._votes(x)
        probabilities = np.fmax(np.asarray(probabilities, np.float64), TINY)
        return np.asarray(np.log(probabilities / probabilities.sum(1, keepdims=True)))

    def _votes(self, x: Features) -> NDArray[np.bool_]:
        named = np.reshape(self.estimator.predict(x.copy()), (len(x), 1))
        return np.asarray(named == np.asarray(self.estimator.classes_))

    def _margins(self, x: Features) -> Floats:
        # On its way, a kernel SVM holds a value for each row and pair of classes.
        step, decide = max(1, _PAIR_CELLS_AT_ONCE // len(self.seen) ** 2), self.estimator
        parts = [decide.decision_function(x[n : n + step].copy()) for n in range(0, len(x), step)]
        margins = np.nan_to_num(np.concatenate(parts, dtype=np.float64))
        return np.outer(margins, [-0.5, 0.5]) if margins.ndim == 1 else margins


@dataclass(frozen=True)
class Regressor:
    estimator: Estimator
    inputs: Inputs

    def predict(self, x: Features) -> Floats:
        if not len(x):
            return np.empty(0)
        threads = {"num_threads": 1} if _is_booster(self.estimator) else {}
        found = np.asarray(self.estimator.predict(x.copy(), **threads), np.float64).reshape(len(x))
        if not np.isfinite(found).all():
            raise ValueError("some of its predictions are not finite numbers")
        return found

    def try_predicting(self, x: Features) -> None:
        self.predict(x)


Trained = Classifier | Regressor


def lightest(estimator: Estimator) -> Estimator:
    """LightGBM's booster predicts alike, and is stored as text. Any other estimator stays."""
    plain = library_of(estimator) == "lightgbm" and not callable(estimator.objective)
    return estimator.booster_ if plain else estimator


def _is_booster(estimator: Estimator) -> bool:
    return library_of(estimator) == "lightgbm" and hasattr(estimator, "model_to_string")
