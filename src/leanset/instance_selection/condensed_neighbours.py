"""Hart's condensed nearest neighbour rule (1968), partitioned as in MR-CNN and S-CNN."""

from typing import Annotated

from msgspec import Meta
from numpy.random import Generator

from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Scores, Work
from leanset.instance_selection.natural import NaturalSizeMethod, Proposal
from leanset.instance_selection.neighbourhoods import by_neighbourhood


class CondensedNeighbours(NaturalSizeMethod, frozen=True):
    """Keeps rows until, with those kept earlier, the nearest-neighbour rule gets the rest right.

    That holds within each region, copies with conflicting labels aside. A row's merit is the
    number of rows that it classifies.
    """

    region: Annotated[
        int, Meta(ge=2, le=100_000, description="The most rows that are condensed together")
    ] = 20_000

    def propose(
        self, rows: Rows, scores: Scores, kept: Rows, size: int | None, work: Work
    ) -> Proposal:
        from leanset.instance_selection.nearest import condense, points, service

        def in_region(rows: Rows, kept: Rows, rng: Generator) -> Proposal:
            x = points(rows.features)
            chosen = condense(x, rows.y, points(kept.features), kept.y)
            return Proposal(chosen, None if size is None else service(x, rows.y, chosen))

        return by_neighbourhood(in_region, rows, kept, self.region, work)
