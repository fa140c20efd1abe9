"""Before any row is selected, make sure that the subset can be judged as the settings ask."""

import logging
from functools import partial

from leanset.arrays import Map
from leanset.engines import Engine
from leanset.errors import InputError
from leanset.evaluation.evaluator import Evaluator
from leanset.evaluation.limits import FULL_MARGIN, shows_loss, train_rows
from leanset.evaluation.training import ModelError
from leanset.features.space import Columns
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.store.records import EvaluationData

_MIN_ROWS_PER_CLASS = 2

log = logging.getLogger(__name__)


def try_model(run: Run, engine: Engine) -> None:
    try:
        engine.call(partial(_try, run, engine.within))
    except ModelError as error:
        raise InputError(f"in a trial on a few rows, {error}") from error


def _try(run: Run, within: Map) -> None:
    data, dropped = run.result(EvaluationData), run.result(Columns).dropped
    evaluator = Evaluator(run.folder, data, dropped, run.settings, run.estimator, within)
    _check_class_count(run, evaluator)
    evaluator.try_model()
    log.info("the model works, with its input as %s", evaluator.form.kind)
    if run.settings.max_loss is not None and (size := run.result(Plan).size) is not None:
        _check_max_loss(run, evaluator, size)


def _check_class_count(run: Run, evaluator: Evaluator) -> None:
    class_count, row_limit = evaluator.target.outputs, evaluator.model_limit
    if row_limit < _MIN_ROWS_PER_CLASS * class_count:
        raise InputError(
            f"with {class_count:,} classes, {run.settings.model_name} can be trained on at most "
            f"{row_limit:,} rows, fewer than {_MIN_ROWS_PER_CLASS} for each class; merge classes, "
            "choose another --model, or use `leanset reduce`, which trains no model"
        )


def _check_max_loss(run: Run, evaluator: Evaluator, size: int) -> None:
    stored, allowed = len(evaluator.sample.ids), train_rows(run.settings, size)
    full, needed = min(stored, evaluator.model_limit, allowed), FULL_MARGIN * size
    if shows_loss(size, full, evaluator.data.sample_rate < 1 or full < stored):
        return
    ways = f"keep at most {full // FULL_MARGIN} rows, or leave out --max-loss"
    if allowed < 1.1 * needed and needed <= evaluator.model_limit:
        ways = f"give --train-rows {round(1.1 * needed)}, {ways}"
    raise InputError(
        f"--max-loss cannot be checked: a subset of {size:,} rows needs a baseline of {needed:,} "
        f"or of all training rows, and only {full:,} can be trained on; {ways}"
    )
