"""One night on real services. The tests share the cluster, and the run that `night` makes."""

import json
import os
import re
import signal
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import pytest
import yaml

import leanset
from deploy.local import stop_family
from leanset.io.writing import to_parquet
from leanset.objects import locate
from leanset.store.folder import MANIFEST
from leanset.store.runs import Store
from tests.nightly.cluster import (
    alive,
    descendants,
    leanset_command,
    standalone_spark,
    started_airflow,
    wait_for,
)
from tests.s3_servers import SECRET_KEY, make_bucket, pointed_at, seaweedfs_server
from tests.samples import separable

pytestmark = pytest.mark.system

SETTINGS = {"label": "label", "keep": 0.1, "shard_rows": 12_000}
REDUCE, TRAIN = "leanset_reduce_waves", "leanset_train_waves"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("system")


@pytest.fixture(scope="module")
def bucket():
    with seaweedfs_server() as endpoint, pointed_at(endpoint):
        bucket = make_bucket(endpoint)
        for day in range(2):
            table = separable(12_000, seed=day, start=12_000 * day)
            locate(f"{bucket}/waves/day-{day}.parquet").create(to_parquet(table))
        yield bucket


@pytest.fixture(scope="module")
def table_file(folder, bucket):
    tables = folder / "airflow" / "tables"
    tables.mkdir(parents=True)
    job = {"input": f"{bucket}/waves", "store": f"{bucket}/store", "schedule": None}
    waits = {"retry_minutes": 0, "spark_idle_seconds": 300}
    (tables / "waves.yaml").write_text(yaml.safe_dump(SETTINGS | job | waits))
    return tables / "waves.yaml"


@pytest.fixture(scope="module")
def local_rows(folder, bucket):
    leanset.run(f"{bucket}/waves", folder / "local", **SETTINGS)
    return leanset.load(folder / "local")


@pytest.fixture(scope="module")
def spark(folder, bucket):
    with standalone_spark(folder) as spark:
        yield spark


@pytest.fixture(scope="module")
def airflow(folder, spark, table_file):
    with started_airflow(folder / "airflow", spark.url) as airflow:
        airflow.switch_on(REDUCE)
        yield airflow


@pytest.fixture(scope="module")
def night(airflow, spark):
    """Both DAGs' runs. The first Spark task is killed once its job has reached the cluster."""
    run = airflow.trigger(REDUCE)
    application = wait_for("a Spark job", lambda: spark.status().get("activeapps"))[0]
    driver = descendants(airflow.scheduler, "run_stage.py")
    arguments = [" ".join(process.cmdline()) for process in driver]
    (task,) = {process.parent() for process in driver} - set(driver)
    task.kill()
    wait_for("the driver to end", lambda: not any(map(alive, driver)), 60)
    reduced = airflow.finish(REDUCE, run)
    failed = [task["task_id"] for task in reduced if task["state"] == "failed"]
    assert not failed
    (training,) = wait_for("the second DAG", lambda: airflow.runs(TRAIN))
    trained = airflow.finish(TRAIN, training["dag_run_id"])
    return SimpleNamespace(
        tasks={task["task_id"]: task for task in reduced + trained},
        run=run,
        training=training,
        killed=application["id"],
        arguments=arguments,
    )


def test_a_trigger_with_no_date_ends_in_a_published_run(night, bucket):
    states = {name: task["state"] for name, task in night.tasks.items()}
    assert states.pop("size") == "skipped"
    assert set(states.values()) == {"success"}
    assert {"score_5", "select_5", "write", "run.publish"} <= states.keys()
    assert night.training["run_type"] == "asset_triggered"
    assert Store.at(f"{bucket}/store").existing().outcome().state == "published"


def test_the_dag_chooses_the_local_engines_rows(night, bucket, local_rows):
    assert len(local_rows) == 2400
    assert leanset.load(f"{bucket}/store").equals(local_rows)


def test_folds_are_scored_together_and_selected_in_order(night):
    scoring = [night.tasks[f"score_{fold}"] for fold in range(1, 6)]
    assert sorted(t["start_date"] for t in scoring)[1] < min(t["end_date"] for t in scoring)
    selecting = [night.tasks[f"select_{fold}"] for fold in range(1, 6)]
    assert all(a["end_date"] <= b["start_date"] for a, b in pairwise(selecting))


def test_a_killed_task_leaves_no_driver_and_is_retried(night, spark):
    assert len(night.arguments) == 2, "the JVM and its Python"
    assert night.tasks["prepare"]["try_number"] == 2
    assert night.killed in [application["id"] for application in spark.status()["completedapps"]]


def test_the_tasks_share_one_spark_application_which_ends_with_the_run(night, spark):
    wait_for("the application to end", lambda: not spark.status()["activeapps"], 120)
    assert len(spark.status()["completedapps"]) == 2, "the killed one, and its successor"


def test_a_folds_log_shows_its_own_rows_and_result(night, airflow):
    score, first, second = (
        airflow.log(REDUCE, night.run, task) for task in ("score_2", "select_1", "select_2")
    )
    assert set(re.findall(r"fold (\d).* \d+ rows", score)) == {"2"}
    assert "score 2: done" in score
    earlier, later = ({*map(int, re.findall(r"round (\d+) of", log))} for log in (first, second))
    assert min(later) == max(earlier) + 1
    assert "select 2: done" in second


def test_the_secret_key_appears_nowhere(night, folder, bucket):
    assert os.environ["AWS_SECRET_ACCESS_KEY"] == SECRET_KEY
    # These hold Airflow's database, with Params and XCom, and its and Spark's logs.
    written = [entry.location for place in (folder, bucket) for entry in locate(place).walk()]
    texts = {place.uri: bytes(place.read()) for place in written}
    assert any(b"Spark-Submit cmd" in text for text in texts.values())
    assert any(b"Spark Executor Command" in text for text in texts.values())
    assert [uri for uri, text in texts.items() if SECRET_KEY.encode() in text] == []
    assert SECRET_KEY not in " ".join(night.arguments)


def test_a_night_with_nothing_new_starts_no_spark_job(night, airflow):
    tasks = airflow.finish(REDUCE, airflow.trigger(REDUCE))
    assert {task["task_id"] for task in tasks if task["state"] != "skipped"} == {"begin"}
    assert len(airflow.runs(TRAIN)) == 1


def test_the_form_is_checked_before_spark_starts(airflow):
    body = {"logical_date": None, "conf": {"model": "sklearn.svm.SVC"}}
    assert airflow.client.post(f"/api/v2/dags/{REDUCE}/dagRuns", json=body).status_code == 400
    tasks = airflow.finish(REDUCE, airflow.trigger(REDUCE, store="elsewhere"))
    tried = [(t["task_id"], t["state"], t["try_number"]) for t in tasks if t["try_number"]]
    assert tried == [("begin", "failed", 1)]


def test_spark_chooses_the_same_rows_when_a_worker_is_killed(spark, bucket, table_file, local_rows):
    """It comes last, because the worker stays dead."""
    store = Store.at(f"{bucket}/spark-store")
    command = leanset_command("run", f"{bucket}/waves", store.location, "--config", table_file)
    command += ["--engine", "spark", "--master", spark.url, "--json"]
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}

    def scored():
        return [
            e
            for run in store.run_ids()
            for e in (store.folder(run).scratch.location / "scores").walk()
        ]

    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            wait_for("scoring", lambda: scored() or process.poll() is not None, pause=0.05)
            (victim, *_) = [w for w in spark.workers if descendants(w, "pyspark.daemon")]
            stop_family(victim, signal.SIGKILL)
            assert not store.folder(*store.run_ids()).has(MANIFEST), "it was still choosing rows"
            printed = process.communicate(timeout=600)[0]
        finally:
            process.kill()
    assert json.loads(printed)["state"] == "published"
    assert leanset.load(store.location.uri).equals(local_rows)
