"""The data behind the report's pictures, which takes rows to find."""

import numpy as np
from msgspec import Struct

from leanset.allocation import uniform_sample
from leanset.arrays import Floats, Ints
from leanset.encoding.task import Classification
from leanset.evaluation.evaluator import Evaluator
from leanset.evaluation.number_scoring import NumberScores
from leanset.evaluation.scoring import Scores
from leanset.evaluation.wording import short_number
from leanset.report.projection import POINTS, Picture, project
from leanset.store.folder import SourceRows

_BINS = 30
_TAIL = 0.005
_PREDICTIONS = 1500


class Distribution(Struct, frozen=True):
    """The shares of the rows by label. The outer bins also hold all that lies beyond them."""

    edges: list[float]
    before: list[float]
    after: list[float]


class Predictions(Struct, frozen=True):
    """Of the subset's model, for some test rows."""

    actual: list[float]
    predicted: list[float]


class Figures(Struct, frozen=True):
    picture: Picture
    distribution: Distribution | None = None
    predictions: Predictions | None = None


def gather_figures(
    evaluator: Evaluator, subset: SourceRows, scores: Scores, rng: np.random.Generator
) -> Figures:
    picture = _picture(evaluator, subset, rng)
    if not isinstance(scores, NumberScores):
        return Figures(picture)
    rows = uniform_sample(len(scores.residuals), _PREDICTIONS, rng)
    actual = evaluator.scorer.bootstrap.y[rows]
    return Figures(
        picture,
        distribution(evaluator.sample_targets, evaluator.targets(subset)),
        Predictions(actual.tolist(), (actual + scores.residuals[rows]).tolist()),
    )


def distribution(before: Floats, after: Floats) -> Distribution:
    low, high = np.quantile(before, [_TAIL, 1 - _TAIL])
    if low == high:
        low, high = before.min(), before.max()
    edges = np.histogram_bin_edges([low, high], _BINS)
    if (before == np.round(before)).all():
        # Bins of a whole width, or some would hold one value more than their neighbours.
        width = np.ceil((high - low + 1) / _BINS)
        edges = np.floor(low) - 0.5 + width * np.arange(np.ceil((high - low + 1) / width) + 1)
    shares = (np.histogram(y.clip(edges[0], edges[-1]), edges)[0] / len(y) for y in (before, after))
    return Distribution(edges.tolist(), *(share.tolist() for share in shares))


def _picture(evaluator: Evaluator, subset: SourceRows, rng: np.random.Generator) -> Picture:
    space, sample, task = evaluator.data.space, evaluator.sample, evaluator.target.task
    others = np.flatnonzero(~np.isin(sample.ids, subset.ids))
    both = (
        subset.at_most(POINTS, rng),
        sample.take(others[uniform_sample(len(others), POINTS, rng)]),
    )
    x = np.concatenate([space.matrix(rows.table) for rows in both])
    y = np.concatenate([evaluator.targets(rows) for rows in both])
    columns = [f"component {number + 1}" for number in range(space.width)]
    if space.projection is None:
        names = space.encoder.columns
        columns = [f"{names[source]} (rank)" for source in space.encoder.sources]
    if isinstance(task, Classification):
        return project(x, y, len(both[0].ids), columns, task.classes)
    bins = _few_bins(task.bins(y))
    ranges = (y[bins == number] for number in range(bins.max() + 1))
    labels = [" to ".join(dict.fromkeys(map(short_number, (v.min(), v.max())))) for v in ranges]
    return project(x, bins, len(both[0].ids), columns, labels)


def _few_bins(bins: Ints) -> Ints:
    """Five shades of one scale are as many as the eye tells apart."""
    return np.unique(bins * 5 // (bins.max() + 1), return_inverse=True)[1]
