"""A table's two DAGs: one writes the subset, and the other judges and publishes it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import (
    DAG,
    Asset,
    CronTriggerTimetable,
    TriggerRule,
    chain,
    get_current_context,
    task,
    task_group,
)

from leanset.errors import InputError
from leanset.instance_selection.shards import FOLDS
from leanset.nightly import tasks
from leanset.nightly.form import form
from leanset.nightly.operator import SparkStageOperator
from leanset.nightly.schedule import timetable
from leanset.nightly.tables import Table
from leanset.nightly.task_log import reported
from leanset.nightly.tasks import Named
from leanset.pipeline.stages import SELECTION, VERDICT, jobs
from leanset.settings import Job
from leanset.settings.job import NIGHTLY

_START = datetime(2000, 1, 1, tzinfo=UTC)


def build_dags(table: Table, spark_job: Path) -> list[DAG]:
    """A broken file gives a DAG that fails with the reason, and touches no other table."""
    try:
        job = table.job()
        schedule = timetable(table)
    except InputError as error:
        return [_broken_dag(table, str(error))]
    subset = Asset(f"leanset_subset_{table.name}")
    return [_reduce_dag(table, job, schedule, subset, spark_job), _train_dag(table, job, subset)]


def _reduce_dag(
    table: Table, job: Job, schedule: CronTriggerTimetable | None, subset: Asset, spark_job: Path
) -> DAG:
    @task.short_circuit
    def begin() -> Named | None:
        context = get_current_context()
        return tasks.begin_run(table, context["dag_run"], context["params"])

    @task
    def locally(stage: str, fold: int) -> None:
        tasks.select_locally(table, stage, fold, get_current_context())

    def step(task_id: str, stage: str, fold: int = 0) -> Any:
        options: dict[str, Any] = {
            "task_id": task_id,
            # A task that has no work is skipped, and that must not stop the later ones.
            "trigger_rule": TriggerRule.NONE_FAILED,
            "outlets": [subset] if stage == SELECTION[-1].job else [],
        }
        if job.engine == "local":
            return locally.override(**options)(stage, fold)
        return SparkStageOperator(
            table=table, job=job, stage=stage, fold=fold, application=str(spark_job), **options
        )

    with _dag(table.reduce_dag, f"Choose the rows of {table.name}", job, schedule) as dag:
        dag.params.update(form())
        steps: list[Any] = [begin()]
        for name, stages in jobs(SELECTION).items():
            if stages[0].folds is None:
                steps.append(step(name, name))
            else:
                folds = [step(f"{name}_{fold + 1}", name, fold) for fold in range(FOLDS)]
                steps += [folds] if stages[0].folds == "parallel" else folds
        chain(*steps)
    return dag


def _train_dag(table: Table, job: Job, subset: Asset) -> DAG:
    @task
    def runs() -> list[Named]:
        events = get_current_context()["triggering_asset_events"]
        return tasks.runs_to_train(table, [e.extra for found in events.values() for e in found])

    @task
    def judge(named: Named, name: str) -> str | None:
        return tasks.judge(table, named, name)

    # Mapped as a group, so that one run's refusal holds up no other.
    @task_group
    def run(named: Named) -> None:
        steps: list[Any] = [judge.override(task_id=name)(named, name) for name in jobs(VERDICT)]
        chain(*steps)

    with _dag(table.train_dag, f"Judge and publish subsets of {table.name}", job, [subset]) as dag:
        # A paused DAG misses asset events, and this one never starts by itself.
        dag.is_paused_upon_creation = False
        run.expand(named=runs())
    return dag


def _dag(name: str, description: str, job: Job, schedule: Any) -> DAG:
    return DAG(
        name,
        description=description,
        schedule=schedule,
        start_date=_START,
        catchup=False,
        max_active_runs=1,
        tags={"leanset"},
        default_args={
            "retries": job.retries,
            "retry_delay": timedelta(minutes=job.retry_minutes),
            "execution_timeout": timedelta(minutes=job.timeout_minutes),
            # A backfill has a limit of its own, and ignores max_active_runs.
            "max_active_tis_per_dag": 1,
        },
    )


def _broken_dag(table: Table, problem: str) -> DAG:
    """It runs nightly, so that whoever watches for failed runs hears of the file."""

    @task
    def fix_the_file() -> None:
        with reported():
            raise InputError(problem)

    with DAG(
        table.reduce_dag,
        description=problem[:2000],
        schedule=NIGHTLY,
        start_date=_START,
        catchup=False,
        tags={"leanset", "broken"},
    ) as dag:
        fix_the_file()
    return dag
