"""Zhai and Song (2022) as written: a genetic search for the rows that ELMs are least sure of."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.random import Generator

from leanset.arrays import Floats, Ints, Mask
from leanset.encoding.rows import Rows
from leanset.genetic import ExactSize, FlipOneBit, OnePoint, Roulette, Search, Stop
from leanset.instance_selection.base import Scores, Work
from leanset.instance_selection.natural import NaturalSizeMethod, Proposal

BLOCK_ROWS = 8192
Probability = Annotated[float, Meta(ge=0, le=1)]


class GeneticEntropy(NaturalSizeMethod, frozen=True):
    """A committee trained on splits of the other folds gives each row an entropy, and the search
    maximises the subset's mean entropy. Under a quota, every individual has the quota's size."""

    scores_rows: ClassVar[bool] = True

    members: Annotated[int, Meta(ge=1, le=100, description="ELMs, each on its own split")] = 5
    hidden: Annotated[int, Meta(ge=1, le=5000, description="Hidden nodes of each ELM")] = 100
    population: Annotated[int, Meta(ge=2, le=1000, description="Individuals")] = 20
    crossover: Annotated[Probability, Meta(description="The chance that a pair crosses")] = 0.8
    mutation: Annotated[Probability, Meta(description="The chance that a child flips a bit")] = 0.5
    start: Annotated[
        float, Meta(gt=0, le=1, description="The share of rows in each first individual")
    ] = 0.1
    stall: Annotated[int, Meta(ge=1, description="Stop after so many without progress")] = 20
    generations: Annotated[int, Meta(ge=1, le=100_000, description="The most generations")] = 100

    def score(self, known: Rows, fold: Rows, work: Work) -> Scores:
        from leanset.models.elm import ExtremeLearningMachine

        def member_entropy(unit: tuple[Ints, Generator]) -> Floats:
            split, rng = known.take(unit[0]), unit[1]
            member = ExtremeLearningMachine(self.hidden, random_state=int(rng.integers(2**32)))
            member.fit(split.x, split.y)
            blocks = np.array_split(fold.x, 1 + len(fold) // BLOCK_ROWS)
            return np.concatenate([entropy(member.predict_proba(block)) for block in blocks])

        if not len(known):
            return {"entropy": np.zeros(len(fold))}
        splits = np.array_split(work.rng.permutation(len(known)), min(self.members, len(known)))
        units = list(zip(splits, work.rng.spawn(len(splits)), strict=True))
        # Equation 5: the mean of the members' entropies, not the entropy of their mean.
        return {"entropy": np.mean(work.map(member_entropy, units), axis=0)}

    def propose(
        self, rows: Rows, scores: Scores, kept: Rows, size: int | None, work: Work
    ) -> Proposal:
        search = Search(
            selection=Roulette(),
            crossover=OnePoint(self.crossover),
            mutation=FlipOneBit(self.mutation),
            stop=Stop(self.generations, stall=self.stall),
            repair=None if size is None else ExactSize(size),
        )
        entropies = scores["entropy"]
        first = work.rng.random((self.population, len(rows)), np.float32) < self.start
        found = search.run(first, lambda subsets: subset_entropy(subsets, entropies), work.rng)
        return Proposal(found.best, entropies, [found.history])


def entropy(probabilities: Floats) -> Floats:
    """Equation 4: each row's entropy, in bits."""
    from scipy.special import entr

    return np.asarray(entr(probabilities).sum(axis=1) / np.log(2))


def subset_entropy(subsets: Mask, entropies: Floats) -> Floats:
    """Equation 6: the mean over each subset's rows, and zero for an empty one."""
    totals = np.einsum("sr,r->s", subsets, entropies, dtype=np.float64)
    return np.asarray(totals / np.maximum(np.count_nonzero(subsets, axis=1), 1))
