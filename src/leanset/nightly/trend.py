"""The chart of a table's scores from run to run."""

from typing import NamedTuple

from leanset.evaluation.metrics import METRICS, Metric
from leanset.store.history import RunSummary


class Trend(NamedTuple):
    runs: list[RunSummary]
    metric: Metric
    low: float
    high: float
    lines: dict[str, list[tuple[float, float]]]
    """Each model's points in a box of 100 by 100, whose top is the score `high`."""


def trend(runs: list[RunSummary]) -> Trend | None:
    """For judged runs with the same settings, oldest first.

    The test rows change from run to run, so the subset's score means little without the two others.
    """
    metrics = [run.headline and run.headline.metric for run in runs]
    runs = [run for run, metric in zip(runs, metrics, strict=True) if metric == metrics[-1]]
    results = [run.headline for run in runs if run.headline]
    if len(results) < 2:
        return None
    scores = {
        "full": [result.full_score for result in results],
        "random": [result.random_score for result in results],
        "subset": [result.subset_score for result in results],
    }
    low, high = min(map(min, scores.values())), max(map(max, scores.values()))
    step = 100 / (len(results) - 1)

    def height(score: float) -> float:
        return round(100 * (high - score) / (high - low), 1) if high > low else 50

    lines = {
        name: [(round(place * step, 1), height(score)) for place, score in enumerate(line)]
        for name, line in scores.items()
    }
    return Trend(runs, METRICS[results[-1].metric], low, high, lines)
