"""The rounds of a selection: which fold each one selects from, and how many rows."""

from typing import NamedTuple

import numpy as np

INITIAL_FRACTION = 0.03
"""Of the subset: the first batch, which is selected without a student."""
MIN_BATCH_ROWS = 8
EXCHANGE_FRACTION = 0.5
"""Of a fold's selected rows, which compete with new candidates in an exchange round."""


class Round(NamedTuple):
    """The fractions are of the fold's quota."""

    fold: int
    start_fraction: float
    """Stays selected."""
    end_fraction: float
    """Is selected once the round ends."""
    is_exchange: bool = False


def plan_rounds(
    quotas: dict[int, int], frozen_count: int, round_count: int, exchange_count: int
) -> list[Round]:
    """Return the rounds that grow the subset, followed by the exchange rounds.

    `quotas` has the rows to select from each fold, in addition to `frozen_count` rows from earlier
    runs. Each round takes the fold that is furthest behind. A small addition takes few rounds.
    """
    size = frozen_count + sum(quotas.values())
    fractions = {fold: 0.0 for fold, quota in quotas.items() if quota}
    rounds = []
    for batch_size in _plan_batch_sizes(frozen_count, size, round_count):
        fold = min(fractions, key=fractions.__getitem__, default=None)
        if fold is None or fractions[fold] == 1:
            break
        step = float(batch_size / quotas[fold])
        end = fractions[fold] + step if fractions[fold] + 1.5 * step < 1 else 1.0
        rounds.append(Round(fold, fractions[fold], end))
        fractions[fold] = end
    rounds += [Round(fold, fraction, 1.0) for fold, fraction in fractions.items() if fraction < 1]
    folds = [fold for fold, quota in quotas.items() if quota * EXCHANGE_FRACTION >= MIN_BATCH_ROWS]
    for index in range(round(exchange_count * (1 - frozen_count / size)) if folds else 0):
        rounds.append(Round(folds[index % len(folds)], 1 - EXCHANGE_FRACTION, 1.0, True))
    return rounds


def _plan_batch_sizes(frozen_count: int, size: int, round_count: int) -> list[float]:
    """The subset grows by equal steps of its square root, so early students are refitted sooner."""
    first = max(frozen_count, INITIAL_FRACTION * size, 1)
    growth = (1 - np.sqrt(first / max(size, 1))) / (1 - np.sqrt(INITIAL_FRACTION))
    count = max(1, min(round(round_count * growth), int(size - first) // MIN_BATCH_ROWS))
    sizes = np.linspace(np.sqrt(first), np.sqrt(size), count + 1) ** 2
    return [float(step) for step in np.diff(sizes, prepend=frozen_count) if step > 1e-6]
