"""Settle how many rows are kept, and which folds take part in selection."""

import logging

import numpy as np
from msgspec import structs

from leanset.engines import Engine
from leanset.errors import InputError
from leanset.instance_selection.options import build_method
from leanset.pipeline.holdout import SplitCounts
from leanset.pipeline.partition import Shards
from leanset.pipeline.profile import Profile
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.pipeline.split import Splits, judged_size

log = logging.getLogger(__name__)


def plan(run: Run, engine: Engine) -> Plan:
    splits, shards, history = run.result(Splits), run.result(Shards).counts, run.history
    settings, method = run.settings, build_method(run.settings, run.estimator)
    rows, labelled = np.array([shard.rows for shard in shards]), run.result(Profile).classes.total()
    size = judged_size(splits.size, splits.rule, run.result(SplitCounts).training, labelled)
    old_input, candidates = history.unchanged_rows, int(rows.sum())
    if size is not None and size > candidates:
        _check_shortfall(run, size, candidates)
    planned = Plan(
        task=splits.task,
        counts=rows.tolist(),
        distinct=[shard.distinct if method.prefers_distinct else shard.rows for shard in shards],
        mass=splits.folds.mass(rows.sum((0, 2)), old_input, labelled - old_input),
        stratified=method.stratified,
        class_floor=method.class_floor,
        size=size and min(size, candidates),
        frozen_folds=splits.folds.old,
    )
    # The rows of earlier nights stay, unless there is no room for all of them.
    capped = isinstance(settings.keep, int) and planned.size != candidates
    if not history.frozen and (settings.searches_size or capped or not planned.has_room()):
        planned = structs.replace(planned, frozen_folds=0)
    log.info("keeping %s of %d candidate rows", planned.size or "the best number", candidates)
    return planned


def _check_shortfall(run: Run, size: int, candidates: int) -> None:
    """A share of a table with unlabelled rows, and a later night's cap, may be met in part."""
    keep = run.settings.keep
    if keep is None or run.history.parent or (isinstance(keep, float) and not run.holds_out):
        return
    which = "rows left after the holdout" if run.holds_out else "labelled rows"
    raise InputError(
        f"keep {keep} asks for {size:,} rows, but the table has {candidates:,} {which}: "
        "ask for fewer"
    )
