"""Every metric of a classifier, on the held-out rows as they are and in each bootstrap draw."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from leanset.allocation import uniform_sample
from leanset.arrays import Floats
from leanset.evaluation.bootstrap import Bootstrap, Strata
from leanset.evaluation.intervals import joint_gains
from leanset.evaluation.metrics import Metric
from leanset.evaluation.ranking import rank_class
from leanset.evaluation.results import ClassResult, Trio
from leanset.evaluation.scoring import Scorer, Scores, trios
from leanset.evaluation.trained import ClassBlock

_RANKING = ("roc-auc", "average-precision")
_RANKED_CELLS = 2**24
_LEAST_PROBABILITY = float(np.finfo(float).eps)


@dataclass(frozen=True)
class ClassScores(Scores):
    """Averages are over the classes that have held-out rows."""

    by_row: dict[str, Floats]
    """The metrics that are the mean of a value per row."""
    recall: Floats
    """By draw and class."""
    specificity: Floats
    rate: Floats
    """Each class's mean probability."""


class ClassScorer(Scorer[ClassScores]):
    """`names` has every class: first those that training knows, then any that it lacks."""

    def __init__(self, bootstrap: Bootstrap, names: list[str], seed: int) -> None:
        super().__init__(bootstrap)
        self._names, self.classes = names, Strata(bootstrap, bootstrap.y, len(names))
        most, rng = _RANKED_CELLS // len(self.classes.present), np.random.default_rng([seed, 5])
        self._ranked = uniform_sample(len(bootstrap.y), most, rng)
        """The rows whose probabilities of every class are kept, for the ranking metrics."""

    def score(self, blocks: Iterable[ClassBlock]) -> ClassScores:
        bootstrap, classes = self.bootstrap, self.classes
        y, weights, actual = bootstrap.y, bootstrap.weights, classes.size
        called, own, rate = np.empty_like(y), np.empty(len(y)), np.zeros(len(self._names))
        ranked = np.empty((len(classes.present), len(self._ranked)))
        for rows, known, predicted in blocks:
            probabilities = np.pad(known, [(0, 0), (0, len(self._names) - known.shape[1])])
            called[rows], own[rows] = predicted, probabilities[np.arange(len(known)), y[rows]]
            rate += weights[rows] @ probabilities / len(y)
            first, last = np.searchsorted(self._ranked, [rows.start, rows.stop])
            cells = np.ix_(self._ranked[first:last] - rows.start, classes.present)
            ranked[:, first:last] = probabilities[cells].T

        right, losses = 1.0 * (called == y), -np.log(np.maximum(own, _LEAST_PROBABILITY))
        hits, calls = classes.total(weights * right), classes.total(weights, called)
        metrics = {
            "accuracy": bootstrap.mean(right),
            "balanced-accuracy": (hits / actual).mean(1),
            "macro-f1": (2 * hits / (actual + calls)).mean(1),
            **self._ranking(ranked),
            "log-loss": bootstrap.mean(losses),
        }
        others = np.maximum(actual[0].sum() - actual[0], _LEAST_PROBABILITY)
        specificity = 1 - (calls[0] - hits[0]) / others
        by_row = {"accuracy": right, "log-loss": losses}
        return ClassScores(metrics, by_row, hits / actual, specificity, rate[classes.present])

    def by_stratum(self, scores: ClassScores, strata: Strata) -> dict[str, Floats]:
        return {name: strata.mean(values) for name, values in scores.by_row.items()}

    def details(
        self, subset: ClassScores, random: list[ClassScores], full: ClassScores
    ) -> dict[str, Any]:
        classes, positive = self.classes, self._positive()
        recall = trios(subset.recall[0], [each.recall[0] for each in random], full.recall[0])
        gains = joint_gains(classes, subset.recall, [each.recall for each in random], reach=1)
        predicted = trios(subset.rate, [each.rate for each in random], full.rate)
        specificity: list[Trio | None] = [None]
        if len(classes.present) > 1:
            others = [each.specificity for each in random]
            specificity = [*trios(subset.specificity, others, full.specificity)]
        names = [self._names[number] for number in classes.present]
        rates = (classes.size[0] / classes.size[0].sum()).tolist()
        columns = (names, classes.rows.tolist(), recall, specificity, gains, rates, predicted)
        return {
            "classes": [ClassResult(*row) for row in zip(*columns, strict=True)],
            "ranked_rows": len(self._ranked),
            "positive": None if positive is None else self._names[positive],
        }

    def _labels_vary(self) -> bool:
        return bool(np.ptp(self.bootstrap.y[self._ranked]))

    def _step(self, metric: Metric, baseline: float) -> float:
        if metric.averages_classes:
            return float(np.linalg.norm(1 / self.classes.keys)) / len(self.classes.present)
        return super()._step(metric, baseline)

    def _positive(self) -> int | None:
        """Of two classes, the rarer is the one to find."""
        present, sizes = self.classes.present[::-1], self.classes.size[0, ::-1]
        return int(present[sizes.argmin()]) if len(present) == 2 else None

    def _ranking(self, probabilities: Floats) -> dict[str, Floats]:
        """Each class against the rest, averaged. Nothing if there is no rest."""
        if not self._labels_vary():
            return {}
        bootstrap, positive = self.bootstrap, self._positive()
        y, weights = bootstrap.y[self._ranked], bootstrap.weights[self._ranked]
        labels = np.unique(y) if positive is None else np.array([positive])
        values, slopes = np.zeros(2), np.zeros((2, len(y)))
        for label, line in zip(labels, np.searchsorted(self.classes.present, labels), strict=True):
            for place, found in enumerate(rank_class(probabilities[line], y == label, weights)):
                values[place] += found.value
                slopes[place] += found.slopes
        moves = np.zeros((2, len(bootstrap.y)))
        moves[:, self._ranked] = slopes * weights
        shifts = np.array([bootstrap.total(move) for move in moves])
        draws = (values[:, None] + shifts - shifts[:, :1]) / len(labels)
        return dict(zip(_RANKING, draws, strict=True))
