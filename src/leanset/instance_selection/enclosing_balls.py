"""The first stage of the MEB-SVM of Cervantes, Li, Yu and Li (2008), as a row selector."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.random import Generator

from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Scores, Work
from leanset.instance_selection.natural import NaturalSizeMethod, Proposal, stands_for
from leanset.instance_selection.neighbourhoods import by_neighbourhood


class EnclosingBalls(NaturalSizeMethod, frozen=True):
    """Covers the rows with balls, and keeps those of mixed balls and support-vector balls.

    A quota is spread over the balls: each class of each ball gives a row before any gives two.
    """

    ball_rows: Annotated[int, Meta(ge=1, le=10_000, description="The most rows in a ball")] = 12
    epsilon: Annotated[
        float, Meta(ge=1e-3, le=1, description="How far a radius may exceed the smallest possible")
    ] = 0.05
    centres: Annotated[
        int, Meta(ge=2, le=20_000, description="About how many centres one SVM is trained on")
    ] = 1000

    def propose(
        self, rows: Rows, scores: Scores, kept: Rows, size: int | None, work: Work
    ) -> Proposal:
        region = self.centres * self.ball_rows
        return by_neighbourhood(self._in_region, rows, kept.take(slice(0)), region, work)

    def _in_region(self, rows: Rows, kept: Rows, rng: Generator) -> Proposal:
        from leanset.models.meb_svm import boundary_rows

        chosen, ball = boundary_rows(rows.x, rows.y, self.ball_rows, self.epsilon)
        return Proposal(chosen, stands_for(ball, rows.y).astype(np.float64))
