"""The nearest-neighbour rule on encoded rows, and Hart's condensing of a set for it."""

import numpy as np

from leanset.arrays import Codes, Floats, Ints, Mask
from leanset.compiled import compiled

BLOCK_ROWS = 256


def points(codes: Codes) -> Floats:
    """Codes as small whole numbers. Their float32 distances are exact up to some hundred columns,
    so copies lie at zero and ties are true ties."""
    return codes.astype(np.float32) - 128


def squared_distances(x: Floats, others: Floats) -> Floats:
    squared = x @ (-2 * others).T
    squared += _squared_lengths(others)
    squared += _squared_lengths(x)[:, None]
    return squared


def nearest(x: Floats, prototypes: Floats) -> tuple[Floats, Ints]:
    """Each row's squared distance to its nearest prototype, and which that is (the first, on a
    tie). There must be at least one."""
    lengths = _squared_lengths(prototypes)
    squared, which = np.empty(len(x), np.float32), np.empty(len(x), np.int64)
    for start in range(0, len(x), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        partial = (-2 * x[block]) @ prototypes.T
        partial += lengths
        which[block] = partial.argmin(axis=1)
        squared[block] = partial[np.arange(len(partial)), which[block]]
    return squared + _squared_lengths(x), which


def nearest_label(x: Floats, prototypes: Floats, labels: Ints) -> tuple[Floats, Ints]:
    """The squared distance and the label; with no prototypes, infinity and -1."""
    if not len(prototypes):
        return np.full(len(x), np.inf, np.float32), np.full(len(x), -1)
    squared, which = nearest(x, prototypes)
    return squared, labels[which].astype(np.int64)


def service(x: Floats, y: Ints, chosen: Mask) -> Floats:
    """For each chosen row, the rows that it is nearest to and gets right, less those it gets
    wrong. Zero for the other rows."""
    prototypes = np.flatnonzero(chosen)
    if not len(prototypes):
        return np.zeros(len(y))
    server = prototypes[nearest(x, x[prototypes])[1]]
    return np.bincount(server, np.where(y[server] == y, 1.0, -1.0), len(y)).astype(np.float64)


def condense(x: Floats, y: Ints, store_x: Floats, store_y: Ints) -> Mask:
    """Hart's rule: pass over the rows in order, adding to the store each that it gets wrong,
    until a whole pass adds none. Marks the rows added.

    Each row remembers its nearest stored row, so it meets every stored row only once.
    """
    distance, label = nearest_label(x, store_x, store_y)
    chosen = np.zeros(len(y), bool)
    added = np.empty(0, np.int64)
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(y), BLOCK_ROWS)]
    met = [-1] * len(blocks)
    while min(met, default=0) < len(added):
        for number, block in enumerate(blocks):
            new = added[max(met[number], 0) :]
            to_new, new_label = nearest_label(x[block], x[new], y[new])
            nearer = to_new < distance[block]
            distance[block][nearer], label[block][nearer] = to_new[nearer], new_label[nearer]
            wrong = _pass(x[block], y[block], distance[block], label[block], chosen[block])
            # Rows that this pass added may have made earlier rows of the block wrong: meet again.
            met[number] = len(added)
            added = np.concatenate([added, block.start + wrong])
    return chosen


@compiled
def _pass(x: Floats, y: Ints, distance: Floats, label: Ints, chosen: Mask) -> Ints:
    """One pass over a block, updating the last three arguments. Returns the rows it added."""
    added = np.empty(len(y), np.int64)
    count = 0
    for row in range(len(y)):
        for other in added[:count]:
            squared = np.float32(0)
            for j in range(x.shape[1]):
                squared += (x[row, j] - x[other, j]) ** 2
            if squared < distance[row]:
                distance[row], label[row] = squared, y[other]
        if label[row] != y[row] and not chosen[row]:
            chosen[row] = True
            added[count] = row
            count += 1
    return added[:count]


def _squared_lengths(x: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", x, x))
