"""What the stages need from an engine."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import ClassVar, TypeAlias, TypeVar

from leanset.arrays import Ints, Map, Result, Unit
from leanset.engines.cost import Cost, measure
from leanset.engines.scratch import Arrays, Scratch, concatenate

Summary = TypeVar("Summary")
Scatter: TypeAlias = Callable[[Unit], tuple[Arrays, Ints, Summary]]
"""Gives a unit's rows, the bucket of each row, and a summary for the caller."""
Gather: TypeAlias = Callable[[int, Arrays], Result]
"""Takes a bucket's number and rows. These are in the order of the units, and then in their own."""


class Engine(AbstractContextManager["Engine"]):
    """Runs units of work, each with BLAS on one thread so that results never depend on cores."""

    remote: ClassVar[bool] = False
    """Units may run on other machines, so scratch must be somewhere that they all reach."""

    within: Map
    """The map that a unit may use for its own parallel steps. It travels with the work."""

    @abstractmethod
    def map(self, work: Callable[[Unit], Result], units: Sequence[Unit], /) -> list[Result]:
        """Results are summaries: whatever has a value per row goes through the store."""

    def shuffle(
        self,
        scatter: Scatter[Unit, Summary],
        units: Sequence[Unit],
        gather: Gather[Result],
        buckets: int,
        scratch: Scratch,
        name: str,
    ) -> tuple[list[Summary], list[Result]]:
        """Regroup the rows of one or more units. Returns a summary a unit and a result a bucket.

        An engine with no shuffle of its own passes the rows through `scratch`, under `name`.
        """
        spill = scratch.within(name)
        summaries = self.map(partial(_spill, scatter, buckets, spill), list(enumerate(units)))
        return summaries, self.map(partial(_fetch, gather, len(units), spill), range(buckets))

    def call(self, work: Callable[[], Result]) -> Result:
        """Run one step that holds rows, which a Spark driver must never do itself."""
        return self.map(_call, [work])[0]

    def measure(self) -> AbstractContextManager[Cost]:
        """The time of a block, and the peak memory of the largest process that worked in it."""
        return measure()


def _spill(
    scatter: Scatter[Unit, Summary], count: int, spill: Scratch, numbered: tuple[int, Unit]
) -> Summary:
    position, unit = numbered
    arrays, buckets, summary = scatter(unit)
    spill.put_buckets(str(position), arrays, buckets, count)
    return summary


def _fetch(gather: Gather[Result], units: int, spill: Scratch, bucket: int) -> Result:
    return gather(bucket, concatenate([spill.bucket(str(unit), bucket) for unit in range(units)]))


def _call(work: Callable[[], Result]) -> Result:
    return work()
