"""The metrics that `--metric` names, and what there is to know about each."""

import math
from dataclasses import dataclass

from leanset.encoding.task import TASKS, TaskName
from leanset.errors import InputError
from leanset.evaluation.results import Gain
from leanset.evaluation.wording import number_text, points

_POINT = 0.01


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    task: TaskName = "classification"
    greater_is_better: bool = True
    is_fraction: bool = True
    """It runs from 0 to 1, and is shown as a percentage."""
    is_relative: bool = False
    """Differences count in percent of the baseline's error, and not in hundredths."""
    has_unit: bool = False
    """It is in the unit of the label."""
    is_loss: bool = False
    """The task's proper loss, which only right probabilities or right means make small."""
    averages_classes: bool = False
    of_rarer_class: bool = False
    """With two classes, it is that of the rarer."""
    needs: str = ""
    """What the held-out rows must have, if the metric is not defined for all."""

    @property
    def sign(self) -> int:
        return 1 if self.greater_is_better else -1

    @property
    def units(self) -> str:
        """What differences and `--max-loss` are counted in."""
        return "percent" if self.is_relative else "points"

    def text(self, value: float) -> str:
        if self.has_unit:
            return number_text(value)
        return f"{value:.2%}" if self.is_fraction else f"{value:z.4f}"

    def error(self, value: float) -> float:
        """How far a score is from the best there is."""
        return 1 - value if self.greater_is_better else value

    def point(self, baseline: float) -> float:
        """The difference from a baseline's score that counts as one of `units`."""
        return _POINT * self.error(baseline) if self.is_relative else _POINT

    def difference(self, amount: float, baseline: float, sign: str = "") -> str:
        """A difference from a baseline's score, as a bare figure for a table."""
        if not self.is_relative:
            return points(amount, sign)
        error = self.error(baseline)
        share = amount / error if error else math.copysign(math.inf, amount) if amount else 0.0
        return f"{share:{sign}z.2%}" if abs(share) < 100 else f"{amount:{sign}.3g} in all"

    def amount(self, amount: float, baseline: float) -> str:
        """The same for a sentence."""
        return self.difference(amount, baseline) + ("" if self.is_relative else " points")

    def limit_text(self, limit: float) -> str:
        return f"{limit:g}%" if self.is_relative else f"{limit:g} point{'s' * (limit != 1)}"

    def interval(self, gain: Gain, baseline: float) -> str:
        return " to ".join(self.difference(end, baseline, "+") for end in (gain.low, gain.high))


def _error(name: str, title: str, is_loss: bool = False) -> Metric:
    return Metric(
        name,
        title,
        "regression",
        greater_is_better=False,
        is_fraction=False,
        is_relative=True,
        has_unit=True,
        is_loss=is_loss,
    )


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy"),
        Metric("balanced-accuracy", "balanced accuracy", averages_classes=True),
        Metric("macro-f1", "macro F1", averages_classes=True),
        Metric("roc-auc", "ROC AUC", needs="two classes"),
        Metric("average-precision", "average precision", of_rarer_class=True, needs="two classes"),
        Metric("log-loss", "log loss", greater_is_better=False, is_fraction=False, is_loss=True),
        _error("rmse", "RMSE", is_loss=True),
        _error("mae", "MAE"),
        Metric("r2", "R²", "regression", is_fraction=False, is_relative=True, needs="two values"),
    )
}
LOSSES = {metric.task: metric for metric in METRICS.values() if metric.is_loss}


def metric_for(name: str | None, task: TaskName) -> Metric:
    """The metric that the settings name, or else the task's usual one."""
    metric = METRICS[name or TASKS[task].default_metric]
    if metric.task != task:
        suited = ", ".join(other.name for other in METRICS.values() if other.task == task)
        raise InputError(
            f"the metric {metric.name} is for {metric.task}, and the task is {task}: "
            f"choose from {suited}, or give another --task"
        )
    return metric
