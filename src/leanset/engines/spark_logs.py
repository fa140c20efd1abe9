"""Carries the records of leanset's loggers from Spark's tasks to the driver's `logging`."""

from __future__ import annotations

import json
import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leanset.engines.spark_session import is_local

if TYPE_CHECKING:
    from pyspark import Accumulator, SparkContext

POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Relay:
    """The task's end. It sends each record of `level` or above as a line of JSON."""

    send: Callable[[str], None]
    level: int
    thread: str
    """The driver's thread that asked for the work. Records bear its name."""

    @contextmanager
    def attached(self) -> Iterator[None]:
        logger, handler = logging.getLogger("leanset"), _Sender(self)
        level, propagate = logger.level, logger.propagate
        logger.addHandler(handler)
        logger.setLevel(self.level)
        logger.propagate = False
        try:
            yield
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate


class _Sender(logging.Handler):
    def __init__(self, relay: Relay) -> None:
        super().__init__()
        self._relay = relay

    def emit(self, record: logging.LogRecord) -> None:
        text = {"msg": self.format(record), "args": None, "exc_info": None, "exc_text": None}
        fields = vars(record) | text | {"threadName": self._relay.thread}
        self._relay.send(json.dumps(fields, default=str) + "\n")


@contextmanager
def relayed_logs(context: SparkContext) -> Iterator[Relay]:
    """Records arrive as they are logged on a local master, and as each task ends on a cluster."""
    with _through_a_file() if is_local(context.master) else _through_spark(context) as send:
        yield Relay(send, _lowest_level(), threading.current_thread().name)


def _lowest_level() -> int:
    names = [name for name in list(logging.root.manager.loggerDict) if name.startswith("leanset.")]
    levels = [logging.getLogger(name).getEffectiveLevel() for name in ("leanset", *names)]
    return max(min(levels), 1)  # In the task, 0 would stand for the root logger's level.


def _log(line: str) -> None:
    record = logging.makeLogRecord(json.loads(line))
    logger = logging.getLogger(record.name)
    if logger.isEnabledFor(record.levelno):
        logger.handle(record)


@contextmanager
def _through_a_file() -> Iterator[Callable[[str], None]]:
    ended = threading.Event()

    def follow() -> None:
        unfinished, last = b"", False
        while not last:
            last = ended.wait(POLL_SECONDS)
            *lines, unfinished = (unfinished + file.read()).split(b"\n")
            for line in lines:
                _log(line.decode())

    with tempfile.NamedTemporaryFile("rb", prefix="leanset-") as file:
        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield partial(_append, Path(file.name))
        finally:
            ended.set()
            follower.join()


def _append(path: Path, line: str) -> None:
    with path.open("ab", buffering=0) as file:
        file.write(line.encode())


@contextmanager
def _through_spark(context: SparkContext) -> Iterator[Callable[[str], None]]:
    """An accumulator needs no port beside those that Spark already has open."""
    param: Any = _Lines()
    yield partial(_accumulate, context.accumulator(None, param))


def _accumulate(lines: Accumulator[Any], line: str) -> None:
    lines.add([line])


class _Lines:
    """An `AccumulatorParam`. A task starts from a list; the driver has None, and logs at once."""

    def zero(self, _initial: None) -> list[str]:
        return []

    def addInPlace(self, held: list[str] | None, lines: list[str]) -> list[str] | None:
        if held is None:
            for line in lines:
                _log(line)
        else:
            held.extend(lines)
        return held
