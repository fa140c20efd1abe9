"""Airflow on SQLite with local Spark and a local store, until Ctrl-C. No Docker is needed."""

import argparse
import http.client
import json
import os
import signal
import socket
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from deploy.env_file import ensure_secrets
from deploy.initialise import DEMO, prepare_airflow, write_demo_table
from leanset.engines.spark_session import require_java
from leanset.errors import LeansetError
from leanset.nightly.tables import FOLDERS_SETTING
from leanset.objects import locate

ROOT = Path(__file__).parents[1]
SERVICES = {"api-server": [], "scheduler": ["--skip-serve-logs"], "dag-processor": []}
START_SECONDS = 300


def airflow_environment(home: Path, port: int, master: str = "local[*]") -> dict[str, str]:
    """The variables of an Airflow that lives in `home` and listens on loopback only."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    secrets = ensure_secrets(home / "secrets.env")
    return {
        **os.environ,
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_ADMIN_PASSWORD": secrets["AIRFLOW_ADMIN_PASSWORD"],
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__API__SECRET_KEY": secrets["AIRFLOW_SECRET_KEY"],
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets["AIRFLOW_JWT_SECRET"],
        "AIRFLOW__CORE__FERNET_KEY": secrets["AIRFLOW_FERNET_KEY"],
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "dags"),
        "AIRFLOW__CORE__PLUGINS_FOLDER": str(ROOT / "plugins"),
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "5",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "logins.json"),
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": master}),
        FOLDERS_SETTING: os.pathsep.join([str(ROOT / "dags" / "tables"), str(home / "tables")]),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }


@contextmanager
def running(
    command: list[str], environment: Mapping[str, str], log: Path
) -> Iterator[psutil.Popen]:
    """A process that ends with the block, as does all that it has started."""
    with log.open("ab") as output:
        process = psutil.Popen(
            command, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        stop_family(process, signal.SIGTERM)


def stop_family(process: psutil.Process, first: signal.Signals) -> None:
    family = []
    with suppress(psutil.NoSuchProcess):
        family = [process, *process.children(recursive=True)]
    for sent in (first, signal.SIGKILL):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(sent)
        family = psutil.wait_procs(family, timeout=5)[1]


@contextmanager
def airflow(environment: Mapping[str, str]) -> Iterator[dict[str, psutil.Popen]]:
    """Airflow's three processes by name, once they are healthy."""
    home = Path(environment["AIRFLOW_HOME"])
    prepare_airflow(environment, environment["AIRFLOW_ADMIN_PASSWORD"])
    with ExitStack() as stack:
        services = {
            name: stack.enter_context(
                running(["airflow", name, *flags], environment, home / f"{name}.log")
            )
            for name, flags in SERVICES.items()
        }
        deadline = time.monotonic() + START_SECONDS
        while not _healthy(int(environment["AIRFLOW__API__PORT"])):
            if time.monotonic() > deadline:
                raise LeansetError(f"Airflow did not become healthy: see the logs in {home}")
            _watch(services, home)
        yield services


def _watch(services: dict[str, psutil.Popen], home: Path) -> None:
    time.sleep(1)
    for name, process in services.items():
        if process.poll() is not None:
            raise LeansetError(f"Airflow's {name} has stopped: see {home / name}.log")


def _healthy(port: int) -> bool:
    with suppress(OSError), closing(http.client.HTTPConnection("127.0.0.1", port, 10)) as server:
        server.request("GET", "/api/v2/monitor/health")
        health = json.load(server.getresponse())
        return all(health[part]["status"] == "healthy" for part in ("scheduler", "dag_processor"))
    return False


def _add_demo(home: Path) -> None:
    write_demo_table(locate(home / "waves"))
    values = yaml.safe_load(DEMO.read_text()) | {"input": "../waves", "store": "../waves-store"}
    locate(home / "tables" / DEMO.name).create(yaml.safe_dump(values, sort_keys=False).encode())


def serve(home: Path, port: int) -> None:
    require_java()
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise LeansetError(f"port {port} is taken: run `make airflow PORT={port + 1}`") from None
    environment = airflow_environment(home, port)
    _add_demo(home)
    print("Starting Airflow...", flush=True)
    with airflow(environment) as services:
        print(
            f"Airflow is at http://127.0.0.1:{port}\n"
            f"Log in as admin with the password {environment['AIRFLOW_ADMIN_PASSWORD']}\n"
            "Switch on leanset_reduce_demo to run the demo. Ctrl-C stops Airflow.",
            flush=True,
        )
        while True:
            _watch(services, home)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, default=ROOT / ".airflow", help="where all is kept")
    parser.add_argument("--port", type=int, default=8080)
    arguments = parser.parse_args()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve(arguments.home.absolute(), arguments.port)
    except LeansetError as error:
        raise SystemExit(f"leanset: {error}") from None


if __name__ == "__main__":
    main()
