"""Finding or starting Spark, with a clear message for each way in which that fails."""

from __future__ import annotations

import functools
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import uuid
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from typing import IO, TYPE_CHECKING
from urllib.parse import urlsplit

from leanset.errors import InputError, LeansetError, MissingDependency

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext

JAVA_OPTIONS = "-XX:TieredStopAtLevel=1"
"""The JVMs only pass messages, so their optimising compiler would just take cores from tasks."""

_STARTING = threading.Lock()
_OWNER = "spark.leanset.owner"
_INSTALL_JAVA = (
    "install Java 17 or newer (apt install default-jre-headless, brew install openjdk@17) "
    "and put it on PATH, or set JAVA_HOME"
)


class SparkFailure(LeansetError):
    """Spark could not be reached, or gave up on a job."""


def require_pyspark() -> None:
    with suppress(metadata.PackageNotFoundError):
        # Airflow's Spark provider brings pyspark-client, which pip unpacks over pyspark's files.
        full, client = metadata.version("pyspark"), metadata.version("pyspark-client")
        if full != client:
            raise MissingDependency(
                f"pyspark {full} and pyspark-client {client} have overwritten each other: run "
                f"`pip uninstall pyspark-client; pip install --force-reinstall pyspark=={full}`"
            )
    try:
        import pyspark  # noqa: F401
    except ImportError:
        raise MissingDependency(
            'pyspark is not installed: run `pip install ".[spark]"` in your clone of leanset'
        ) from None


def require_java() -> None:
    """Looks where Spark's own scripts do."""
    home = os.environ.get("JAVA_HOME")
    if shutil.which(f"{home}/bin/java" if home else "java") is None:
        where = f"JAVA_HOME ({home}) holds none" if home else "there is none on PATH"
        raise MissingDependency(f"Spark needs Java, and {where}: {_INSTALL_JAVA}")


def is_local(master: str | None) -> bool:
    return str(master).partition("[")[0] == "local"


@contextmanager
def without_pandas_warning() -> Iterator[None]:
    """pyspark objects to a new pandas even where, as here, no row passes through pandas."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        yield


@contextmanager
def spark_context(master: str | None) -> Iterator[SparkContext]:
    """The context that is running, which is left running, or else one that lasts for the block."""
    require_pyspark()
    from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
    from pyspark import SparkContext

    if master is not None:
        _require_master(master)
    with ExitStack() as stack:
        stack.enter_context(without_pandas_warning())
        with _STARTING:
            _start_jvm()
        conf, on_interrupt = _conf(master), signal.getsignal(signal.SIGINT)
        try:
            context = SparkContext.getOrCreate(conf)
        except Py4JJavaError as error:
            raise SparkFailure(
                f"Spark did not start ({error.java_exception.getMessage()}): check the master, "
                "which looks like local[4], spark://HOST:7077 or yarn"
            ) from None
        if started := context.getConf().get(_OWNER) == conf.get(_OWNER):
            if threading.current_thread() is threading.main_thread():
                # Spark installs a Ctrl-C handler that fails once its context has stopped.
                stack.callback(signal.signal, signal.SIGINT, on_interrupt)
            stack.callback(context.stop)
            if is_local(context.master):
                # The JVM outlives a context, and would give workers the variables of its start.
                context.environment = os.environ | context.environment
        elif master not in (None, context.master):
            raise InputError(
                f"Spark is already running on {context.master}, not {master}: "
                "leave the master out, or stop that session"
            )
        # Spark's default, the python3 on PATH, seldom has leanset. A cluster session that its
        # owner has set up is the exception.
        if context.pythonExec == "python3" and (started or is_local(context.master)):
            stack.callback(setattr, context, "pythonExec", context.pythonExec)
            context.pythonExec = os.environ.get("PYSPARK_PYTHON", sys.executable)
        yield context


def _conf(master: str | None) -> SparkConf:
    """What spark-submit or spark-defaults.conf has set stands."""
    from pyspark import SparkConf

    conf = SparkConf().set(_OWNER, uuid.uuid4().hex)
    if conf.get("spark.app.name") in (None, "pyspark-shell"):
        conf.setAppName("leanset")
    master = master or conf.get("spark.master", "local[*]")
    conf.setMaster(master).setIfMissing("spark.ui.enabled", "false")
    conf.setIfMissing("spark.executor.defaultJavaOptions", JAVA_OPTIONS)
    if is_local(master):
        conf.setIfMissing("spark.driver.host", "127.0.0.1")
    return conf


def _require_master(master: str) -> None:
    """Spark itself knocks at a standalone master for a minute, and then blames something else."""
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").split(","):
        with suppress(OSError, ValueError):
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port or 0), timeout=10).close()
            return
    raise SparkFailure(
        f"no Spark master answers at {master}: start it, or check the address (spark://HOST:PORT)"
    )


@functools.cache
def _start_jvm() -> None:
    """Unless there is one. It logs to a temporary file, so the terminal shows only leanset."""
    from pyspark import SparkContext
    from pyspark.errors import PySparkRuntimeError

    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            with _inherited_by_a_jvm(log):
                # This is the one public call that starts the JVM without a context.
                SparkContext.setSystemProperty("leanset", "true")
        except PySparkRuntimeError:
            require_java()
            log.seek(0)
            said = " ".join(log.read().split())[:300]
            raise MissingDependency(
                f"Java could not start Spark ({said}): {_INSTALL_JAVA}"
            ) from None


@contextmanager
def _inherited_by_a_jvm(log: IO[str]) -> Iterator[None]:
    """pyspark has no public way to give its JVM options or streams other than this process's."""
    with ExitStack() as stack:
        options = os.environ.get("SPARK_SUBMIT_OPTS", "")
        stack.callback(os.environ.__setitem__, "SPARK_SUBMIT_OPTS", options)
        os.environ["SPARK_SUBMIT_OPTS"] = f"{JAVA_OPTIONS} {options}"
        for stream in (1, 2):
            stack.callback(os.close, saved := os.dup(stream))
            stack.callback(os.dup2, saved, stream)
            os.dup2(log.fileno(), stream)
        yield
