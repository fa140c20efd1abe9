"""Training data as the tree kernels read it: transposed, and binned into a sparse row format."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leanset.arrays import Codes, Floats, Ints, Targets
from leanset.compiled import compiled
from leanset.learners.objectives import Objective

Indices = NDArray[np.uint32]
"""Unsigned, so that compiled loops index without testing for negative values."""

_MODE_SAMPLE_SIZE = 4096


class Bins(NamedTuple):
    """Histogram bins, numbered consecutively through all columns."""

    first_bin: Ints
    """Of each column, followed by the number of bins."""
    mode_bin: Ints
    """The bin of each column's most frequent code."""
    last_code: Ints
    """Of each bin."""
    offsets: Indices
    entries: Indices
    """Row r is in `entries[offsets[r] : offsets[r + 1]]`, and has the mode in other columns.

    Omitting the modes makes a one-hot category cost as much as one column.
    """


@dataclass(frozen=True)
class Dataset:
    """At least one labelled row."""

    codes: Codes
    """Shape (columns, rows)."""
    y: Targets
    weight: Floats
    """Float32, with a mean of one."""
    objective: Objective
    max_bins: int = 256

    def __len__(self) -> int:
        return len(self.y)

    def compute_loss(self, raw: Floats) -> float:
        """Return the weighted mean loss of raw scores."""
        losses = self.objective.compute_losses(self.y, self.objective.to_mean(raw))
        return float(losses.astype(np.float64) @ self.weight) / len(self)

    @cached_property
    def bins(self) -> Bins:
        column_count = len(self.codes)
        sample = self.codes[:, :: -(-len(self) // _MODE_SAMPLE_SIZE)]
        modes = np.array([np.bincount(column).argmax() for column in sample], np.uint8)
        offsets = np.zeros(len(self) + 1, np.uint32)
        _count_entries(self.codes, modes, offsets[1:])
        np.cumsum(offsets, out=offsets)
        entries, seen = np.empty(offsets[-1], np.uint32), np.zeros((column_count, 256), np.uint8)
        _list_entries(self.codes, modes, offsets.copy(), np.empty(1025, np.uint32), seen, entries)

        rank = np.cumsum(seen, axis=1, dtype=np.int32)
        code_bin = np.maximum(rank - 1, 0) * np.minimum(rank[:, -1:], self.max_bins) // rank[:, -1:]
        first_bin = np.append(0, np.cumsum(code_bin[:, -1] + 1))
        code_bin = (code_bin + first_bin[:-1, None]).astype(np.uint32)
        _map_entries(code_bin.ravel(), entries)
        return Bins(
            first_bin=first_bin,
            mode_bin=code_bin[np.arange(column_count), modes].astype(np.int64),
            last_code=(np.cumsum(np.bincount(code_bin.ravel())) - 1) % 256,
            offsets=offsets,
            entries=entries,
        )


def transpose_codes(codes: Codes) -> Codes:
    """Return a contiguous transpose, several times faster than numpy copies it."""
    transposed = np.empty(codes.shape[::-1], np.uint8)
    _copy_transposed(np.require(codes, requirements=["C", "W"]), transposed)
    return transposed


@compiled
def _copy_transposed(source: Codes, target: Codes) -> None:
    for start in range(0, len(source), 256):
        for column in range(len(target)):
            for row in range(np.uint64(start), np.uint64(min(start + 256, len(source)))):
                target[column, row] = source[row, column]


@compiled
def _count_entries(codes: Codes, modes: Codes, counts: Indices) -> None:
    for column in range(len(codes)):
        values, mode = codes[column], modes[column]
        for row in range(len(values)):
            counts[row] += values[row] != mode


@compiled
def _list_entries(
    codes: Codes, modes: Codes, ends: Indices, buffer: Indices, seen: Codes, entries: Indices
) -> None:
    """Write each entry as `256 * column + code`, in blocks of rows that stay in the cache."""
    for start in range(0, codes.shape[1], len(buffer) - 1):
        block_ends = ends[start:]
        for column in range(len(codes)):
            values, mode, count = codes[column, start : start + len(buffer) - 1], modes[column], 0
            seen[column, mode] = 1
            for i in range(len(values)):
                buffer[np.uint64(count)] = i
                count += values[i] != mode
            for k in range(count):
                row = buffer[k]
                seen[column, values[row]] = 1
                entries[block_ends[row]] = 256 * column + values[row]
                block_ends[row] += 1


@compiled
def _map_entries(table: Indices, entries: Indices) -> None:
    for i in range(len(entries)):
        entries[i] = table[entries[i]]
