"""Sharing out a number of rows: among classes, among folds and shards, or as chances."""

from collections.abc import Sequence

import numpy as np

from leanset.arrays import Floats, Ints


def allocate(total: float, claims: Floats | Ints, caps: Floats | Ints) -> Floats:
    """Shares of `total` in proportion to `claims`. What a cap cuts off goes to the others.

    A claim must be positive where its cap is.
    """
    shares, open_ = np.zeros(len(caps)), np.flatnonzero(caps)
    while len(open_):
        exact = (total - shares.sum()) * (claims[open_] / claims[open_].sum())
        full = exact >= caps[open_]
        if not full.any():
            shares[open_] = exact
            break
        shares[open_[full]] = caps[open_[full]]
        open_ = open_[~full]
    return shares


def apportion(total: int, claims: Floats | Ints, caps: Ints) -> Ints:
    """`allocate` in whole rows, by the largest remainder."""
    exact = allocate(total, claims, caps)
    whole = exact.astype(np.int64)
    left = min(total, int(caps.sum())) - whole.sum()
    whole[np.argsort(np.where(whole < caps, whole - exact, 1), kind="stable")[:left]] += 1
    return whole


def class_floors(size: int, counts: Ints, most: int) -> Ints:
    """One row for each class, the largest first; then up to `most` within half the budget."""
    if size < np.count_nonzero(counts):
        floors = np.zeros_like(counts)
        floors[np.argsort(-counts, kind="stable")[:size]] = 1
        return floors
    affordable = [n for n in range(2, most + 1) if 2 * np.minimum(counts, n).sum() <= size]
    return np.minimum(counts, max(affordable, default=1))


def stratify(size: int, floors: Ints, claims: Floats | Ints, counts: Ints) -> Ints:
    """Each class's proportional share, with the largest classes paying for the floors."""
    raised = np.maximum(apportion(size, claims, counts), floors)
    spare = raised - floors
    return raised - apportion(int(raised.sum()) - size, spare, spare)


def rank_in_class(y: Ints) -> Ints:
    """For each row, how many rows of its class come before it."""
    by_class = np.argsort(y, kind="stable")
    ranks = np.empty(len(y), np.int64)
    counts = np.bincount(y)
    ranks[by_class] = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def stratified_sample(y: Ints, size: int, rng: np.random.Generator) -> Ints:
    counts, shuffled, size = np.bincount(y), rng.permutation(len(y)), min(size, len(y))
    quotas = stratify(size, class_floors(size, counts, 1), counts, counts)
    return np.sort(shuffled[rank_in_class(y[shuffled]) < quotas[y[shuffled]]])


def uniform_sample(rows: int, size: int, rng: np.random.Generator) -> Ints:
    """Ascending positions of at most `size` out of `rows`."""
    return np.arange(rows) if size >= rows else np.sort(rng.choice(rows, size, replace=False))


def group_by_size(sizes: Sequence[int], max_total: int) -> list[list[int]]:
    """Split indices into runs of about equal length whose sizes sum to about `max_total` at most.

    The sizes are assumed to be similar. One that exceeds `max_total` is a group of its own.
    """
    group_length = max(1, max_total * len(sizes) // max(sum(sizes), 1))
    groups = np.array_split(np.arange(len(sizes)), -(-len(sizes) // group_length))
    return [group.tolist() for group in groups]
