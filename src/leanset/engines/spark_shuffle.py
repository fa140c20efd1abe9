"""The two sides of `Engine.shuffle` as Spark tasks, between which Spark moves the rows."""

import pickle
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from leanset.arrays import Ints
from leanset.engines.scratch import Arrays, concatenate, take
from leanset.engines.spark_logs import Relay
from leanset.engines.spark_task import Answer, Batch, answering, unpack

SLICE_BYTES = 1 << 18
"""pyspark sends up to a thousand records as one, and the executor's small heap must hold it."""


class Slice(NamedTuple):
    """Consecutive rows that one unit sends to one bucket."""

    position: tuple[int, int]
    """The unit's position and the first row's. Spark delivers slices in any order."""
    arrays: Arrays


Record: TypeAlias = tuple[int, Slice | Answer]
"""A bucket, and what is sent to it."""


def scatter_batches(
    scatter: bytes, count: int, relay: Relay, batches: Iterable[Batch]
) -> Iterator[Record]:
    for batch in batches:
        with answering(relay) as answer:
            function = unpack(scatter, batch.paths)
            for position, unit in pickle.loads(batch.units):
                arrays, buckets, summary = function(unit)
                answer.results.append((position, summary))
                yield from _slices(position, arrays, buckets, count)
                del arrays, buckets
        yield 0, answer
        if answer.error is not None:
            # No bucket may be gathered from only some of its rows.
            yield from ((bucket, Answer(error=answer.error)) for bucket in range(1, count))


def gather_bucket(
    gather: bytes,
    paths: list[str],
    first: int,
    relay: Relay,
    bucket: int,
    records: Iterable[Record],
) -> Iterator[Answer]:
    """Also yields the answers that the scattering tasks sent along.

    Each result has its position: the units' come first, and the buckets' count from `first`.
    """
    slices: list[Slice] = []
    answers: list[Answer] = []
    for _, sent in records:
        if isinstance(sent, Slice):
            slices.append(sent)
        else:
            answers.append(sent)
    yield from answers
    if all(answer.error is None for answer in answers):
        with answering(relay) as answer:
            answer.results = [(first + bucket, unpack(gather, paths)(bucket, _joined(slices)))]
        yield answer


def _slices(position: int, arrays: Arrays, buckets: Ints, count: int) -> Iterator[Record]:
    order = np.argsort(buckets, kind="stable")
    bounds = np.searchsorted(buckets[order], np.arange(count + 1)).tolist()
    row_bytes = sum(array[:1].nbytes for array in arrays.values())
    step = max(1, SLICE_BYTES // max(1, row_bytes))
    for bucket, (start, stop) in enumerate(pairwise(bounds)):
        # The first unit sends even an empty slice, which gives an empty bucket its types.
        for first in range(start, max(stop, start + (position == 0)), step):
            rows = order[first : min(first + step, stop)]
            yield bucket, Slice((position, first), take(arrays, rows))


def _joined(slices: list[Slice]) -> Arrays:
    """Empties `slices`, so that the rows are held only once while the bucket is worked on."""
    arrays = concatenate([part.arrays for part in sorted(slices, key=lambda part: part.position)])
    slices.clear()
    return arrays
