"""Giving up on a cluster that runs none of a job's tasks. Spark itself would wait for ever."""

from __future__ import annotations

import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from leanset.engines.spark_session import SparkFailure, is_local
from leanset.errors import InputError

if TYPE_CHECKING:
    from pyspark import SparkContext

WAIT_SETTING = "LEANSET_SPARK_WAIT"
WAIT_SECONDS = 120


def wait_seconds() -> int:
    text = os.environ.get(WAIT_SETTING, str(WAIT_SECONDS))
    if not text.isdecimal():
        raise InputError(f"{WAIT_SETTING} is {text!r}: set it to a whole number of seconds")
    return int(text)


@contextmanager
def unless_starved(context: SparkContext, seconds: int) -> Iterator[None]:
    """Cancel the block's jobs once the application has had no running task for so long."""
    if is_local(context.master):
        yield
        return
    tag, ended, starved = f"leanset-{uuid.uuid4()}", threading.Event(), threading.Event()

    def watch() -> None:
        fed, before = time.monotonic(), (0, 0)
        while not ended.wait(1):
            running, finished = now = _tasks(context)
            if running or (finished and now != before):
                fed, before = time.monotonic(), now
            elif time.monotonic() - fed > seconds:
                starved.set()
                context.cancelJobsWithTag(tag)

    watcher = threading.Thread(target=watch, daemon=True)
    context.addJobTag(tag)
    watcher.start()
    try:
        yield
    except SparkFailure:
        if not starved.is_set():
            raise
        raise SparkFailure(
            f"{context.master} gave leanset no executor in {seconds} s: start a worker with free "
            f"cores and memory, or set {WAIT_SETTING} to the seconds to wait on a busy cluster"
        ) from None
    finally:
        ended.set()
        watcher.join()
        context.removeJobTag(tag)


def _tasks(context: SparkContext) -> tuple[int, int]:
    """The running and the finished tasks of active stages. The counts may lag by ten seconds."""
    tracker = context.statusTracker()
    stages = [stage for stage in map(tracker.getStageInfo, tracker.getActiveStageIds()) if stage]
    return sum(s.numActiveTasks for s in stages), sum(s.numCompletedTasks for s in stages)
