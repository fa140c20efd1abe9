"""Methods that find a size by themselves, and how they meet a size that the user asks for."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from leanset.arrays import Floats, Ints, Mask
from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Method, Picks, Quota, Scores, Work


@dataclass(frozen=True)
class Proposal:
    """The rows that a method would keep if left to itself."""

    chosen: Mask
    merit: Floats | None = None
    """Orders the chosen rows when some must go, and the others when some must be added."""
    progress: list[list[float]] = field(default_factory=list)


class NaturalSizeMethod(Method, frozen=True):
    """Keeps what `propose` chooses among the distinct rows.

    To meet a quota it cuts or extends that choice by merit, then by chance. Copies come last.
    """

    natural_size: ClassVar[bool] = True

    def propose(
        self, rows: Rows, scores: Scores, kept: Rows, size: int | None, work: Work
    ) -> Proposal:
        """Choose among distinct `rows`. A `size` is above 0, below their number, and a hint."""
        raise NotImplementedError

    def select(
        self, fold: Rows, scores: Scores, kept: Rows, quota: Quota | None, work: Work
    ) -> Picks:
        distinct = np.flatnonzero(fold.distinct)
        size = None if quota is None else quota.size
        chosen, merit = np.zeros(len(fold), bool), np.zeros(len(fold))
        progress = []
        if len(distinct) and (size is None or 0 < size < len(distinct)):
            own_scores = {name: values[distinct] for name, values in scores.items()}
            proposal = self.propose(fold.take(distinct), own_scores, kept, size, work)
            chosen[distinct], progress = proposal.chosen, proposal.progress
            if proposal.merit is not None:
                merit[distinct] = proposal.merit
        if quota is None:
            return Picks(np.flatnonzero(chosen), progress=progress)
        ranked = np.lexsort((work.rng.random(len(fold)), -merit, ~chosen, ~fold.distinct))
        return Picks(quota.fill(fold.y, ranked), progress=progress)


def stands_for(group: Ints, y: Ints) -> Ints:
    """A merit: at the first row of each class in each group, that class's count there; else 0."""
    _, firsts, counts = np.unique(group * (y.max() + 1) + y, return_index=True, return_counts=True)
    represented = np.zeros(len(y), np.int64)
    represented[firsts] = counts
    return represented
