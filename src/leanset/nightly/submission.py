"""How a task gets its job to a Spark driver: one that is running here, or else a new one."""

import logging
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

import msgspec
from airflow.providers.apache.spark.hooks.spark_submit import SparkSubmitHook

from leanset.engines.spark import WAIT_SETTING
from leanset.engines.spark_session import SparkFailure, require_java
from leanset.errors import InputError, MissingDependency
from leanset.nightly.driver import (
    IDLE_SETTING,
    NAME_SETTING,
    Ended,
    Logged,
    Request,
    driver_names,
    roster,
    socket_path,
)
from leanset.pipeline.run import Run

log = logging.getLogger(__name__)


class Submission:
    def __init__(self, run: Run, request: Request) -> None:
        self._run, self._request = run, request
        self._socket: socket.socket | None = None
        self._cancelled = False

    def to_running_driver(self) -> bool:
        """Whether there was one, in which case the job is done."""
        return any(map(self._hand_to, driver_names(self._run)))

    def to_new_driver(
        self, hook: SparkSubmitHook, application: str, idle_seconds: float, wait_seconds: int
    ) -> None:
        environment = {
            WAIT_SETTING: str(wait_seconds),
            **os.environ,
            "PATH": _path_to_spark(application),
            "PYSPARK_DRIVER_PYTHON": sys.executable,
            IDLE_SETTING: str(idle_seconds),
            NAME_SETTING: (name := Path(tempfile.mkdtemp(prefix="leanset-")).name),
        }
        (roster(self._run) / name).create(b"")
        exited: Future[None] = Future()

        def submit() -> None:
            try:
                # The hook's own `env_vars` never reach a client-mode driver on Kubernetes. The
                # driver outlives the task, so it shares neither its input nor its process group.
                hook.submit(
                    application, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
                )
                exited.set_result(None)
            except Exception as error:
                exited.set_exception(error)
            shutil.rmtree(socket_path(name).parent, ignore_errors=True)

        threading.Thread(target=submit, daemon=True).start()
        while not self._hand_to(name):
            if wait([exited], 0.1).done:
                raise SparkFailure(
                    "spark-submit ended before the job began: its output above says why"
                ) from exited.exception()
        if not idle_seconds:
            wait([exited], 30)

    def cancel(self) -> None:
        """The driver ends the job once it sees that the task has gone."""
        self._cancelled = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _hand_to(self, name: str) -> bool:
        """False if that driver is on another machine, not ready yet, or has ended."""
        taken = False
        self._require_wanted()
        with socket.socket(socket.AF_UNIX) as self._socket, suppress(OSError):
            self._socket.connect(str(socket_path(name)))
            self._socket.sendall(msgspec.json.encode(self._request) + b"\n")
            with self._socket.makefile("rb") as lines:
                for line in lines:
                    taken = True
                    match msgspec.json.decode(line, type=Logged | Ended):
                        case Logged(level, text):
                            log.log(level, "%s", text)
                        case Ended(None):
                            return True
                        case Ended(error, final):
                            raise (InputError if final else SparkFailure)(error)
        self._require_wanted()
        if taken:
            raise SparkFailure(
                "the Spark driver ended mid-job: it was killed, or ran out of memory"
            )
        return False

    def _require_wanted(self) -> None:
        if self._cancelled:
            raise SparkFailure("the task was stopped before its job had ended")


def _path_to_spark(application: str) -> str:
    """The PATH on which spark-submit is found, once all that it needs is known to be there."""
    require_java()
    path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    if shutil.which("spark-submit", path=path) is None:
        raise MissingDependency(
            'spark-submit is not on PATH: run `pip install ".[airflow]"` in your clone'
        )
    if not Path(application).is_file():
        raise MissingDependency(f"{application} is missing: put spark_jobs/ beside dags/")
    return path
