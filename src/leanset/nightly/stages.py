"""What `spark_jobs/run_stage.py` does, in the process that spark-submit starts."""

import logging
import os
import sys
from typing import Any, Literal

from leanset.engines.spark import SparkEngine
from leanset.errors import LeansetError
from leanset.nightly.driver import IDLE_SETTING, NAME_SETTING, Driver
from leanset.pipeline.runner import run_stages
from leanset.pipeline.stages import SELECTION, jobs
from leanset.workflows.begin import reopen

Stage: Any = Literal[*jobs(SELECTION)]
"""The name of a job."""


def run_job(store: str, run_id: str, job: str, fold: int) -> int:
    """Run the job, or if Airflow has started this, each job that its tasks ask for.

    Returns the exit status.
    """
    log = logging.getLogger("leanset")
    log.setLevel(logging.INFO)
    try:
        run = reopen(store, run_id)
        if name := os.environ.get(NAME_SETTING):
            log.addHandler(driver := Driver(run, float(os.environ[IDLE_SETTING])))
            return 0 if driver.serve(name) else 1
        log.addHandler(logging.StreamHandler())
        with SparkEngine() as engine:
            run_stages(jobs(SELECTION)[job], run, engine, [fold])
    except LeansetError as error:
        print(f"leanset: {error}", file=sys.stderr)
        return error.exit_status
    return 0
