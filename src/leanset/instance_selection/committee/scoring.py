"""Scoring a fold: the teacher's prediction of each row, and the row's residual from it."""

import numpy as np

from leanset.allocation import rank_in_class
from leanset.arrays import Codes, Floats, Ints
from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Scores
from leanset.instance_selection.committee.teacher import load_member, load_teacher
from leanset.instance_selection.committee.view import MAX_CLASSES, Examples, TableView
from leanset.instance_selection.shards import Block, ShardedTable
from leanset.learners.objectives import LogLoss, Objective

BAND_COUNT = 10
_BAND_SAMPLE_SIZE = 20_000
_CENTROID_SAMPLE_SIZE = 20_000


def score_fold(table: ShardedTable, block: Block, fold: int) -> Scores:
    """Return the out-of-fold `prediction` and `loss`, and the scores that selection needs."""
    teacher = load_teacher(table)
    view, objective, span = teacher.view, teacher.view.objective, block.get_span(fold)
    examples = view.transform(block.rows, span)
    index = next(index for index, folds in enumerate(teacher.held_out_folds) if fold in folds)
    mean = objective.to_mean(load_member(table, index).predict_raw(examples, objective))
    scores = {"teacher": mean, **compute_residual_scores(examples, mean, objective)}
    return scores | _explain_rows(mean, view, block, span)


def compute_residual_scores(examples: Examples, mean: Floats, objective: Objective) -> Scores:
    """Return each row's `band` of prediction and its weighted `residual`, for each output.

    Residuals sum to zero in each band. For regression, `rank` is a residual's quantile there.
    """
    weight, bands = examples.weight, np.empty(mean.shape, np.uint8)
    residuals = objective.encode_targets(examples.y) - mean
    for output, values in enumerate(mean.T):
        bands[:, output] = band = _assign_bands(values, objective.compute_hessian(values))
        sums, masses = np.bincount(band, weight * residuals[:, output]), np.bincount(band, weight)
        residuals[:, output] -= (sums / np.maximum(masses, 1e-30))[band]
    scores: Scores = {"band": bands, "residual": residuals * weight[:, None]}
    if not objective.class_count:
        order, band = np.argsort(residuals[:, 0], kind="stable"), bands[:, 0]
        scores["rank"] = np.empty(len(mean), np.float32)
        scores["rank"][order] = (rank_in_class(band[order].astype(np.int16)) + 0.5) / np.bincount(
            band
        )[band[order]]
    return scores


def _assign_bands(means: Floats, variances: Floats) -> Codes:
    """Bands of ascending prediction are narrower where the labels vary more."""
    sample = slice(None, None, -(-len(means) // _BAND_SAMPLE_SIZE))
    levels, weights = np.arange(1, BAND_COUNT) / BAND_COUNT, np.sqrt(variances[sample]) + 1e-6
    edges = np.quantile(means[sample], levels, method="inverted_cdf", weights=weights)
    return np.searchsorted(edges, means).astype(np.uint8)


def _explain_rows(mean: Floats, view: TableView, block: Block, span: slice) -> Scores:
    objective, y = view.objective, block.rows.y[span]
    if not isinstance(objective, LogLoss):
        values = view.to_label_units(mean[:, 0])
        with np.errstate(over="ignore"):
            return {"prediction": values, "loss": (y - values) ** 2}
    prediction = np.minimum(objective.predict_class(mean), len(view.class_groups) - 1)
    if len(view.class_groups) > MAX_CLASSES:
        others = block.rows.take(np.r_[: span.start, span.stop : len(block.rows)])
        prediction = _find_nearest_class(prediction, block.rows.features[span], others, view)
    return {"prediction": prediction, "loss": objective.compute_losses(view.class_groups[y], mean)}


def _find_nearest_class(groups: Ints, codes: Codes, reference: Rows, view: TableView) -> Ints:
    """For each row of `codes`, return the class of its group with the nearest centroid."""
    nearest, reference_groups = np.empty_like(groups), view.class_groups[reference.y]
    for group in np.unique(groups):
        labels, rows = np.flatnonzero(view.class_groups == group), np.flatnonzero(groups == group)
        sample = reference.take(np.flatnonzero(reference_groups == group)[:_CENTROID_SAMPLE_SIZE])
        membership = (sample.y == labels[:, None]).astype(np.float32)
        counts = membership.sum(axis=1)
        centroids = membership @ sample.features / np.maximum(counts, 1)[:, None]
        offsets = np.where(counts, (centroids**2).sum(axis=1) / 2, np.inf)
        nearest[rows] = labels[(codes[rows] @ centroids.T - offsets).argmax(axis=1)]
    return nearest
