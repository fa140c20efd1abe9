"""A shard's part in a round: its candidates of the highest priority."""

import numpy as np
from numpy.random import Generator

from leanset.allocation import rank_in_class
from leanset.arrays import Floats, Ints
from leanset.engines.scratch import Arrays, take
from leanset.instance_selection.base import Quota
from leanset.instance_selection.committee.config import CommitteeConfig
from leanset.instance_selection.committee.gain import compute_gains, draw_priorities
from leanset.instance_selection.committee.schedule import Round
from leanset.instance_selection.committee.student import Student
from leanset.instance_selection.committee.view import TableView
from leanset.instance_selection.shards import Block

_MIN_RELATIVE_MEAN = 0.05
"""Of the label's scale: the least mean at which a Tweedie variance is evaluated."""
_ZERO_WEIGHT_PENALTY = 1e4


def build_shortlist(
    block: Block,
    selected_rows: Ints,
    round_: Round,
    quota: Quota,
    student: Student | None,
    view: TableView,
    config: CommitteeConfig,
    rng: Generator,
) -> Arrays:
    """Return the arrays of `Examples`, the scores that the constraints need, and these:

    `shard`, `fold` and `row` locate a candidate, `priority` ranks it, and `is_required` marks the
    rows that meet the class floors, which the fold's first round selects.
    """
    span, scores = block.get_span(round_.fold), block.load_scores(round_.fold)
    examples = view.transform(block.rows, span)
    gains, teacher = examples.weight, scores["teacher"]
    if student is not None:
        mean = student.predict_mean(examples, view.objective)
        gains = gains * compute_gains(examples.y, teacher, mean, view.objective)
        if config.variance_power:
            gains /= _compute_tweedie_variances(teacher, view, config.variance_power)
    priorities = draw_priorities(gains, config.gain_power, rng)
    priorities[examples.weight == 0] -= _ZERO_WEIGHT_PENALTY

    is_required = np.zeros(len(examples), bool)
    if not round_.start_fraction and quota.floors.any():
        order = np.argsort(-priorities, kind="stable")
        strata = block.rows.strata[span][order]
        is_required[order] = rank_in_class(strata) < quota.floors[strata]
    in_fold = selected_rows[block.fold[selected_rows] == round_.fold] - span.start
    candidates = np.delete(np.arange(len(examples)), in_fold)
    # A shard that is behind its quota lists enough rows to catch up, in case the others cannot.
    retained_count = min(round_.start_fraction * quota.size, len(in_fold))
    batch_size = round_.end_fraction * quota.size - retained_count
    count = min(len(candidates), int(config.shortlist_factor * (batch_size + 1)))
    is_listed = is_required.copy()
    is_listed[candidates[np.argpartition(-priorities[candidates], count - 1)[:count]]] = True
    arrays: Arrays = {
        **examples.to_arrays(),
        **{name: scores[name] for name in ("band", "residual", "rank") if name in scores},
        "shard": np.full(len(examples), block.shard, np.int32),
        "fold": block.fold[span],
        "row": np.arange(span.start, span.stop),
        "priority": priorities,
        "is_required": is_required,
    }
    return take(arrays, np.flatnonzero(is_listed))


def _compute_tweedie_variances(teacher: Floats, view: TableView, power: float) -> Floats:
    mean = np.maximum(view.label_mean / view.label_scale + teacher[:, 0], _MIN_RELATIVE_MEAN)
    return np.asarray(mean**power)
