"""Partition and merge: a quadratic method runs in each small region of feature space."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from leanset.arrays import Ints
from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Work
from leanset.instance_selection.natural import Proposal


def by_neighbourhood(
    propose: Callable[[Rows, Rows, Generator], Proposal],
    rows: Rows,
    kept: Rows,
    size: int,
    work: Work,
) -> Proposal:
    """Merge the proposals for regions of at most `size` rows, kept rows included.

    `propose` is given a region's rows in random order, and the kept rows that lie in it. If it
    runs a genetic search, the merged progress is the mean over regions, weighted by their rows.
    """
    from leanset.models.partition import partition

    order, bounds = partition(np.concatenate([rows.x, kept.x]), size)
    regions = [region for region in np.split(order, bounds[1:-1]) if region.min() < len(rows)]

    def in_region(unit: tuple[Ints, Generator]) -> tuple[Ints, Proposal]:
        region, rng = unit
        own = rng.permutation(region[region < len(rows)])
        return own, propose(rows.take(own), kept.take(region[region >= len(rows)] - len(rows)), rng)

    results = work.map(in_region, list(zip(regions, work.rng.spawn(len(regions)), strict=True)))
    chosen, merit = np.zeros(len(rows), bool), np.zeros(len(rows))
    for own, proposal in results:
        chosen[own] = proposal.chosen
        if proposal.merit is not None:
            merit[own] = proposal.merit
    searches = [(len(own), history) for own, part in results for history in part.progress]
    return Proposal(chosen, merit, [_mean_history(searches)] if searches else [])


def _mean_history(searches: list[tuple[int, list[float]]]) -> list[float]:
    longest = max(len(history) for _, history in searches)
    padded = [history + history[-1:] * (longest - len(history)) for _, history in searches]
    return [float(mean) for mean in np.average(padded, 0, [rows for rows, _ in searches])]
