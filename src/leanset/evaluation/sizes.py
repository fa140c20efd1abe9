"""Which sizes to try, to find the smallest that passes with few selections."""

import math
from collections.abc import Callable

from leanset.evaluation.results import SizePoint

_FIRST_SHARE = 1 / 256
_FIRST_ROWS, _ROWS_PER_CLASS = 100, 5
_NARROWINGS = 2


def search_sizes(attempt: Callable[[int], SizePoint], most: int, classes: int) -> list[SizePoint]:
    """Grow until a size passes, then halve the gap below it twice. Returns all tried, by size."""
    size = min(most, max(round(most * _FIRST_SHARE), _FIRST_ROWS, _ROWS_PER_CLASS * classes))
    tried = [attempt(size)]
    while not tried[-1].passed and size < most:
        # A last step that would add little is merged into the one before it.
        size = most if 2.5 * size > most else 2 * size
        tried.append(attempt(size))
    # A very large table may pass at once, far above the size that it needs.
    while all(point.passed for point in tried) and size // 4 >= max(_FIRST_ROWS, classes):
        size //= 4
        tried.append(attempt(size))
    for _ in range(_NARROWINGS):
        high = min((point.size for point in tried if point.passed), default=0)
        low = max((point.size for point in tried if point.size < high), default=high)
        if low < (middle := round(math.sqrt(low * high))) < high:
            tried.append(attempt(middle))
    return sorted(tried, key=lambda point: point.size)
