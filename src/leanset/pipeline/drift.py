"""Start afresh if tonight's rows follow another relation between features and label.

The rows kept so far were chosen for the old relation, and adding to them would not undo that.
"""

import logging
from functools import partial

import numpy as np

from leanset.arrays import Map
from leanset.encoding.keys import file_and_row
from leanset.encoding.rows import Rows
from leanset.engines import Engine
from leanset.features.space import Columns, SelectionSpace
from leanset.instance_selection.options import build_method
from leanset.pipeline.incremental import History
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.pipeline.split import Splits

MOST_ROWS, FEWEST_ROWS = 12_000, 50
MATERIAL_SHARE = 0.05
"""Of the loss. Less than this is not worth reading the whole table again."""
STANDARD_ERRORS = 4.0

log = logging.getLogger(__name__)


def may_drift(run: Run) -> bool:
    """A random sample stays a random sample, whatever happens to the relation."""
    adds = run.history.scans and run.history.unread
    return bool(adds) and not build_method(run.settings, run.estimator).stratified


def check_drift(run: Run, engine: Engine) -> History | None:
    gain, error = engine.call(partial(_gain_from_the_night, run, engine.within))
    log.info("knowing which rows are new changes the loss by %+.1f%%", -100 * gain)
    if gain < max(MATERIAL_SHARE, STANDARD_ERRORS * error):
        return None
    return run.history.afresh("the new rows follow another relation between features and label")


def _gain_from_the_night(run: Run, within: Map) -> tuple[float, float]:
    """The share of its loss that the teacher saves if it is told which rows are new.

    That helps only if the same features now mean another label: new values of the features alone do
    not count. Returns the share and its standard error.
    """
    from leanset.instance_selection.committee.members import compute_losses_with_flag

    profile, splits, seed = run.result(Profile), run.result(Splits), run.settings.seed
    rng = np.random.default_rng([seed, 5])
    sample = profile.training_sample(run, splits.rule).at_most(MOST_ROWS, rng)
    is_new = np.isin(file_and_row(sample.ids)[0], run.history.numbers)
    learns = splits.rule.folds(splits.rule.keys(sample.table, sample.ids), 2) == 0
    if min(is_new.sum(), (~is_new).sum(), learns.sum(), (~learns).sum()) < FEWEST_ROWS:
        return 0.0, 0.0
    space = SelectionSpace.from_space(run.result(Columns).space, uses_level_ids=True)
    arrays = space.encode_table(sample.table)
    y = splits.task.targets(sample.table[profile.settings.label])
    rows = Rows(arrays["features"], y, splits.task, levels=arrays.get("levels"))
    compute_losses = partial(compute_losses_with_flag, rows, learns, space, seed)
    untold, told = within(compute_losses, [rng.permutation(is_new), is_new])
    saved = (untold - told) / max(float(untold.mean()), 1e-12)
    return float(saved.mean()), float(saved.std() / np.sqrt(len(saved)))
