"""With `--max-loss` and no `--keep`: find the smallest size that validation rows vouch for."""

import logging
from functools import partial

import numpy as np

from leanset.arrays import Map
from leanset.engines import Engine
from leanset.evaluation.evaluator import Evaluator, read_rows
from leanset.evaluation.limits import FULL_MARGIN
from leanset.evaluation.results import SizePoint, SizeSearch
from leanset.evaluation.sizes import search_sizes
from leanset.features.space import Columns
from leanset.instance_selection.shards import FOLDS
from leanset.objects import Location
from leanset.pipeline.copying import copy_rows
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.pipeline.selection import Selection
from leanset.store.folder import RunFolder, SourceRows
from leanset.store.records import DataFile, EvaluationData

LARGEST_SHARE = 0.8
"""Of the full baseline's rows. A larger subset saves little, and passes by being the baseline."""

CONFIDENCE = 0.99
"""Higher than elsewhere: several sizes get a chance to pass, and test rows must then agree."""

log = logging.getLogger(__name__)


def size(run: Run, engine: Engine) -> SizeSearch:
    plan = run.result(Plan)
    score_full = partial(engine.call, partial(_score_full, run, engine.within))
    full, most = run.scratch.once("size/full", tuple[list[float], int], score_full)

    def attempt(rows: int) -> SizePoint:
        folder, files = subset_of_size(run, engine, rows, run.scratch.location / f"size/{rows}")
        point = engine.call(partial(_score_size, run, folder, files, full, engine.within))
        log.info("%d rows score %.4f, and all rows %.4f", rows, point.score, full[0])
        return point

    curve = search_sizes(
        lambda rows: run.scratch.once(f"size/at-{rows}", SizePoint, partial(attempt, rows)),
        most=max(1, min(int(plan.rows.sum()), most)),
        classes=plan.task.n_strata,
    )
    return SizeSearch(full[0], curve, CONFIDENCE)


def subset_of_size(
    run: Run, engine: Engine, rows: int | None, location: Location
) -> tuple[RunFolder, list[DataFile]]:
    """Select afresh from the run's scores, and write the rows to a folder of their own."""
    selection = Selection(run, run.result(Plan), rows)
    for fold in range(FOLDS):
        selection.select(engine, fold)
    selection.send_ids(engine)
    folder = RunFolder(run.id, location, run.folder.durable)
    return folder, copy_rows(selection, engine, folder)


def _evaluator(run: Run, within: Map, *subsets: SourceRows) -> Evaluator:
    stored = run.folder, run.result(EvaluationData), run.result(Columns).dropped
    return Evaluator(*stored, run.settings, run.estimator, within, subsets, "validation")


def _score_full(run: Run, within: Map) -> tuple[list[float], int]:
    """The full baseline's score in each draw, and the largest size that it can vouch for."""
    evaluator = _evaluator(run, within)
    [full] = evaluator.side_by_side([evaluator.on_full])
    share = 1 / FULL_MARGIN if evaluator.full_is_sample else LARGEST_SHARE
    return full.scores.metrics[evaluator.metric.name].tolist(), int(share * full.training.rows)


def _score_size(
    run: Run, folder: RunFolder, files: list[DataFile], full: list[float], within: Map
) -> SizePoint:
    subset, limit = read_rows(folder, "subset", files), run.settings.max_loss
    assert limit is not None
    evaluator, size = _evaluator(run, within, subset), sum(file.rows for file in files)
    jobs = [partial(evaluator.on_subset, subset), partial(evaluator.on_random, size)]
    ours, random = (tested.scores for tested in evaluator.side_by_side(jobs))
    metric = evaluator.metric
    lead = evaluator.scorer.gain(metric, ours.metrics[metric.name], [np.array(full)], CONFIDENCE)
    passed = -lead.low <= limit * metric.point(full[0])
    return SizePoint(size, ours.of(metric), random.of(metric), lead, passed)
