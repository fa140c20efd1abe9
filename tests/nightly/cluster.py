"""The nightly system as real processes on loopback: SeaweedFS, standalone Spark and Airflow."""

import os
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
import pyspark

from deploy.local import airflow, airflow_environment, running
from leanset.engines.spark_session import JAVA_OPTIONS
from tests.s3_servers import free_ports

SPARK_CLASS = str(Path(pyspark.__file__).parent / "bin" / "spark-class")


def wait_for(what, find, seconds=300, pause=0.5):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(pause)
    return found


def descendants(process, word):
    """The live processes below one of ours whose command line holds the word."""
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if word in " ".join(child.cmdline()):
                found.append(child)
    return found


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@dataclass
class Spark:
    url: str
    status_url: str
    workers: list

    def status(self):
        # While it starts, the master answers with a line of text.
        with suppress(httpx.HTTPError, ValueError):
            return httpx.get(self.status_url, trust_env=False, timeout=30).json()
        return {"aliveworkers": -1}


@contextmanager
def standalone_spark(folder, workers=2):
    """Workers inherit this process's S3 settings, as on a cluster they would have their own."""
    port, page, *pages = free_ports(2 + workers)
    url = f"spark://127.0.0.1:{port}"
    environment = os.environ | {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_JAVA_OPTS": f"{JAVA_OPTIONS} -Dspark.master.rest.enabled=false",
    }

    def start(name, kind, page, *flags):
        command = [SPARK_CLASS, f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1"]
        command += ["--webui-port", str(page), *flags]
        return stack.enter_context(running(command, environment, folder / f"{name}.log"))

    with ExitStack() as stack:
        start("master", "master.Master", page, "--port", str(port))
        spark = Spark(url, f"http://127.0.0.1:{page}/json/", [])
        wait_for("the Spark master", lambda: spark.status()["aliveworkers"] == 0)
        for number, own_page in enumerate(pages):
            flags = ["--cores", "1", "--memory", "1g", "--work-dir", str(folder / f"work{number}")]
            spark.workers.append(start(f"worker{number}", "worker.Worker", own_page, *flags, url))
        wait_for("the Spark workers", lambda: spark.status()["aliveworkers"] == workers)
        yield spark


@dataclass
class Airflow:
    url: str
    password: str
    scheduler: psutil.Process
    client: httpx.Client

    def call(self, method, path, body=None):
        response = self.client.request(method, f"/api/v2/{path}", json=body)
        assert response.is_success, response.text
        return response.json()

    def switch_on(self, dag):
        wait_for(f"the DAG {dag}", lambda: self.client.get(f"/api/v2/dags/{dag}").is_success)
        self.call("PATCH", f"dags/{dag}", {"is_paused": False})

    def trigger(self, dag, **conf):
        body = {"logical_date": None, "conf": conf}
        return self.call("POST", f"dags/{dag}/dagRuns", body)["dag_run_id"]

    def runs(self, dag):
        return self.call("GET", f"dags/{dag}/dagRuns")["dag_runs"]

    def log(self, dag, run, task, map_index=-1):
        path = f"dags/{dag}/dagRuns/{run}/taskInstances/{task}/logs/1?map_index={map_index}"
        return "\n".join(line["event"] for line in self.call("GET", path)["content"])

    def finish(self, dag, run, seconds=1200):
        """The run's tasks, once the run has ended."""
        path = f"dags/{dag}/dagRuns/{run}"
        wait_for(f"{dag} to end", lambda: self.call("GET", path)["end_date"], seconds, pause=2)
        return self.call("GET", f"{path}/taskInstances")["task_instances"]


@contextmanager
def started_airflow(home, master, **settings):
    (port,) = free_ports(1)
    environment = airflow_environment(home, port, master) | settings
    environment["LEANSET_TABLES"] = str(home / "tables")
    url, password = f"http://127.0.0.1:{port}", environment["AIRFLOW_ADMIN_PASSWORD"]
    # The server closes idle connections, which would race with the next request.
    options = {"trust_env": False, "timeout": 120, "headers": {"Connection": "close"}}
    with airflow(environment) as services, httpx.Client(base_url=url, **options) as client:
        login = client.post("/auth/token", json={"username": "admin", "password": password})
        client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
        yield Airflow(url, password, services["scheduler"], client)


def leanset_command(*arguments):
    return [sys.executable, "-m", "leanset", *map(str, arguments)]
