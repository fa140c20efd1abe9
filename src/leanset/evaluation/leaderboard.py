"""What `leanset compare` finds: several methods or sizes, judged on the same held-out rows."""

from typing import Literal

import numpy as np
from msgspec import Struct, field

from leanset.engines.cost import Cost
from leanset.evaluation.results import Gain, Training

FULL = "full"


class Worth(Struct, frozen=True):
    """How many random rows score as well as a subset does."""

    rows: int
    bound: Literal["about", "over", "under"] = "about"
    """Over or under, if the score lies beyond those of all random samples tried."""

    @property
    def text(self) -> str:
        rows = int(float(f"{self.rows:.2g}")) if self.bound == "about" else self.rows
        return f"{self.bound} {rows:,}"


class Entry(Struct, frozen=True):
    name: str
    """A method, or `full` for all the training rows."""
    rows: int
    compression_ratio: float
    """Input rows for each of `rows`."""
    score: float
    training: Training
    """It has fewer rows than `rows` if the model cannot take them all."""
    selection: Cost | None = None
    """With several sizes, each includes the scoring that they share."""
    random_score: float | None = None
    """The mean of stratified random samples of the same size."""
    over_random: Gain | None = None
    worth: Worth | None = None
    """Only with several sizes."""


class RandomPoint(Struct, frozen=True):
    rows: int
    score: float


class Leaderboard(Struct, frozen=True):
    model: str
    metric: str
    input_rows: int
    test_rows: int
    entries: list[Entry] = field(name="standings")
    """The methods as they were named, each by size; `random`, if there is one size; then `full`."""
    random_curve: list[RandomPoint] = []
    """By size, if there are several."""


def worth(score: float, curve: list[RandomPoint], sign: int) -> Worth:
    """Where the random samples' curve reaches a score, on a logarithmic axis of rows."""
    from scipy.optimize import isotonic_regression

    # More random rows are no worse on average, so a dip in the curve is chance.
    rising = isotonic_regression([sign * point.score for point in curve]).x
    if sign * score > rising[-1]:
        return Worth(curve[-1].rows, "over")
    if sign * score < rising[0]:
        return Worth(curve[0].rows, "under")
    place = int(np.searchsorted(rising, sign * score))
    around = slice(max(place - 1, 0), place + 1)
    logs = np.log([point.rows for point in curve])
    return Worth(round(float(np.exp(np.interp(sign * score, rising[around], logs[around])))))
