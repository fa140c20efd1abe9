"""Routing rows to their leaves. Codes have the shape (columns, rows).

A node is (column, highest code that goes left, left child). The right child follows the left one,
and a leaf routes every row to itself. The most visited splits are applied to all rows in turn, 32
rows per instruction. Below those, rows descend individually.
"""

import numpy as np

from leanset.arrays import Codes
from leanset.compiled import compiled
from leanset.learners.dataset import Indices

_MAX_TOP_NODES = 256
"""So that a node index fits in a byte."""
_PROBE_ROWS, _MIN_VISITS = 256, 10
_STEPS_PER_PASS = 4


def find_leaves(nodes: Indices, codes: Codes) -> Indices:
    """Return the index in `nodes` of each row's leaf."""
    leaves, buffer = np.empty(codes.shape[1], np.uint32), np.empty(4096, np.uint8)
    if len(nodes) <= _MAX_TOP_NODES // 2:
        _apply_splits(codes, nodes, leaves, buffer)
        return leaves
    top, origins = np.empty((_MAX_TOP_NODES, 3), np.uint32), np.empty(_MAX_TOP_NODES, np.uint32)
    count = _find_top_nodes(codes, nodes, np.zeros(len(nodes), np.uint32), top, origins)
    _apply_splits(codes, top[:count], leaves, buffer)
    _walk_rows(codes, nodes, origins, leaves, *np.empty((2, 2048), np.uint32))
    return leaves


@compiled
def _find_top_nodes(
    codes: Codes, nodes: Indices, visits: Indices, top: Indices, origins: Indices
) -> int:
    """Fill `top` with the most visited nodes as a tree, and `origins` with their indices."""
    for row in range(0, codes.shape[1], 1 + codes.shape[1] // _PROBE_ROWS):
        node = np.uint32(0)
        while nodes[node, 2] != node:
            visits[node] += 1
            node = nodes[node, 2] + np.uint32(codes[nodes[node, 0], row] > nodes[node, 1])
    origins[0], index, count = 0, 0, 1
    while index < count:
        node = origins[index]
        if visits[node] >= _MIN_VISITS and count + 2 <= len(top):
            top[index, 0], top[index, 1], top[index, 2] = nodes[node, 0], nodes[node, 1], count
            origins[count], origins[count + 1] = nodes[node, 2], nodes[node, 2] + 1
            count += 2
        else:
            top[index, 0], top[index, 1], top[index, 2] = 0, 255, index
        index += 1
    return count


@compiled
def _apply_splits(codes: Codes, nodes: Indices, leaves: Indices, current: Codes) -> None:
    """Fill `leaves` for a tree of at most `_MAX_TOP_NODES` nodes. `current` is a buffer."""
    for start in range(0, len(leaves), len(current)):
        block = leaves[start : start + len(current)]
        for i in range(len(block)):
            current[i] = 0
        for node in range(len(nodes)):
            if nodes[node, 2] == node:
                continue
            values, parent = codes[nodes[node, 0], start : start + len(current)], np.uint8(node)
            threshold, left = np.uint8(nodes[node, 1]), np.uint8(nodes[node, 2])
            for i in range(len(block)):
                child = np.uint8(left + np.uint8(values[i] > threshold))
                current[i] = child if current[i] == parent else current[i]
        for i in range(len(block)):
            block[i] = current[i]


@compiled
def _walk_rows(
    codes: Codes, nodes: Indices, origins: Indices, leaves: Indices, rows: Indices, current: Indices
) -> None:
    """Continue each row from its leaf among the top nodes. `rows` and `current` are buffers.

    A block of rows descends together without branching, so that their memory reads overlap.
    """
    for start in range(0, len(leaves), len(rows)):
        count = min(len(rows), len(leaves) - start)
        for i in range(count):
            rows[i], current[i] = start + i, origins[leaves[start + i]]
        while count:
            active = 0
            for i in range(count):
                row, node = rows[i], current[i]
                leaves[row], rows[np.uint64(active)], current[np.uint64(active)] = node, row, node
                active += nodes[node, 2] != node
            count = active
            for _ in range(_STEPS_PER_PASS):
                for i in range(count):
                    node = current[i]
                    right = codes[nodes[node, 0], rows[i]] > nodes[node, 1]
                    current[i] = nodes[node, 2] + np.uint32(right)
