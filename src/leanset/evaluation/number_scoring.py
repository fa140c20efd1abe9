"""Every metric of a regressor, on the held-out rows as they are and in each bootstrap draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from leanset.arrays import Floats
from leanset.evaluation.bootstrap import Bootstrap, Strata
from leanset.evaluation.intervals import gain
from leanset.evaluation.results import MeanResult
from leanset.evaluation.scoring import Scorer, Scores, trios


@dataclass(frozen=True)
class NumberScores(Scores):
    residuals: Floats
    """Each row's prediction less its label."""


class NumberScorer(Scorer[NumberScores]):
    def score(self, predictions: Floats) -> NumberScores:
        bootstrap = self.bootstrap
        residuals = predictions - bootstrap.y
        metrics = _errors(bootstrap, residuals)
        if self._labels_vary():
            centred = bootstrap.y - bootstrap.mean(bootstrap.y)[0]
            variance = bootstrap.mean(centred**2) - bootstrap.mean(centred) ** 2
            metrics["r2"] = 1 - metrics["rmse"] ** 2 / variance
        return NumberScores(metrics, residuals)

    def by_stratum(self, scores: NumberScores, strata: Strata) -> dict[str, Floats]:
        return _errors(strata, scores.residuals)

    def details(
        self, subset: NumberScores, random: list[NumberScores], full: NumberScores
    ) -> dict[str, Any]:
        bootstrap = self.bootstrap
        ours, *others, whole = (bootstrap.mean(each.residuals) for each in (subset, *random, full))
        actual, magnitude = (float(bootstrap.mean(y)[0]) for y in (bootstrap.y, abs(bootstrap.y)))
        [means] = trios(
            actual + ours[:1], [actual + bias[:1] for bias in others], actual + whole[:1]
        )
        step = float(subset.metrics["mae"][0]) / bootstrap.keys
        lead = gain(-abs(ours), [-abs(bias) for bias in others], bootstrap.effective, step)
        return {"mean": MeanResult(actual, means, lead, magnitude), "ranked_rows": len(bootstrap.y)}


def _errors(rows: Bootstrap | Strata, residuals: Floats) -> dict[str, Floats]:
    return {"rmse": np.sqrt(rows.mean(residuals**2)), "mae": rows.mean(abs(residuals))}
