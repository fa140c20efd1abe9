"""What an evaluation finds. These are parts of `evaluation.json`: a new field needs a default.

Scores are fractions, but log loss is in nats, and RMSE and MAE are in the label's unit. What is
undefined is null, never NaN.
"""

from typing import Literal

from msgspec import Struct

Rule = Literal[
    "significantly-worse",
    "loss-worse",
    "class-recall",
    "mean",
    "segment",
    "max-loss",
    "max-loss-unchecked",
    "no-size",
    "point-worse",  # Only in stores of format 1.
]
InputKind = Literal["columns", "categories", "encoded"]


class Gain(Struct, frozen=True):
    """The subset's lead over a baseline, with its interval. Positive is better, for any metric."""

    estimate: float
    low: float
    high: float

    @property
    def finding(self) -> Literal["better", "worse", "tie"]:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "tie"


class Trio(Struct, frozen=True):
    subset: float
    random: float
    """The mean over the random samples."""
    full: float


class MetricResult(Trio, frozen=True):
    random_runs: list[float]
    over_random: Gain
    over_full: Gain
    calibrated: float | None = None
    """Of the stored model: the subset's, corrected on validation rows."""
    undersampled: float | None = None
    """Of as many rows with the rare classes kept and the common ones thinned and weighted."""


class ClassResult(Struct, frozen=True):
    """For a class that has test rows."""

    label: str
    test_rows: int
    sensitivity: Trio
    specificity: Trio | None
    """Null if no test row is of another class."""
    over_random: Gain
    """In sensitivity. The intervals of all classes hold together, by Bonferroni's rule."""
    rate: float | None = None
    """The class's share of the test rows."""
    predicted_rate: Trio | None = None
    """Its mean probability on them."""


class MeanResult(Struct, frozen=True):
    """For a label that is a number."""

    actual: float
    """Of the test rows."""
    predicted: Trio
    over_random: Gain
    """How much closer the subset's mean prediction is to the actual mean."""
    magnitude: float
    """The mean absolute label."""


class SegmentScore(Trio, frozen=True):
    over_random: Gain
    """The intervals of all segments hold together, by Bonferroni's rule."""


class SegmentResult(Struct, frozen=True):
    """For a value of the `--segment` column that has test rows."""

    value: str
    """Empty where the value is missing."""
    test_rows: int
    metrics: dict[str, SegmentScore]


class Training(Struct, frozen=True):
    """One fit, on one thread."""

    rows: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Of the whole process, which also held the stored tables and any model training beside it."""


class Comparison(Struct, frozen=True, kw_only=True):
    """One model trained on the subset, on random samples and on the full table."""

    metrics: dict[str, MetricResult]
    """Every metric that the test rows allow."""
    classes: list[ClassResult] = []
    subset: Training
    random: list[Training]
    full: Training
    confidence: float
    test_rows: int
    """Those with a weight above zero."""
    test_keys: int
    ranked_rows: int
    """The test rows behind ROC AUC and average precision."""
    positive: str | None = None
    """With two classes in the test rows, the rarer: the one that average precision is of."""
    mean: MeanResult | None = None
    segments: list[SegmentResult] = []
    inputs: InputKind = "encoded"
    """The raw columns, those with text as the `category` dtype, or leanset's encoding."""


class SizePoint(Struct, frozen=True):
    """One size that the search tried, scored on validation rows."""

    size: int
    score: float
    random_score: float
    over_full: Gain
    passed: bool


class SizeSearch(Struct, frozen=True):
    full_score: float
    curve: list[SizePoint]
    """By size."""
    confidence: float

    @property
    def best(self) -> SizePoint:
        """The smallest size that passed, or else the one that came closest."""
        closest = max(self.curve, key=lambda point: point.over_full.low)
        return next((point for point in self.curve if point.passed), closest)


class Refusal(Struct, frozen=True):
    rule: Rule
    reason: str
    advice: str


class Leak(Struct, frozen=True):
    """A column that predicts the label by itself."""

    column: str
    accuracy: float
    """For a number, the share of a constant guess's absolute error that the column removes."""
    guess_accuracy: float
    """Of always naming the commonest class; zero for a number."""
