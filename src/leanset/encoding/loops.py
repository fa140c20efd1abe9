"""The compiled loops of encoding. Callers import them late, because numba is slow to load."""

import numpy as np

from leanset.arrays import CODE_CENTRE, Codes, Floats, Hashes, Ints
from leanset.compiled import compiled

_BLOCK = 64


@compiled
def interpolate(values: Floats, knots: Floats, codes: Floats) -> Floats:
    """`numpy.interp` as float32, with the middle code for NaN.

    A block of values takes each step of the binary search together and without a branch, which
    is several times faster than one search after another.
    """
    result = np.empty(len(values), np.float32)
    slopes = np.empty(len(knots) - 1)
    for knot in range(len(slopes)):
        # The floor keeps the slope finite between knots that are all but equal.
        slopes[knot] = (codes[knot + 1] - codes[knot]) / max(knots[knot + 1] - knots[knot], 1e-300)
    below = np.empty(_BLOCK, np.uint64)
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        below[:] = 0
        left = len(slopes)
        while left > 1:
            half = np.uint64(left // 2)
            for place in range(len(block)):
                below[place] += half * np.uint64(knots[below[place] + half] <= block[place])
            left -= left // 2
        for place in range(len(block)):
            value, low = block[place], below[place]
            code = codes[low] + slopes[low] * (max(value, knots[0]) - knots[low])
            code = codes[-1] if value >= knots[-1] else code
            result[start + place] = CODE_CENTRE if np.isnan(value) else code
    return result


@compiled
def hash_words(text: Codes, bounds: Ints) -> tuple[Ints, Hashes]:
    """The row and the FNV-1a hash of each word, in lower-case UTF-8 rows that end at `bounds`.

    Chinese, Japanese and Korean characters and emoji each count as a word.
    """
    rows = np.empty((bounds[-1] - bounds[0] + len(bounds)) // 2 + 1, np.int64)
    hashes = np.empty(len(rows), np.uint64)
    count = 0
    for row in range(len(bounds) - 1):
        at, within = bounds[row], False
        while at < bounds[row + 1]:
            lead = text[at]
            size = 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)
            alone = lead >= 0xE3
            # Characters that start with 0xC2 or 0xE2 are punctuation, spaces and symbols.
            letter = 97 <= lead <= 122 or 48 <= lead <= 57 or (lead > 0xC2 and lead != 0xE2)
            if letter:
                if alone or not within:
                    rows[count], hashes[count] = row, np.uint64(0xCBF29CE484222325)
                    count += 1
                for byte in range(at, min(at + size, bounds[row + 1])):
                    mixed = hashes[count - 1] ^ np.uint64(text[byte])
                    hashes[count - 1] = mixed * np.uint64(0x100000001B3)
            within = letter and not alone
            at += size
    return rows[:count], hashes[:count]
