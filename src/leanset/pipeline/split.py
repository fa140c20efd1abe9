"""Decide which rows are held out, before anything is learnt from the table."""

import logging
from collections import Counter
from functools import partial

import numpy as np
from msgspec import Struct, structs

from leanset.encoding.labels import count_labels
from leanset.encoding.roles import Roles, assign_roles, find_inferred_ids
from leanset.encoding.splitting import TEST_SHARE, Split, SplitRule, plan_split
from leanset.encoding.task import Task
from leanset.engines import Engine
from leanset.errors import InputError
from leanset.instance_selection.options import build_method
from leanset.pipeline.incremental import EarlierRows, Folds, History
from leanset.pipeline.profile import Profile
from leanset.pipeline.run import Run
from leanset.settings.run import DEFAULT_SHARE
from leanset.store.folder import SourceRows

MAX_TEST_ROWS = 100_000
MAX_TEST_BYTES = 2**28
_ROWS_TO_ESTIMATE = 5000

log = logging.getLogger(__name__)


class Splits(Struct, frozen=True):
    roles: Roles
    rule: SplitRule
    task: Task
    """It knows the labels of the training rows."""
    training: int
    """About how many training rows the table has."""
    size: int | None
    """The rows to publish; None if the method or the size search decides."""
    folds: Folds


class _Counts(Struct, frozen=True):
    """Of the rows that are not known to be training rows from earlier nights."""

    training: Counter[str]
    held_out: int
    untrained: dict[str, list[int]]
    """The keys of each class that has no training row."""


def split(run: Run, engine: Engine) -> Splits | History:
    """Return the splits, or the history of a full run if the parent's rule no longer applies."""
    profile = run.result(Profile)
    if name := run.history.find_retyped_key(profile.scan.schema):
        return run.history.afresh(f"the column {name!r} is no longer text, which moves the holdout")
    roles, rule = engine.call(partial(_plan_rule, run, profile))
    if run.history.has_removed_rows and not engine.call(partial(_has_holdout, run, profile, rule)):
        return run.history.afresh("the test or validation rows were deleted from the input")
    if id_names := find_inferred_ids(roles):
        log.warning(
            "not scored, because nearly all values are distinct as in an ID: %s; store a quantity "
            "as floats to have it scored, or pass an ID to --ignore",
            ", ".join(map(repr, id_names)),
        )
    label = profile.scan.schema.field(profile.settings.label)
    earlier = run.history.count_rows(profile.task, label, engine.map)
    counts = _count(run, engine, profile, rule, earlier)
    if counts.untrained and (rule.time is None or rule.since is not None):
        rule = rule.pin([key for keys in counts.untrained.values() for key in keys])
        counts = _count(run, engine, profile, rule, earlier)
    task = profile.task.with_strata({*counts.training, *earlier.labels})
    if task.n_strata < task.fewest_strata:
        raise InputError(
            "the rows before the held-out ones have only one class: check the time column"
        )
    labelled, size = profile.classes.total(), _size(run, profile)
    training = max(labelled - counts.held_out, 1)
    log.info("about %d of %d labelled rows are for training", training, labelled)
    folds = run.history.folds(earlier, counts.training, judged_size(size, rule, training, labelled))
    return Splits(roles, rule, task, training, size, folds)


def judged_size(size: int | None, rule: SplitRule, training: int, labelled: int) -> int | None:
    """Under `--time` the held-out rows are chosen from too, and get their share of the size."""
    return max(round(size * training / labelled), 1) if size and rule.time and rule.scale else size


def _plan_rule(run: Run, profile: Profile) -> tuple[Roles, SplitRule]:
    sample, settings = profile.sample(run), profile.settings
    roles = assign_roles(sample.table, profile.rows, settings)
    most = min(MAX_TEST_ROWS, MAX_TEST_BYTES / max(profile.row_bytes, 1))
    scale = min(1.0, most / (TEST_SHARE * profile.classes.total())) if run.holds_out else 0.0
    earlier = run.history.split_rule(profile.scan.schema)
    rule = plan_split(sample.table, sample.ids, roles.scored, settings, scale, earlier)
    return roles, rule if run.store is not None else structs.replace(rule, test=(0.0, 0.0))


def _has_holdout(run: Run, profile: Profile, rule: SplitRule) -> bool:
    """Return whether `rule` assigns rows of the profile's sample to both test and validation."""
    sample = profile.sample(run)
    splits = rule.splits(sample.table, rule.keys(sample.table, sample.ids))
    return bool(np.isin([Split.TEST, Split.VALIDATION], splits).all())


def _count(
    run: Run, engine: Engine, profile: Profile, rule: SplitRule, earlier: EarlierRows
) -> _Counts:
    """From the sample where that tells enough, which saves a pass over the input."""
    if not rule.scale and not earlier.labels:
        return _Counts(profile.classes, 0, {})
    tasks = profile.scan.numbers("subset", "sample")
    found = [engine.call(partial(_count_sample, run, profile, rule))] if tasks else []
    seen = sum(counts.training.total() + counts.held_out for counts in found)
    trained = earlier.labels.union(*(counts.training for counts in found))
    scale = 1 / profile.rate
    if scale > 1 and (seen < _ROWS_TO_ESTIMATE or profile.classes.keys() - trained):
        found, scale = engine.map(partial(_count_task, run, profile, rule), tasks), 1.0
    training = sum((counts.training for counts in found), Counter[str]())
    untrained: dict[str, list[int]] = {}
    for counts in found:
        for label in counts.untrained.keys() - training.keys() - earlier.labels:
            untrained.setdefault(label, []).extend(counts.untrained[label])
    scaled = Counter({label: round(rows * scale) for label, rows in training.items()})
    return _Counts(scaled, round(scale * sum(counts.held_out for counts in found)), untrained)


def _count_sample(run: Run, profile: Profile, rule: SplitRule) -> _Counts:
    return _count_rows(profile, rule, profile.sample(run, "sample"))


def _count_task(run: Run, profile: Profile, rule: SplitRule, number: int) -> _Counts:
    return _count_rows(profile, rule, profile.read(run, number, columns=rule.columns))


def _count_rows(profile: Profile, rule: SplitRule, rows: SourceRows) -> _Counts:
    levels, places = profile.task.levels(rows.table[profile.settings.label])
    keys = rule.keys(rows.table, rows.ids)
    trains = rule.splits(rows.table, keys) == Split.TRAINING
    training = count_labels(levels, places[trains])
    untrained = {
        label: np.unique(keys[places == place]).tolist()
        for place, label in enumerate(levels)
        if label not in training
    }
    return _Counts(training, int((~trains).sum()), untrained)


def _size(run: Run, profile: Profile) -> int | None:
    keep = run.settings.keep
    if keep is None:
        if run.settings.searches_size or build_method(run.settings, run.estimator).natural_size:
            return None
        return max(round(DEFAULT_SHARE * profile.rows), 1)
    if not (size := keep if isinstance(keep, int) else round(keep * profile.rows)):
        raise InputError(
            f"keep {keep} of {profile.rows:,} rows is no row at all: give a larger share"
        )
    return size
