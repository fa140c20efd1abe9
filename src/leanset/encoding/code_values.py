"""The way back from codes to numbers, for a model that is linear in those and not in ranks."""

import numpy as np

from leanset.arrays import Floats
from leanset.encoding.coders import Number, Sparse, Vector
from leanset.encoding.encoder import Encoder


def linear_values(columns: int) -> Floats:
    """For codes that stand for themselves."""
    return np.tile(np.linspace(0, 1, 256), (columns, 1))


def code_values(encoder: Encoder) -> Floats:
    """What each code stands for, encoded columns by codes, with each column between 0 and 1."""
    values, column = linear_values(encoder.width), 0
    for coder in encoder.coders:
        columns = coder.ranks if isinstance(coder, Vector | Sparse) else []
        columns = [coder.ranks] if isinstance(coder, Number) else columns
        for place, ranks in enumerate(filter(None, columns), start=column):
            knots = np.frombuffer(ranks.knots, "<f8")
            own = np.interp(np.arange(256), np.frombuffer(ranks.codes, "<f4"), knots) - knots[0]
            values[place] = own / (own[-1] or 1)
        column += coder.width
    return values
