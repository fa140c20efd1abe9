"""Where work runs. An engine maps a function over units of work, and shuffles rows."""

from leanset.engines.base import Engine
from leanset.engines.local import LocalEngine
from leanset.errors import InputError

__all__ = ["Engine", "LocalEngine", "build_engine"]


def build_engine(name: str, master: str | None = None, workers: int | None = None) -> Engine:
    """The engine that `--engine`, `--master` and `--workers` ask for. Enter it with `with`."""
    if name == "spark":
        if workers is not None:
            raise InputError("workers sets the local engine's threads: on Spark, set the master")
        from leanset.engines.spark import SparkEngine

        return SparkEngine(master)
    if name != "local":
        raise InputError(f"there is no engine {name!r}: choose local or spark")
    if master is not None:
        raise InputError("a master is only for Spark: add --engine spark, or leave it out")
    return LocalEngine(workers)
