"""The plain wrapper GA for instance selection, against which Chen et al. (2015) measure GBA."""

from typing import Annotated

from msgspec import Meta
from numpy.random import Generator

from leanset.arrays import Floats, Mask
from leanset.encoding.rows import Rows
from leanset.genetic import FlipBits, OnePoint, Roulette, Search, Stop
from leanset.instance_selection.base import Scores, Work
from leanset.instance_selection.natural import NaturalSizeMethod, Proposal
from leanset.instance_selection.neighbourhoods import by_neighbourhood

CROSSOVER_RATE = 0.9


class GeneticNeighbours(NaturalSizeMethod, frozen=True):
    """Searches each region for a small subset with which the nearest-neighbour rule does well.

    Fitness is `alpha` times the leave-one-out accuracy, with the rows kept earlier taking part,
    plus `1 - alpha` times the share of rows dropped.
    """

    alpha: Annotated[
        float, Meta(ge=0, le=1, description="The weight of accuracy against reduction")
    ] = 0.5
    population: Annotated[int, Meta(ge=2, le=1000, description="Individuals")] = 32
    generations: Annotated[int, Meta(ge=1, le=100_000, description="Generations")] = 100
    start: Annotated[
        float, Meta(gt=0, le=1, description="The share of rows in each first individual")
    ] = 0.1
    region: Annotated[
        int, Meta(ge=2, le=4000, description="The most rows that are searched together")
    ] = 800

    def search(self, length: int) -> Search:
        return Search(
            selection=Roulette(),
            crossover=OnePoint(CROSSOVER_RATE),
            mutation=FlipBits(1 / max(length, 2)),
            stop=Stop(self.generations),
            elite=0,
        )

    def propose(
        self, rows: Rows, scores: Scores, kept: Rows, size: int | None, work: Work
    ) -> Proposal:
        from leanset.instance_selection.nearest import points, service
        from leanset.instance_selection.subset_accuracy import SubsetAccuracy

        start = self.start if size is None else size / len(rows)

        def in_region(rows: Rows, kept: Rows, rng: Generator) -> Proposal:
            x = points(rows.features)
            accuracy = SubsetAccuracy.of(x, rows.y, points(kept.features), kept.y)

            def fitness(subsets: Mask) -> Floats:
                reduction: Floats = 1 - subsets.mean(axis=1)
                return self.alpha * accuracy(subsets) + (1 - self.alpha) * reduction

            first = rng.random((self.population, len(rows))) < start
            found = self.search(len(rows)).run(first, fitness, rng)
            merit = None if size is None else service(x, rows.y, found.best)
            return Proposal(found.best, merit, [found.history])

        return by_neighbourhood(in_region, rows, kept, self.region, work)
