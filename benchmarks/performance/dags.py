"""The time of the demo table's two DAGs under `make airflow`, here and at an earlier commit.

python -m benchmarks.performance.dags --against 9b535eb
"""

import argparse
import io
import os
import re
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import httpx
import psutil

ROOT = Path(__file__).parents[2]
DAGS = ("leanset_reduce_demo", "leanset_train_demo")


class CpuMeter:
    """Samples all that a process has started, orphans included. Nothing waits for Spark's driver
    or workers, so the kernel does not add their time to a parent's."""

    def __init__(self, root: psutil.Process) -> None:
        self._seen = dict.fromkeys(root.children(recursive=True), 0.0)

    def read(self) -> float:
        family = {process.pid for process in self._seen if process.is_running()}
        for process in psutil.process_iter(["ppid", "cpu_times"]):
            if family & {process.pid, process.info["ppid"]} and process.info["cpu_times"]:
                family.add(process.pid)
                self._seen[process] = sum(process.info["cpu_times"][:2])
        return sum(self._seen.values())

    def wait(self, seconds: float) -> None:
        for _ in range(round(seconds / 0.25)):
            time.sleep(0.25)
            self.read()


@contextmanager
def airflow(tree: Path, home: Path, engine: str) -> Iterator[tuple[httpx.Client, CpuMeter]]:
    """`make airflow` with the code in `tree`, once numba has compiled that code."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    place: dict[str, Any] = {"cwd": tree, "env": os.environ | {"PYTHONPATH": str(tree / "src")}}
    serve = [sys.executable, "-m", "deploy.local", "--home", str(home), "--port", str(port)]
    with psutil.Popen(serve, stdout=subprocess.PIPE, text=True, **place) as server:
        try:
            logins = (re.search(r"password (\S+)", line) for line in server.stdout)
            login = {"username": "admin", "password": next(filter(None, logins))[1]}
            table = home / "tables" / "demo.yaml"
            warm = ["-m", "leanset", "run", home / "waves", home / "warm", "--config", table]
            subprocess.run([sys.executable, *warm], capture_output=True, check=True, **place)
            table.write_text(f"{table.read_text()}engine: {engine}\n")
            options = {"trust_env": False, "timeout": 120, "headers": {"Connection": "close"}}
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as client:
                token = client.post("/auth/token", json=login).json()["access_token"]
                client.headers["Authorization"] = f"Bearer {token}"
                yield client, CpuMeter(server)
        finally:
            server.terminate()


def time_dags(name: str, tree: Path, engine: str, tasks: bool) -> None:
    with tempfile.TemporaryDirectory() as home, airflow(tree, Path(home), engine) as (api, meter):
        while not api.get(f"/api/v2/dags/{DAGS[1]}").is_success:
            time.sleep(1)
        api.patch(f"/api/v2/dags/{DAGS[0]}", json={"is_paused": False}).raise_for_status()
        for dag in DAGS:
            before, runs = meter.read(), f"/api/v2/dags/{dag}/dagRuns"
            while not (ended := [r for r in api.get(runs).json()["dag_runs"] if r["end_date"]]):
                meter.wait(2)
            (run,), cpu = ended, meter.read() - before
            print(f"| {name} | {dag} | {run['state']} | {_seconds(run):.0f} | {cpu:.0f} |")
            listed = api.get(f"{runs}/{run['dag_run_id']}/taskInstances").json()["task_instances"]
            for task in sorted(listed, key=lambda task: task["start_date"]) if tasks else []:
                print(f"| | {task['task_id']} | {task['state']} | {_seconds(task):.1f} | |")
            if run["state"] != "success":
                raise SystemExit(f"{dag} failed: run `make airflow` to see its logs")


def _seconds(run: dict[str, Any]) -> float:
    start, end = (datetime.fromisoformat(run[key]) for key in ("start_date", "end_date"))
    return (end - start).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="COMMIT", help="also time this commit, on Spark")
    parser.add_argument("--engines", nargs="*", default=["spark", "local"])
    parser.add_argument("--tasks", action="store_true", help="also print each task's time")
    arguments = parser.parse_args()
    print("| Code | DAG | State | Seconds | CPU seconds |\n|---|---|---|---|---|")
    if arguments.against:
        archive = subprocess.check_output(["git", "archive", arguments.against], cwd=ROOT)
        with (
            tempfile.TemporaryDirectory() as tree,
            tarfile.open(fileobj=io.BytesIO(archive)) as tar,
        ):
            tar.extractall(tree)
            time_dags(arguments.against, Path(tree), "spark", arguments.tasks)
    for engine in arguments.engines:
        time_dags(f"engine: {engine}", ROOT, engine, arguments.tasks)


if __name__ == "__main__":
    main()
