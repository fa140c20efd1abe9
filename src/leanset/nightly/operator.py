"""The task that has Spark do one job of a run."""

from typing import Any

from airflow.providers.apache.spark.hooks.spark_submit import SparkSubmitHook
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import Connection, Context
from airflow.sdk.exceptions import AirflowNotFoundException

from leanset.engines.spark_session import JAVA_OPTIONS
from leanset.errors import InputError
from leanset.nightly.driver import Request
from leanset.nightly.submission import Submission
from leanset.nightly.tables import Table
from leanset.nightly.tasks import selection_task
from leanset.pipeline.run import Run
from leanset.pipeline.stages import SELECTION, jobs
from leanset.settings import Job


class SparkStageOperator(SparkSubmitOperator):
    """Spark is told the store, the run, the job and the fold: the rest is in the store."""

    def __init__(self, *, table: Table, job: Job, stage: str, fold: int, **operator: Any) -> None:
        super().__init__(
            conn_id=job.spark_connection,
            name=f"leanset {table.name}",
            conf=_spark_conf(job),
            **operator,
        )
        self.table, self.job, self.stage, self.fold = table, job, stage, fold
        self.submission: Submission | None = None

    def execute(self, context: Context) -> None:
        with selection_task(self.table, self.stage, self.fold, context) as run:
            self.submission = Submission(run, Request(self.stage, self.fold))
            if not self.submission.to_running_driver():
                self._start_driver(self.submission, run)

    def on_kill(self) -> None:
        if self.submission:
            self.submission.cancel()

    def _start_driver(self, submission: Submission, run: Run) -> None:
        _require_connection(self.job.spark_connection)
        assert run.store is not None
        conf, idle_seconds = dict(self.conf or {}), self.job.spark_idle_seconds
        stage = jobs(SELECTION)[self.stage][0]
        if stage.folds == "parallel" and stage.shards:
            # The other folds may be starting drivers too, and a standalone master gives the first
            # all the cores that it asks for. So this one takes only its share, and does not stay.
            cores = len(stage.shards(run, self.fold))
            cores = min(cores, int(conf.get("spark.cores.max", cores)))
            conf["spark.cores.max"] = str(max(cores, int(conf.get("spark.executor.cores", 1))))
            idle_seconds = 0
        hook = SparkSubmitHook(
            conn_id=self.job.spark_connection,
            name=self.name,
            conf=conf,
            application_args=[run.store.location.uri, run.id, self.stage, str(self.fold)],
            # Standalone clusters run Python in no other mode, and tasks must reach the driver.
            deploy_mode="client",
        )
        # Applications queue behind each other, so only the time-out limits the wait for cores.
        wait_seconds = round(self.job.timeout_minutes * 60)
        submission.to_new_driver(hook, self.application, idle_seconds, wait_seconds)


def _spark_conf(job: Job) -> dict[str, str]:
    conf = {
        "spark.log.level": "WARN",
        "spark.driver.defaultJavaOptions": JAVA_OPTIONS,
        "spark.cores.max": job.total_cores,
        "spark.executor.instances": job.executors,
        "spark.executor.cores": job.executor_cores,
        "spark.executor.memory": job.executor_memory,
    } | job.spark_conf
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in conf.items()
        if value is not None
    }


def _require_connection(name: str) -> None:
    """The provider would quietly submit to YARN."""
    try:
        master = Connection.get(name).host
    except AirflowNotFoundException:
        master = None
    if not master:
        raise InputError(
            f"Airflow has no connection {name!r} that names a Spark master: add it under Admin > "
            "Connections, with the type Spark and a host such as spark://HOST:7077 or local[*]"
        )
