"""Two Airflow DAGs for each YAML file in tables/. See docs/airflow.md."""

from pathlib import Path

from leanset.nightly.dags import build_dags
from leanset.nightly.tables import find_tables

HERE = Path(__file__).parent
SPARK_JOB = HERE.parent / "spark_jobs" / "run_stage.py"

for table in find_tables(HERE / "tables").values():
    for dag in build_dags(table, SPARK_JOB):
        globals()[dag.dag_id] = dag
