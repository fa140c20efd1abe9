"""Numbers as ranks, which outliers and units cannot distort."""

from typing import Self

import numpy as np
from msgspec import Struct

from leanset.arrays import CODE_CENTRE, CODE_SCALE, Floats

OFF, ON = CODE_CENTRE - CODE_SCALE, CODE_CENTRE + CODE_SCALE
"""The codes of a flag or a two-valued column: two standard deviations of a rank apart."""

_LARGEST = 1e300  # keeps the differences between knots finite


class Ranks(Struct, frozen=True):
    """A rising piecewise-linear map from values to the range of codes, 0 to 255."""

    knots: bytes
    """Little-endian float64 values, ascending."""
    codes: bytes
    """The little-endian float32 code at each knot."""

    @classmethod
    def fit(cls, values: Floats, most_knots: int) -> Self | None:
        """None if the values, NaN aside, are all the same."""
        known = np.clip(values[~np.isnan(values)], -_LARGEST, _LARGEST)
        knots, counts = np.unique(known, return_counts=True)
        if len(knots) < 2:
            return None
        if len(knots) == 2:
            codes = np.array([OFF, ON])
        else:
            # Half the range follows the rows and half the distinct values, so that a column that
            # is mostly zero still tells its other values apart.
            by_rows = (np.cumsum(counts) - counts / 2) / len(known)
            by_values = (np.arange(len(knots)) + 0.5) / len(knots)
            codes = 255 * (by_rows + by_values) / 2
        if len(knots) > most_knots:
            after = np.searchsorted(codes, np.linspace(codes[0], codes[-1], most_knots))
            chosen = np.unique(np.minimum(after, len(knots) - 1))
            knots, codes = knots[chosen], codes[chosen]
        return cls(knots.astype("<f8").tobytes(), codes.astype("<f4").tobytes())

    def __call__(self, values: Floats) -> Floats:
        """Fractional codes; a missing value gets the middle one."""
        from leanset.encoding.loops import interpolate

        # Always read-only, as Arrow's arrays are, so that the loop is compiled only once.
        values = np.ascontiguousarray(values, np.float64).view()
        values.flags.writeable = False
        codes = np.frombuffer(self.codes, "<f4").astype(np.float64)
        return interpolate(values, np.frombuffer(self.knots, "<f8"), codes)
