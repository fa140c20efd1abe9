"""A Spark driver that runs the jobs of one run for the Airflow tasks on its machine.

Starting Spark and its Python workers takes ten seconds or more, and a run has up to thirteen jobs.
So the first task's driver stays, and takes the other tasks' jobs through a Unix socket.
"""

import logging
import os
import select
import shutil
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from leanset.engines.spark import SparkEngine
from leanset.errors import InputChanged, InputError, LeansetError, MissingDependency
from leanset.objects import Location
from leanset.pipeline.run import Run
from leanset.pipeline.runner import run_stages
from leanset.pipeline.stages import SELECTION, jobs

NAME_SETTING = "LEANSET_DRIVER"
IDLE_SETTING = "LEANSET_DRIVER_IDLE"
FIRST_CALL_SECONDS = 30
FINAL_ERRORS = (InputError, InputChanged, MissingDependency)
"""A retry cannot mend these: the first two have dropped their run."""

log = logging.getLogger(__name__)


class Request(Struct):
    job: str
    fold: int


class Logged(Struct, tag=True):
    level: int
    text: str


class Ended(Struct, tag=True):
    error: str | None = None
    final: bool = False


def socket_path(name: str) -> Path:
    """The task that starts a driver makes the folder, which only its user can enter."""
    return Path(tempfile.gettempdir(), name, "socket")


def roster(run: Run) -> Location:
    """Holds an empty file named after each driver that was started for the run, on any machine."""
    return run.scratch.location / "drivers"


def driver_names(run: Run) -> list[str]:
    return [entry.location.name for entry in roster(run).walk()]


class Driver(logging.Handler):
    """It runs each job in a thread, and sends the job's log to the task that asked for it."""

    def __init__(self, run: Run, idle_seconds: float) -> None:
        super().__init__()
        self._run, self._idle_seconds = run, idle_seconds
        self._tasks: dict[threading.Thread, socket.socket] = {}
        self._unfinished: set[threading.Thread] = set()
        self._spark, self._started = ExitStack(), False
        self._starting, self._sending = threading.Lock(), threading.Lock()

    def serve(self, name: str) -> bool:
        """Until no task needs it any more. Returns whether every job that it took succeeded."""
        with ExitStack() as stack:
            stack.push(self._spark)
            stack.callback(shutil.rmtree, socket_path(name).parent, ignore_errors=True)
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(str(socket_path(name)))
            listener.listen()
            self._take_jobs(listener)
        return not self._unfinished

    def _take_jobs(self, listener: socket.socket) -> None:
        jvm, drivers = os.getppid(), driver_names(self._run)
        deadline = time.monotonic() + FIRST_CALL_SECONDS
        while os.getppid() == jvm:
            ready = select.select([listener, *self._tasks.values()], [], [], 1)[0]
            if listener in ready:
                self._accept(listener)
            # A task sends nothing after its request, so a readable socket has been closed.
            for thread in [thread for thread, task in self._tasks.items() if task in ready]:
                self._tasks.pop(thread).close()
                deadline = time.monotonic() + self._idle_seconds
            if self._tasks:
                continue
            # A retry gets a fresh driver, and a killed task's job must not run on.
            if self._unfinished or time.monotonic() >= deadline:
                return
            # Another machine's driver may be waiting for the cores that this one holds.
            if self._started and not ready and driver_names(self._run) != drivers:
                return

    def _accept(self, listener: socket.socket) -> None:
        task = listener.accept()[0]
        with task.makefile("rb") as lines:
            request = lines.readline()
        thread = threading.Thread(target=self._answer, args=[task, request], daemon=True)
        self._tasks[thread] = task
        self._unfinished.add(thread)
        thread.start()

    def _answer(self, task: socket.socket, request: bytes) -> None:
        try:
            self._run_job(msgspec.json.decode(request, type=Request))
        except LeansetError as error:
            self._send(task, Ended(str(error), isinstance(error, FINAL_ERRORS)))
        except Exception as error:
            log.exception("The Spark driver met an unexpected error.")
            self._send(task, Ended(f"{type(error).__name__}: {error}"))
        else:
            self._unfinished.remove(threading.current_thread())
            self._send(task, Ended())

    def _run_job(self, request: Request) -> None:
        log.info("The Spark driver with process id %d has taken the job.", os.getpid())
        if request.job == SELECTION[-1].job:
            self._idle_seconds = 0
        with self._starting:
            if not self._started:
                self._spark.enter_context(SparkEngine())
                self._started = True
        # An engine adds up the cost of its work, so each job has its own, on the running context.
        with SparkEngine() as engine:
            run_stages(jobs(SELECTION)[request.job], self._run, engine, [request.fold])

    def emit(self, record: logging.LogRecord) -> None:
        tasks = dict(self._tasks)
        own = [task for thread, task in tasks.items() if thread.name == record.threadName]
        for task in own or tasks.values():
            self._send(task, Logged(record.levelno, self.format(record)))

    def _send(self, task: socket.socket, message: Logged | Ended) -> None:
        with self._sending, suppress(OSError):
            task.sendall(msgspec.json.encode(message) + b"\n")
