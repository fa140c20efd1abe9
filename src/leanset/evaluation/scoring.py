"""Scoring models on held-out rows: what is alike for classes and for a number."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from leanset.arrays import Floats
from leanset.errors import InputError
from leanset.evaluation.bootstrap import Bootstrap, Strata
from leanset.evaluation.intervals import CONFIDENCE, gain
from leanset.evaluation.metrics import Metric
from leanset.evaluation.results import Gain, Trio


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, Floats]
    """Each metric in each bootstrap draw. Draw 0 is the held-out rows as they are."""

    def of(self, metric: Metric) -> float:
        return float(self.metrics[metric.name][0])


Found = TypeVar("Found", bound=Scores)


class Scorer(ABC, Generic[Found]):
    def __init__(self, bootstrap: Bootstrap) -> None:
        self.bootstrap = bootstrap

    @abstractmethod
    def by_stratum(self, scores: Found, strata: Strata) -> dict[str, Floats]:
        """The metrics that any few rows allow, by draw and stratum."""

    @abstractmethod
    def details(self, subset: Found, random: list[Found], full: Found) -> dict[str, Any]:
        """The fields of a `Comparison` that only this task has."""

    def require(self, metric: Metric) -> None:
        """Refuse held-out rows on which the metric is undefined."""
        if metric.needs and not self._labels_vary():
            raise InputError(
                f"{metric.name} needs {metric.needs} among the held-out rows, and they have one: "
                "choose another --metric, or add rows"
            )

    def gain(
        self, metric: Metric, ours: Floats, others: Sequence[Floats], confidence: float = CONFIDENCE
    ) -> Gain:
        """The lead in a metric, from each model's value of it in each draw."""
        step = self._step(metric, float(np.mean([other[0] for other in others])))
        signed = [metric.sign * other for other in others]
        reach = 1.0 if metric.is_fraction else np.inf
        return gain(metric.sign * ours, signed, self.bootstrap.effective, step, confidence, reach)

    def _labels_vary(self) -> bool:
        return bool(np.ptp(self.bootstrap.y))

    def _step(self, metric: Metric, baseline: float) -> float:
        """How far one key can move the metric."""
        return (metric.error(baseline) if metric.is_relative else 1) / self.bootstrap.keys


def trios(subset: Floats, random: Sequence[Floats], full: Floats) -> list[Trio]:
    """From each model's score by stratum."""
    return [Trio(*row) for row in np.column_stack([subset, np.mean(random, 0), full]).tolist()]
