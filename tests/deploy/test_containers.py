"""Two nights in the real containers. docs/containers.md says what is stood in for."""

from contextlib import contextmanager

import httpx
import pytest
import yaml

import leanset
from leanset.io.writing import to_parquet
from leanset.objects import locate
from leanset.store.runs import Store
from tests.deploy.stack import engine_answers, prepared_stack, run
from tests.nightly.cluster import Airflow, wait_for
from tests.s3_servers import pointed_at
from tests.samples import manifest, separable

pytestmark = pytest.mark.system

INPUT, STORE = "s3://leanset-demo/orders/", "s3://leanset-demo/orders-store"
REDUCE, TRAIN = "leanset_reduce_orders", "leanset_train_orders"
SETTINGS = {"label": "label", "keep": 0.1, "shard_rows": 4000, "ignore": ["id"]}
PATIENCE = 1800


@contextmanager
def started(stack, **table):
    """Yields Airflow, with this process's S3 settings pointed at the stack."""
    job = {"input": INPUT, "store": STORE, "schedule": None, "retry_minutes": 0}
    file = stack.folder / "dags" / "tables" / "orders.yaml"
    file.touch(0o600)
    file.write_text(yaml.safe_dump(SETTINGS | job | table))
    password = stack.up().split()[-1]
    keys = stack.secrets["S3_ACCESS_KEY"], stack.secrets["S3_SECRET_KEY"]
    options = {"trust_env": False, "timeout": 300, "headers": {"Connection": "close"}}
    with (
        httpx.Client(base_url=stack.airflow_url, **options) as client,
        pointed_at(stack.s3_url, *keys),
    ):
        login = client.post("/auth/token", json={"username": "admin", "password": password})
        client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
        yield Airflow(stack.airflow_url, password, None, client)


def upload(day, rows):
    locate(f"{INPUT}day-{day}.parquet").create(to_parquet(separable(rows, day, 10_000 * day)))


def kill_a_busy_worker(stack, airflow, dag_run):
    """Waits until both workers have run tasks, and kills one that is running some now."""
    workers, seen = stack.containers("spark-worker"), set()
    assert len(workers) == 2
    assert {run("docker", "inspect", "--format", "{{.Mounts}}", w) for w in workers} == {"[]\n"}

    def victim():
        ended = airflow.call("GET", f"dags/{REDUCE}/dagRuns/{dag_run}")["end_date"]
        assert not ended, f"the run ended when {len(seen)} workers had been seen at work"
        busy = [w for w in workers if "pyspark.daemon" in run("docker", "top", w, check=False)]
        seen.update(busy)
        return busy[0] if busy and len(seen) == 2 else None

    run("docker", "kill", wait_for("tasks on both workers", victim, PATIENCE))


def finish_night(stack, airflow, dag_run, night):
    def finish(dag, dag_run):
        states = {t["task_id"]: t["state"] for t in airflow.finish(dag, dag_run, PATIENCE)}
        if not set(states.values()) <= {"success", "skipped"}:
            tails = "tail -n 25 /opt/airflow/state/logs/dag_id=*/*/*/*.log"
            logs = stack.compose("exec", "-T", "scheduler", "sh", "-c", tails)
            pytest.fail(f"{states}\n{logs}")

    finish(REDUCE, dag_run)
    trainings = wait_for("the second DAG", lambda: airflow.runs(TRAIN)[night - 1 :], PATIENCE)
    finish(TRAIN, trainings[0]["dag_run_id"])


def assert_published_as_locally(stack):
    """The local engine runs in a container too, as this machine's libraries may round otherwise."""
    local_store = f"{STORE}-local"
    command = ["leanset", "run", INPUT, local_store, "--config", "dags/tables/orders.yaml"]
    stack.compose("exec", "-T", "scheduler", *command, "--engine", "local")
    assert Store.at(STORE).existing().outcome().state == "published"
    assert leanset.load(STORE).equals(leanset.load(local_store))


def test_two_nights_survive_a_lost_worker_and_a_restart(tmp_path):
    if not engine_answers():
        pytest.skip("no Docker engine answers")
    with prepared_stack(tmp_path) as stack:
        with started(stack) as airflow:
            upload(0, 4000)
            upload(1, 4000)
            airflow.switch_on(REDUCE)
            first = airflow.trigger(REDUCE)
            kill_a_busy_worker(stack, airflow, first)
            finish_night(stack, airflow, first, night=1)
            assert_published_as_locally(stack)
            assert len(leanset.load(STORE)) == 800
            (published,) = Store.at(STORE).run_ids()
            assert airflow.client.get(f"/leanset/orders/{published}/report.html").is_success

        stack.make("down")
        assert stack.containers("--all") == []

        # The first night has shown Spark, whose JVMs take most of a night's time.
        with started(stack, engine="local") as airflow:
            runs = [(found["dag_run_id"], found["state"]) for found in airflow.runs(REDUCE)]
            assert runs == [(first, "success")]
            assert Store.at(STORE).existing().id == published
            upload(2, 3000)
            finish_night(stack, airflow, airflow.trigger(REDUCE), night=2)
            assert_published_as_locally(stack)
            assert Store.at(STORE).existing().id != published
            assert manifest(STORE).counts.read == 3000
