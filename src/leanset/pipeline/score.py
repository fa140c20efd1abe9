"""Score each fold's rows with models that have not learnt from that fold."""

import logging
from functools import partial

import numpy as np

from leanset.arrays import Map
from leanset.engines import Engine
from leanset.instance_selection.base import Method, Work
from leanset.instance_selection.options import build_method
from leanset.instance_selection.shards import ShardedTable
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.pipeline.selection import open_sharded_table

log = logging.getLogger(__name__)


def score(run: Run, engine: Engine, folds: list[int]) -> None:
    method, table = build_method(run.settings, run.estimator), open_sharded_table(run)
    units = sorted((shard, fold) for fold in folds for shard in shards_to_score(run, fold))
    engine.map(partial(_score_fold, method, table, engine.within), units)


def shards_to_score(run: Run, fold: int) -> list[int]:
    return run.result(Plan).shards(fold) if build_method(run.settings).scores_rows else []


def _score_fold(method: Method, table: ShardedTable, within: Map, unit: tuple[int, int]) -> None:
    shard, fold = unit
    block = table.load_block(shard)
    if block.load_scores(fold):
        return
    row_count = np.count_nonzero(block.fold == fold)
    log.info("fold %d, shard %d: scoring %d rows", fold + 1, shard + 1, row_count)
    work = Work(np.random.default_rng([table.seed, 1, shard, fold]), within)
    block.save_scores(fold, method.score_fold(table, block, fold, work))
