"""Store what the teacher made of each training row, for the scores table."""

import logging
from functools import partial

import numpy as np
from msgspec import Struct

from leanset.engines import Engine
from leanset.instance_selection.shards import FOLDS, Block
from leanset.pipeline.incremental import StoredScan
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.store.folder import SourceRows
from leanset.store.records import DataFile

log = logging.getLogger(__name__)


class RowScores(Struct, frozen=True):
    files: list[DataFile]
    """Earlier nights' files come first. A row that was scored again is in several."""


def write_scores(run: Run, engine: Engine) -> RowScores:
    plan = run.result(Plan)
    units = list(enumerate([*run.history.scores, *range(len(plan.counts))]))
    files = [file for found in engine.map(partial(_write, run, plan), units) for file in found]
    log.info("stored the scores of %d rows", sum(file.rows for file in files))
    return RowScores(files)


def scored_rows(run: Run, plan: Plan, shard: int) -> SourceRows:
    """The scores of a shard's rows that took part in selection."""
    block = Block(run.scratch, shard, plan.task)
    prediction, loss = np.full((2, len(block.id)), np.nan)
    for fold in range(plan.frozen_folds, FOLDS):
        if "prediction" in (scores := block.load_scores(fold)):
            prediction[block.get_span(fold)], loss[block.get_span(fold)] = (
                scores["prediction"],
                scores["loss"],
            )
    rows = slice(block.get_span(plan.frozen_folds).start, block.get_span(FOLDS).start)
    table = plan.task.explain(block.rows.y[rows], prediction[rows], loss[rows])
    return SourceRows(table, block.id[rows])


def _write(run: Run, plan: Plan, unit: tuple[int, StoredScan | int]) -> list[DataFile]:
    number, source = unit
    if not isinstance(source, StoredScan):
        rows = scored_rows(run, plan, source)
    elif shared := source.unchanged_files():
        return shared
    else:
        rows = source.read(plan.task.explain(*np.zeros((3, 0))).schema)
    rows = rows.take(np.argsort(rows.ids, kind="stable"))
    return [run.folder.put_rows("scores", number, rows)] if len(rows.ids) else []
