"""GBA, the genetic-based biological algorithm of Chen, Tsai, Eberle, Lin and Ke (2015)."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from leanset.arrays import Floats
from leanset.genetic import FlipBits, Search, Shake
from leanset.instance_selection.genetic_neighbours import GeneticNeighbours


class BiologicalAlgorithm(GeneticNeighbours, frozen=True):
    """The plain wrapper GA plus a nonlinear fitness, protected kings and great migrations."""

    sigma: Annotated[
        float, Meta(ge=0.01, le=10, description="Smaller makes the nonlinear fitness steeper")
    ] = 0.5
    protect: Annotated[
        float, Meta(ge=0, le=1, description="The nonlinear fitness that survives unchanged")
    ] = 0.95
    migrate_after: Annotated[
        int, Meta(ge=1, description="Generations without progress before a great migration")
    ] = 5
    migration: Annotated[
        float, Meta(ge=0, le=1, description="The share of bits that a great migration flips")
    ] = 0.02

    def search(self, length: int) -> Search:
        return replace(
            super().search(length),
            scaling=self.nonlinear,
            protect_from=self.protect,
            shake=Shake(self.migrate_after, FlipBits(self.migration)),
        )

    def nonlinear(self, fitness: Floats) -> Floats:
        """The paper's (tanh((f - 0.5) / sigma^2) + 1) / 2, with f stretched to span [0, 1].

        Raw fitness lies within a few hundredths across a population and well above 0.5, where
        tanh is flat: unstretched, every individual would be a king.
        """
        best, span = fitness.max(), np.ptp(fitness)
        stretched = 1 - (best - fitness) / (span or 1)
        return np.asarray((np.tanh((stretched - 0.5) / self.sigma**2) + 1) / 2)
