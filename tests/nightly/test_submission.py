"""Tasks that hand their jobs to real Spark drivers on a local master, without a scheduler."""

import gc
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pyspark
import pytest
from airflow.providers.apache.spark.hooks import spark_submit
from airflow.sdk.exceptions import AirflowException, AirflowFailException

import leanset
from leanset.nightly.driver import driver_names, roster, socket_path
from leanset.store.runs import Store
from leanset.workflows.begin import reopen
from tests.nightly.cluster import alive, descendants, wait_for
from tests.nightly.test_dags import ROOT, load_dags
from tests.nightly.test_tasks import begin, execute, written

# The provider leaves the pipe from spark-submit open.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed file:ResourceWarning")


def connect_to(master, monkeypatch):
    connection = {"conn_type": "spark", "host": master}
    monkeypatch.setenv("AIRFLOW_CONN_SPARK_DEFAULT", json.dumps(connection))


def _is_retried(error):
    return not isinstance(error, AirflowFailException)


def drivers():
    return [process for process in descendants(psutil.Process(), "run_stage.py") if alive(process)]


@pytest.fixture(autouse=True)
def _local_master(monkeypatch, caplog):
    caplog.set_level("INFO", "leanset")
    connect_to("local[1]", monkeypatch)
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    earlier = set(threading.enumerate())
    yield
    try:
        wait_for("every driver to end", lambda: not drivers(), 60)
    finally:
        for process in drivers():
            process.kill()
        for thread in set(threading.enumerate()) - earlier:
            thread.join(10)
        gc.collect()


def test_one_driver_does_every_job_and_ends_with_the_last(add_table, caplog, tmp_path):
    table = add_table(method="committee", spark_idle_seconds=3600)
    named = begin(table)
    execute("prepare", named)
    (name,) = driver_names(reopen(table.store(), named["run"]))
    execute("fit", named)
    dags = load_dags()
    with ThreadPoolExecutor(5) as pool:
        list(pool.map(lambda fold: execute(f"score_{fold}", named, dags), range(1, 6)))
    for fold in range(1, 6):
        execute(f"select_{fold}", named)
    assert execute("write", named) == [named]
    taken = re.findall(r"process id (\d+) has taken", caplog.text)
    assert (len(taken), len(set(taken))) == (13, 1)
    wait_for("the driver to end", lambda: not socket_path(name).parent.exists(), 120)

    local = add_table("local", method="committee")
    expected = leanset.load(local.store(), run=written(local)["run"])
    assert leanset.load(table.store(), run=named["run"]).equals(expected)


def test_a_driver_gives_way_to_another_machines_and_is_replaced(add_table, caplog):
    table = add_table(spark_idle_seconds=3600)
    named = begin(table)
    execute("prepare", named)
    (roster(reopen(table.store(), named["run"])) / "leanset-elsewhere").create(b"")
    wait_for("the driver to end", lambda: not drivers(), 120)
    add_table(spark_idle_seconds=0)
    execute("select_1", named)
    assert len(set(re.findall(r"process id (\d+) has taken", caplog.text))) == 2


def test_bad_input_fails_with_its_message_and_no_retry(add_table):
    table = add_table(label="species", spark_idle_seconds=3600)
    with pytest.raises(AirflowFailException, match="'species'"):
        execute("prepare", begin(table))
    assert Store.at(table.store()).run_ids() == []


def test_the_spark_job_also_runs_one_stage_without_airflow(add_table):
    table = add_table()
    run = reopen(table.store(), begin(table)["run"])
    submit = [Path(sys.executable).with_name("spark-submit"), "--master", "local[1]"]
    job = [ROOT / "spark_jobs" / "run_stage.py", table.store(), run.id, "prepare"]
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "SPARK_HOME": pyspark.__path__[0]}
    subprocess.run(submit + job, env=environment, check=True, capture_output=True, timeout=600)
    assert run.has_finished("partition")


def test_a_task_that_is_told_to_stop_hangs_up_on_its_driver(add_table):
    """A socket stands in for a driver whose job never ends."""
    table = add_table()
    named, dags = begin(table), load_dags()
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(str(socket_path(folder)), family=socket.AF_UNIX) as listener,
        ThreadPoolExecutor(1) as pool,
    ):
        (roster(reopen(table.store(), named["run"])) / Path(folder).name).create(b"")
        running = pool.submit(execute, "prepare", named, dags)
        listener.settimeout(60)
        with listener.accept()[0] as task, task.makefile("rb") as lines:
            task.settimeout(60)
            assert json.loads(lines.readline()) == {"job": "prepare", "fold": 0}
            dags["leanset_reduce_flowers"].get_task("prepare").on_kill()
            assert lines.read() == b""
        with pytest.raises(AirflowException, match="stopped", check=_is_retried):
            running.result(60)


def test_a_kubernetes_driver_gets_its_settings_and_the_files_conf(add_table, monkeypatch, tmp_path):
    """A script stands in for spark-submit, and ends without starting a driver."""
    script = tmp_path / "bin" / "spark-submit"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\n{{ env; printf "%s\\n" "$@"; }} > "{tmp_path}/given"\nexit 1\n')
    script.chmod(0o700)
    monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)
    monkeypatch.setattr(spark_submit, "kube_client", object(), raising=False)
    connect_to("k8s://https://127.0.0.1:1", monkeypatch)
    conf = {"spark.executor.memoryOverhead": "2g", "spark.ui.enabled": True, "spark.cores.max": 3}
    named = begin(add_table(spark_conf=conf, total_cores=8, executor_memory="3g"))
    with pytest.raises(AirflowException, match="spark-submit ended", check=_is_retried):
        execute("prepare", named)
    assert set((tmp_path / "given").read_text().splitlines()) >= {
        f"PYSPARK_DRIVER_PYTHON={sys.executable}",
        "LEANSET_SPARK_WAIT=10800",
        "spark.executor.memoryOverhead=2g",
        "spark.executor.memory=3g",
        "spark.ui.enabled=true",
        "spark.cores.max=3",
        "client",
    }


def test_a_missing_connection_names_the_fix(add_table):
    with pytest.raises(AirflowFailException, match=r"no connection 'absent'.*Admin > Connections"):
        execute("prepare", begin(add_table(spark_connection="absent")))


def test_missing_java_names_the_fix(add_table, monkeypatch, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(AirflowFailException, match="install Java 17"):
        execute("prepare", begin(add_table()))
