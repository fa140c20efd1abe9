"""Setting up the rounds of one selection: its configuration, its schedule and its shard groups."""

import logging
from functools import partial

import numpy as np

from leanset.allocation import group_by_size
from leanset.arrays import Floats, Map
from leanset.engines import Engine, LocalEngine
from leanset.instance_selection.base import SelectionRequest
from leanset.instance_selection.committee.config import (
    Budget,
    CommitteeConfig,
    TuningResult,
    derive_config,
)
from leanset.instance_selection.committee.linear_reference import LinearReference
from leanset.instance_selection.committee.rounds import RoundRunner
from leanset.instance_selection.committee.schedule import plan_rounds
from leanset.instance_selection.committee.student import tune_student
from leanset.instance_selection.committee.teacher import load_member, load_split, load_teacher
from leanset.instance_selection.named_models import NamedModel

LINEAR_REFERENCE = "teacher/linear"
_POOL_FACTOR = 3
"""A search task holds about this many times its group's selected rows."""

log = logging.getLogger(__name__)


def run_selection_step(
    request: SelectionRequest, fold: int, budget: Budget, model: NamedModel, engine: Engine
) -> list[list[float]]:
    """Run this fold's share of the rounds, and return the genetic searches' histories."""
    tune = partial(engine.call, partial(_tune_config, request, budget, model, engine.within))
    config = request.scratch.once("config", CommitteeConfig, tune)
    runner = build_runner(request, model)
    steps = np.array_split(np.arange(len(runner.rounds)), len(request.folds))
    indices = steps[request.folds.index(fold)].tolist()
    if fold == request.folds[0]:
        log.info("%s", config)
    if engine.remote and len(request.table.shards) == 1:
        # One task then runs all the rounds, which saves two Spark jobs for each.
        return engine.call(lambda: runner.run_rounds(indices, LocalEngine(1)))
    return runner.run_rounds(indices, engine)


def build_runner(request: SelectionRequest, model: NamedModel) -> RoundRunner:
    table, config = request.table, request.scratch.get("config", CommitteeConfig)
    view, quotas = load_teacher(table).view, request.quotas
    fold_quotas = {fold: int(quotas[:, fold].sum()) for fold in request.folds}
    return RoundRunner(
        request=request,
        view=view,
        reference=table.scratch.get(LINEAR_REFERENCE, LinearReference),
        config=config,
        estimator=model.student,
        rounds=plan_rounds(
            fold_quotas, request.frozen_count, config.round_count, config.exchange_count
        ),
        groups=group_by_size(quotas.sum(axis=1).tolist(), view.max_task_rows // _POOL_FACTOR),
    )


def _tune_config(
    request: SelectionRequest, budget: Budget, model: NamedModel, within: Map
) -> CommitteeConfig:
    """Tune the student on a random sample of the subset's size, and compare it with the teacher."""
    table, teacher = request.table, load_teacher(request.table)
    view, rng = teacher.view, np.random.default_rng([table.seed, 11])
    size = min(request.frozen_count + int(request.quotas.sum()), view.max_task_rows // 2)
    training, validation = load_split(table, view, teacher.held_out_folds[0], size, rng)
    params, loss = tune_student(
        training, validation, view, budget.get_student_params(), rng, within
    )
    teacher_loss = load_member(table, 0).compute_loss(validation, view.objective)
    candidate_count = request.fold_sizes[:, request.folds].sum()
    tuning = TuningResult(
        student=params,
        excess_loss=loss / max(teacher_loss, 1e-9) - 1,
        label_kurtosis=_measure_kurtosis(view.objective.encode_targets(validation.y)),
        keep_fraction=float(max(request.quotas.sum(), 1) / candidate_count),
        is_sparse=table.space.coded.sparse,
    )
    return derive_config(budget, tuning, model)


def _measure_kurtosis(targets: Floats) -> float:
    """Return the outputs' mean kurtosis, weighted by their variance."""
    squares = (targets - targets.mean(axis=0, dtype=np.float64)) ** 2
    variances = squares.mean(axis=0) + 1e-12
    return float(((squares**2).mean(axis=0) / variances).sum() / variances.sum())
