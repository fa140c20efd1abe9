"""The order of the stages, for every command, engine and DAG."""

from functools import partial

from leanset.pipeline.collect import collect
from leanset.pipeline.drift import check_drift, may_drift
from leanset.pipeline.encode import encode
from leanset.pipeline.evaluate import evaluate
from leanset.pipeline.fit import fit_teacher, needs_teacher
from leanset.pipeline.manifest import write_manifest
from leanset.pipeline.partition import partition
from leanset.pipeline.plan import plan
from leanset.pipeline.profile import profile
from leanset.pipeline.publish import publish
from leanset.pipeline.recent import add_recent_rows
from leanset.pipeline.row_scores import write_scores
from leanset.pipeline.runner import Stage
from leanset.pipeline.score import score, shards_to_score
from leanset.pipeline.select import select, shards_to_select
from leanset.pipeline.size import size
from leanset.pipeline.split import split
from leanset.pipeline.train import train
from leanset.pipeline.trial import try_model
from leanset.pipeline.write import write

CHOICE = [
    Stage(profile, job="prepare"),
    Stage(split, job="prepare"),
    Stage(encode, job="prepare"),
    Stage(check_drift, job="prepare", when=may_drift),
    Stage(partition, job="prepare"),
    Stage(plan, job="prepare"),
    Stage(try_model, job="prepare", when=lambda run: run.store is not None, timed=False),
    Stage(fit_teacher, job="fit", when=needs_teacher),
    Stage(score, job="score", folds="parallel", shards=shards_to_score),
    Stage(size, job="size", when=lambda run: run.settings.searches_size),
    Stage(select, job="select", folds="ordered", shards=shards_to_select),
    Stage(collect, job="write"),
]
"""From the input to the ids of the rows to keep."""

SELECTION = [
    *CHOICE,
    Stage(write, job="write"),
    Stage(
        partial(add_recent_rows, CHOICE),
        job="write",
        when=lambda run: run.settings.time is not None,
    ),
    Stage(write_scores, job="write", when=lambda run: bool(run.store or run.outputs.scores)),
    Stage(write_manifest, job="write", when=lambda run: run.store is not None, timed=False),
]
"""From the input to the subset. In Airflow, each job is a task that is submitted to Spark."""

VERDICT = [
    Stage(train, job="train", timed=False),
    Stage(evaluate, job="evaluate", timed=False),
    Stage(publish, job="publish", timed=False),
]
"""From the subset to a published or refused run. In Airflow, these form the second DAG."""


def jobs(stages: list[Stage]) -> dict[str, list[Stage]]:
    """The stages of each job, in order."""
    return {stage.job: [other for other in stages if other.job == stage.job] for stage in stages}
