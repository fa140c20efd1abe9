"""LSH-IS, by Arnaiz-González, Díez-Pastor, Rodríguez and García-Osorio (2016)."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.random import Generator

from leanset.arrays import Floats, Ints
from leanset.encoding.rows import Rows
from leanset.instance_selection.base import Scores, Work
from leanset.instance_selection.natural import NaturalSizeMethod, Proposal, stands_for


class LocalityHashing(NaturalSizeMethod, frozen=True):
    """Hashes near rows to the same bucket, and keeps one row of a class from each bucket.

    Variant `s` does so for every class in a bucket. Variant `f` filters noise: in a mixed bucket
    it passes over a class with a single row. The result is the union over the tables, and a row's
    merit is the number of rows that it stands for.
    """

    variant: Annotated[
        Literal["s", "f"], Meta(description="f drops the lone row of a class in a mixed bucket")
    ] = "s"
    tables: Annotated[int, Meta(ge=1, le=100, description="Hash tables; more keep more rows")] = 4
    hashes: Annotated[int, Meta(ge=1, le=100, description="Hashes that name a bucket")] = 10
    width: Annotated[
        float, Meta(ge=1e-3, le=1e3, description="A bucket's width, on columns scaled to [0, 1]")
    ] = 1.0

    def propose(
        self, rows: Rows, scores: Scores, kept: Rows, size: int | None, work: Work
    ) -> Proposal:
        # Kept rows come first, so that a bucket which holds one needs no other of its class.
        order = work.rng.permutation(len(rows))
        x = np.concatenate([kept.features, rows.features[order]]) / np.float32(255)
        y = np.concatenate([kept.y, rows.y[order]])

        def in_table(rng: Generator) -> Ints:
            bucket = self.buckets(x, rng)
            represented = stands_for(bucket, y)
            return without_noise(bucket, represented) if self.variant == "f" else represented

        per_table = work.map(in_table, work.rng.spawn(self.tables))
        merit = np.empty(len(rows))
        merit[order] = np.sum(per_table, axis=0)[len(kept) :]
        return Proposal(merit > 0, merit)

    def buckets(self, x: Floats, rng: Generator) -> Ints:
        """Each row's bucket in a new table, whose hashes are round((a.x + b) / width)."""
        a = rng.standard_normal((x.shape[1], self.hashes), np.float32)
        b = rng.uniform(0, self.width, self.hashes)
        hashes = np.rint((x @ a + b) / self.width).astype(np.int64)
        # A random odd-weighted sum, wrapping at 64 bits, sorts far faster than the tuples would.
        names = hashes @ (rng.integers(2**62, size=self.hashes) | 1)
        return np.unique(names, return_inverse=True)[1]


def without_noise(bucket: Ints, represented: Ints) -> Ints:
    """Variant F: the only row of its class in a mixed bucket stands for nothing."""
    mixed = np.bincount(bucket, represented > 0)[bucket] > 1
    return np.where(mixed & (represented == 1), 0, represented)
