"""How scores, differences and costs are written, in the verdict, the terminal and the report."""

import math

from leanset.encoding.task import TaskName
from leanset.evaluation.results import Leak

INPUTS = {
    "columns": "the raw columns, as a pandas frame",
    "categories": "the raw columns, as a pandas frame with text as the category dtype",
    "encoded": "leanset's encoding of the columns",
}


def points(difference: float, sign: str = "") -> str:
    """A point is a hundredth of the metric. One that is small but not zero gets a third digit."""
    digits = 3 if 0.0005 <= abs(100 * difference) < 0.01 else 2
    return f"{100 * difference:{sign}z.{digits}f}"


def number_text(value: float) -> str:
    """Five significant digits of a number in the label's unit, which may be of any size."""
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:z.5g}"
    return f"{value:,.{max(0, 4 - math.floor(math.log10(abs(value))))}f}"


def short_number(value: float, digits: int = 3) -> str:
    """For an axis or a legend, where room is scarce."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e13:
            return f"{value / size:.{digits}g}{suffix}"
    return f"{value:z,.{max(digits, 4 * (abs(value) >= 100))}g}"


def rate_text(rate: float) -> str:
    return f"{rate:.2%}" if rate >= 0.001 or rate < 1e-8 else f"{100 * rate:.4f}%"


def share_text(part: int, whole: int) -> str:
    share = part / whole
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"


def seconds_text(seconds: float) -> str:
    return f"{seconds:,.{2 if seconds < 1 else 1 if seconds < 100 else 0}f} s"


def bytes_text(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:.1f} GB"


def full_name(is_sample: bool, rows: int) -> str:
    return f"a sample of {rows:,} rows, the largest that fits" if is_sample else "the full table"


def payback_text(trainings: int | None) -> str:
    if trainings is None:
        return "Training on the subset is no quicker here, so selection does not pay for itself."
    when = "with the first training" if trainings == 1 else f"after {trainings:,} trainings"
    return f"Selection pays for itself {when}."


def some(names: list[str], most: int = 8) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def leak_text(leak: Leak, task: TaskName) -> str:
    if task == "regression":
        return f"removes {leak.accuracy:.1%} of the error of always guessing the median"
    return (
        f"is right on {leak.accuracy:.1%} of validation rows, and always naming the commonest "
        f"class on {leak.guess_accuracy:.1%}"
    )


def segment_name(value: str | None) -> str:
    return value or "(missing)"
