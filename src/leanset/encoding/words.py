"""Free text as a sparse vector of the words that it holds."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leanset.encoding.keys import mix
from leanset.encoding.values import Entries, byte_bounds, distinct, texts

_FEWEST_ROWS = 30
_FEWEST_WORDS = 3
_COMMON_LEVELS = 64
_GLANCE = 500
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}\p{Hiragana}\p{Katakana}]*\pL\S*"


def is_free_text(column: pa.Array | pa.ChunkedArray) -> bool:
    """Whether values have several words, and repeat too seldom to be the levels of a category."""
    values, places = distinct(column)
    counts = np.bincount(places, minlength=len(values))
    values = texts(values)
    filled = (counts > 0) & np.asarray(pc.not_equal(values, "").fill_null(False))
    counts = np.sort(counts[filled])[::-1]
    rows = counts.sum()
    varied = len(counts) > 0.8 * rows or 2 * counts[:_COMMON_LEVELS].sum() < rows
    if rows < _FEWEST_ROWS or not varied:
        return False
    glance = values.take(np.flatnonzero(filled)[:: len(counts) // _GLANCE + 1])
    return bool(pc.mean(pc.count_substring_regex(glance, _WORD)).as_py() >= _FEWEST_WORDS)


def word_entries(column: pa.Array | pa.ChunkedArray) -> Entries:
    """An entry of 1 for each distinct word of each row. Stored encoders hold these indices."""
    from leanset.encoding.loops import hash_words

    rows, hashes = hash_words(*byte_bounds(pc.utf8_lower(texts(column).fill_null(""))))
    pairs = np.sort(rows << 32 | (mix(hashes) >> np.uint64(32)).astype(np.int64))
    pairs = pairs[np.diff(pairs, prepend=-1) != 0]
    return pairs >> 32, pairs & (2**32 - 1), np.ones(len(pairs))
