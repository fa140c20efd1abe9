"""Fit the models that a method shares among all shards, such as the committee's teacher."""

from leanset.engines import Engine
from leanset.instance_selection.options import build_method
from leanset.pipeline.quotas import Plan
from leanset.pipeline.run import Run
from leanset.pipeline.selection import open_sharded_table


def fit_teacher(run: Run, engine: Engine) -> None:
    if folds := run.result(Plan).active_folds:
        build_method(run.settings, run.estimator).fit(open_sharded_table(run), folds, engine)


def needs_teacher(run: Run) -> bool:
    return build_method(run.settings).uses_teacher
