"""From byte codes back to standardized values, for the models that are linear in those."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leanset.arrays import Codes, Floats
from leanset.compiled import compiled

MAX_DEVIATIONS = 5
_SAMPLE_SIZE = 16_384


@dataclass(frozen=True)
class CodeScaler:
    table: Floats
    """Shape (columns, 256): the standardized value of each code."""

    @classmethod
    def fit(cls, codes: Codes, code_values: Floats) -> Self:
        """`codes` has the shape (rows, columns), and `code_values` (columns, 256)."""
        sample = codes[:: -(-len(codes) // _SAMPLE_SIZE)]
        values = np.take_along_axis(code_values, sample.T.astype(np.intp), axis=1)
        table = code_values - values.mean(axis=1, keepdims=True)
        deviation = values.std(axis=1, keepdims=True)
        table /= np.where(deviation > 1e-12, deviation, np.inf)
        return cls(table.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).astype(np.float32))

    def transform(self, codes: Codes) -> Floats:
        """Return the values of `codes`, with a last column of ones for the intercept."""
        values = np.empty((len(codes), codes.shape[1] + 1), np.float32)
        _decode_rows(np.require(codes, requirements=["C", "W"]), self.table, values)
        return values


@compiled
def _decode_rows(codes: Codes, table: Floats, values: Floats) -> None:
    for row in range(len(codes)):
        for column in range(len(table)):
            values[row, column] = table[column, codes[row, column]]
        values[row, len(table)] = 1
