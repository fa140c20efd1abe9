"""Rows of eight float32 numbers, which the processor adds in one instruction.

Filling histograms is most of a tree's cost, and numba does not vectorise so short a loop itself.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from leanset.arrays import Floats

LANES = 8
_ROW_BYTES = 4 * LANES


def allocate_lanes(row_count: int) -> Floats:
    """Return uninitialized rows, aligned so that none straddles two cache lines."""
    memory = np.empty((row_count + 1) * _ROW_BYTES, np.uint8)
    start = -memory.ctypes.data % _ROW_BYTES
    return memory[start : start + row_count * _ROW_BYTES].view(np.float32).reshape(-1, LANES)


def _add_lanes(_typing: Any, target: Any, i: Any, source: Any, j: Any) -> Any:
    """`target[i] += source[j]` in compiled code, for C-contiguous arrays of lanes."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def get_row(k: int) -> Any:
            data = context.make_array(signature.args[k])(context, builder, values[k]).data
            rows = builder.bitcast(data, ir.VectorType(ir.FloatType(), LANES).as_pointer())
            index = context.cast(builder, values[k + 1], signature.args[k + 1], types.intp)
            return builder.gep(rows, [index])

        total = builder.fadd(builder.load(get_row(0), align=4), builder.load(get_row(2), align=4))
        builder.store(total, get_row(0), align=4)

    return types.void(target, i, source, j), generate_code


add_lanes = intrinsic(_add_lanes)
