"""Dealing rows into shards and folds, so that each is a small likeness of the table."""

import numpy as np

from leanset.arrays import Hashes, Ints, Targets
from leanset.encoding.keys import Draw, uniform

MANY_COPIES = 10


def deal_shards(ids: Ints, seed: int, count: int) -> Ints:
    """At random. If each shard's subset gives the table's rates and linear fit, so does the union.

    Regions of feature space would not do: each has a linear fit of its own.
    """
    return (uniform(ids, seed, Draw.SHARD) * count).astype(np.int32)


def deal_copies(folds: Ints, keys: Hashes, y: Targets, among: range) -> Ints:
    """`folds`, with the rows of each much repeated key dealt out evenly `among` those folds.

    A few copies stay together, or they would vouch for each other's labels. Many are evidence of a
    rate, and a fold that held them all would be unlike the others.
    """
    dealt = np.flatnonzero((folds >= among.start) & (folds < among.stop))
    ordered = np.sort(keys[dealt])
    later = ordered[MANY_COPIES - 1 :]
    common = np.unique(later[later == ordered[: len(later)]])
    if not len(common):
        return folds
    dealt = dealt[common.take(np.searchsorted(common, keys[dealt]), mode="clip") == keys[dealt]]
    dealt, folds = dealt[np.lexsort((y[dealt], keys[dealt]))], folds.copy()
    folds[dealt] = among.start + np.arange(len(dealt)) % len(among)
    return folds
