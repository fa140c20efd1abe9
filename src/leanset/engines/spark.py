"""The engine for a cluster. Spark schedules the units, and shuffles rows between them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

from leanset.arrays import Result, Unit, serial
from leanset.engines.base import Engine, Gather, Scatter, Summary
from leanset.engines.blas import single_threaded_blas
from leanset.engines.cost import Cost, measure, total
from leanset.engines.scratch import Scratch
from leanset.engines.spark_logs import Relay, relayed_logs
from leanset.engines.spark_session import SparkFailure, is_local, spark_context
from leanset.engines.spark_shuffle import gather_bucket, scatter_batches
from leanset.engines.spark_task import Answer, Batch, pack, run_batches
from leanset.engines.spark_waiting import WAIT_SETTING, unless_starved, wait_seconds
from leanset.errors import LeansetError
from leanset.objects import TransientFault

if TYPE_CHECKING:
    from pyspark import RDD

__all__ = ["WAIT_SETTING", "SparkEngine"]

TASKS_PER_CORE = 4
"""A task costs tens of milliseconds, but a few to a core even out units of unlike size."""
CLUSTER_TASKS = 200
"""A cluster reports two cores until its executors have joined, so a map may always have these."""


class SparkEngine(Engine):
    """Uses the Spark session that is running, or starts one on `master` for the `with` block."""

    remote = True

    def __init__(self, master: str | None = None) -> None:
        self.within = serial
        self._master = master
        self._wait = wait_seconds()
        self._held = ExitStack()
        self._costs: list[Cost] = []

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._context = stack.enter_context(spark_context(self._master))
            stack.enter_context(single_threaded_blas())
            self._held = stack.pop_all()
        return self

    def __exit__(self, *failure: object) -> None:
        self._held.close()

    def map(self, work: Callable[[Unit], Result], units: Sequence[Unit], /) -> list[Result]:
        if not len(units):
            return []
        packed, batches = self._batches(work, units)
        return self._run(lambda relay: batches.mapPartitions(partial(run_batches, packed, relay)))

    def shuffle(
        self,
        scatter: Scatter[Unit, Summary],
        units: Sequence[Unit],
        gather: Gather[Result],
        buckets: int,
        scratch: Scratch,
        name: str,
    ) -> tuple[list[Summary], list[Result]]:
        packed, batches = self._batches(scatter, list(enumerate(units)))

        def job(relay: Relay) -> RDD[Answer]:
            sent = batches.mapPartitions(partial(scatter_batches, packed, buckets, relay))
            work = partial(gather_bucket, *pack(gather), len(units), relay)
            return sent.partitionBy(buckets, int).mapPartitionsWithIndex(work)

        results = [result for _, result in sorted(self._run(job), key=lambda found: found[0])]
        return results[: len(units)], results[len(units) :]

    @contextmanager
    def measure(self) -> Iterator[Cost]:
        earlier = len(self._costs)
        with measure() as cost:
            yield cost
        tasks = total(self._costs[earlier:])
        cost.peak_bytes = tasks.peak_bytes or cost.peak_bytes
        cost.cpu_seconds += tasks.cpu_seconds

    def _batches(self, work: object, units: Sequence[Any]) -> tuple[bytes, RDD[Batch]]:
        """The packed work, and the units in consecutive runs, one for each task."""
        context, (packed, shared) = self._context, pack(work)
        least = 1 if is_local(context.master) else CLUSTER_TASKS
        tasks = min(len(units), max(least, TASKS_PER_CORE * context.defaultParallelism))
        bounds = [len(units) * task // tasks for task in range(tasks + 1)]
        shares = (pack(units[start:stop]) for start, stop in pairwise(bounds))
        batches = [Batch(data, shared + paths) for data, paths in shares]
        return packed, context.parallelize(batches, tasks)

    def _run(self, job: Callable[[Relay], RDD[Answer]]) -> list[Any]:
        from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
        from pyspark.errors import PySparkException

        with relayed_logs(self._context) as relay, unless_starved(self._context, self._wait):
            try:
                answers = job(relay).collect()
            except Py4JJavaError as error:
                raise _failure(str(error.java_exception)) from error
            except PySparkException as error:
                raise _failure(str(error)) from error
        for answer in answers:
            if answer.error is not None:
                raise answer.error
        self._costs.append(total(answer.cost for answer in answers))
        return [result for answer in answers for result in answer.results]


def _failure(report: str) -> LeansetError:
    """Spark's report holds a Java stack trace, and within it any Python one."""
    if said := re.search(rf"^[\w.]+\.{TransientFault.__name__}: (.*)", report, re.MULTILINE):
        return TransientFault(said[1])
    raised = re.findall(r"^[\w.]+(?:Error|Exception): .*", report, re.MULTILINE)
    cause = next((line for line in raised[::-1] if not line.startswith(("org.", "java."))), None)
    cause = cause or report.strip().partition("\n")[0]
    if re.search("No module named|Cannot run program|PYTHON_VERSION_MISMATCH", cause):
        fix = "install the driver's Python and leanset on every worker, or set PYSPARK_PYTHON"
    else:
        fix = "see the workers' logs; if they ran out of memory, lower shard_rows"
    return SparkFailure(f"a Spark job failed ({cause[:500]}): {fix}")
