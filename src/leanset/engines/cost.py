"""The time and peak memory of a piece of work."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import psutil
from msgspec import Struct

SAMPLE_SECONDS = 0.02


class Cost(Struct):
    seconds: float = 0.0
    peak_bytes: int = 0
    """The whole process's resident memory, sampled."""
    cpu_seconds: float = 0.0


def total(costs: Iterable[Cost]) -> Cost:
    """The cost of steps taken one after another."""
    steps = [Cost(), *costs]
    return Cost(
        sum(step.seconds for step in steps),
        max(step.peak_bytes for step in steps),
        sum(step.cpu_seconds for step in steps),
    )


@contextmanager
def measure() -> Iterator[Cost]:
    """Yields a cost that is complete when the block ends."""
    cost, process, ended = Cost(), psutil.Process(), threading.Event()

    def watch() -> None:
        while True:
            cost.peak_bytes = max(cost.peak_bytes, process.memory_info().rss)
            if ended.wait(SAMPLE_SECONDS):
                return

    watcher = threading.Thread(target=watch, daemon=True)
    start, cpu_start = time.perf_counter(), time.process_time()
    watcher.start()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        cost.cpu_seconds = time.process_time() - cpu_start
        ended.set()
        watcher.join()
