"""The rules that keep a bad subset from being published, and the verdict in a sentence."""

import math
from collections.abc import Iterator, Sized
from dataclasses import dataclass

from leanset.evaluation.limits import FULL_MARGIN, shows_loss
from leanset.evaluation.metrics import LOSSES, Metric
from leanset.evaluation.results import Comparison, Gain, Refusal, Rule, SizeSearch
from leanset.evaluation.wording import full_name, number_text, segment_name
from leanset.settings import Settings

CLASS_RECALL = 0.1
"""What a class may lose of its recall."""
MEAN_SHARE = 0.05
"""Of the mean absolute label: how much further off the mean prediction may be."""
SEGMENT_SHARE, SEGMENT_SHARE_OF_ALL = 0.1, 0.05
"""How much a segment's loss may rise: as a share of its own, or else of that of all rows."""

_ROUNDING = 1 + 1e-7


@dataclass(frozen=True)
class Gate:
    comparison: Comparison
    metric: Metric
    settings: Settings
    search: SizeSearch | None = None
    full_is_sample: bool = False
    steered: bool = True
    """False if the subset was selected for another model than the one that judges it now."""
    kept_per_judged: float = 1.0
    """Under `--time`, `--keep` also counts rows from the holdout, which are not judged."""

    def refusals(self) -> list[Refusal]:
        """Every rule that the subset breaks."""
        rules = (self._scores(), self._classes(), self._mean(), self._segments())
        advice = self._advice_against_random()
        found = [Refusal(rule, reason, advice) for broken in rules for rule, reason in broken]
        if (limit := self.settings.max_loss) is None:
            return found
        if self.search is not None and not self.search.best.passed:
            return [self._no_size(self.search, limit), *found]
        return [*found, *self._against_full(limit)]

    def verdict(self, broken: list[Refusal], rows: str) -> str:
        """`rows` says what the subset's model was trained on."""
        if broken:
            reasons = ", and ".join(refusal.reason for refusal in broken)
            return f"The subset is refused because {reasons}; try {broken[0].advice}."
        metric, result = self.metric, self.comparison.metrics[self.metric.name]
        lead, gap = result.over_random, result.over_full
        interval = f"95% interval {metric.interval(lead, result.random)}"
        interval += " points" * (lead.finding == "tie" and not metric.is_relative)
        against_random = f"{self._relation(lead, result.random)} a random sample of that size"
        return (
            f"With {rows}, {metric.title} is {metric.text(result.subset)}: {against_random} "
            f"({interval}), and {self._relation(gap, result.full)} {self._full}."
        )

    @property
    def _full(self) -> str:
        return full_name(self.full_is_sample, self.comparison.full.rows)

    def _keep(self, judged: int) -> int:
        return math.ceil(judged * self.kept_per_judged)

    def _relation(self, gain: Gain, baseline: float) -> str:
        if gain.finding == "tie":
            return "not clearly different from"
        return f"{self.metric.amount(abs(gain.estimate), baseline)} {gain.finding} than"

    def _scores(self) -> Iterator[tuple[Rule, str]]:
        """A difference that the test rows cannot tell from chance is no reason to refuse."""
        metrics: dict[Metric, Rule] = {self.metric: "significantly-worse"}
        metrics.setdefault(LOSSES[self.metric.task], "loss-worse")
        for metric, rule in metrics.items():
            result = self.comparison.metrics[metric.name]
            if (lead := result.over_random).finding == "worse":
                reason = (
                    f"its {metric.title} is {metric.amount(-lead.estimate, result.random)} worse "
                    f"than a random sample's (95% interval {metric.interval(lead, result.random)})"
                )
                yield rule, reason

    def _classes(self) -> Iterator[tuple[Rule, str]]:
        harmed = [c for c in self.comparison.classes if _harms(c.over_random, CLASS_RECALL)]
        if harmed:
            worst = min(harmed, key=lambda found: found.over_random.estimate)
            reason = (
                f"its recall of the class {worst.label!r} is {worst.sensitivity.subset:.1%} where "
                f"a random sample's is {worst.sensitivity.random:.1%}{_among(harmed, 'classes')}"
            )
            yield "class-recall", reason

    def _mean(self) -> Iterator[tuple[Rule, str]]:
        if (mean := self.comparison.mean) and _harms(mean.over_random, MEAN_SHARE * mean.magnitude):
            reason = (
                f"its mean prediction is {number_text(mean.predicted.subset)} where a random "
                f"sample's is {number_text(mean.predicted.random)} and the test rows' mean is "
                f"{number_text(mean.actual)}"
            )
            yield "mean", reason

    def _segments(self) -> Iterator[tuple[Rule, str]]:
        loss = LOSSES[self.metric.task]
        least = SEGMENT_SHARE_OF_ALL * self.comparison.metrics[loss.name].random
        scores = {found.value: found.metrics[loss.name] for found in self.comparison.segments}
        harmed = [
            value
            for value, score in scores.items()
            if _harms(score.over_random, max(SEGMENT_SHARE * score.random, least))
        ]
        if harmed:
            worst = min(harmed, key=lambda value: scores[value].over_random.estimate)
            reason = (
                f"its {loss.title} in the segment {segment_name(worst)!r} is "
                f"{loss.text(scores[worst].subset)} where a random sample's is "
                f"{loss.text(scores[worst].random)}{_among(harmed, 'segments')}"
            )
            yield "segment", reason

    def _advice_against_random(self) -> str:
        """More rows are no cure: a choice that harms the model does so at any size."""
        settings = self.settings
        if settings.method == "random":
            return "another --seed, since one random sample trails others only by chance"
        if settings.method != Settings(label="").method:
            return "the default method, by leaving out --method"
        if not self.steered:
            return f"a new run with --model {settings.model_name}, which selects for that model"
        plain = "--method random, which keeps a plain stratified sample"
        if settings.model is None:
            return f"naming your model with --model, so that selection aims at it, or {plain}"
        return plain

    def _against_full(self, limit: float) -> Iterator[Refusal]:
        found, metric = self.comparison, self.metric
        if not shows_loss(found.subset.rows, found.full.rows, self.full_is_sample):
            reason = (
                f"--max-loss cannot be checked against a sample of only {found.full.rows:,} rows"
            )
            advice = f"--keep {found.full.rows // FULL_MARGIN} or less, or a larger --train-rows"
            yield Refusal("max-loss-unchecked", reason, advice)
            return
        result = found.metrics[metric.name]
        if (lost := -result.over_full.estimate) > limit * metric.point(result.full) * _ROUNDING:
            reason = (
                f"its {metric.title} is {metric.amount(lost, result.full)} worse than that of "
                f"{self._full}, and --max-loss allows {limit:g}"
            )
            rows = "leaving out --keep, so that leanset searches for the size"
            if self.search is not None:
                rows = f"--keep with more than {self._keep(found.subset.rows):,} rows"
            yield Refusal("max-loss", reason, self._advice_for_loss(rows, lost, result.full))

    def _no_size(self, search: SizeSearch, limit: float) -> Refusal:
        metric, full, best = self.metric, search.full_score, search.best
        allowed, within = limit * metric.point(full), metric.limit_text(limit)
        unproven = [
            point
            for point in search.curve
            if -point.over_full.estimate <= allowed < point.over_full.estimate - point.over_full.low
        ]
        if unproven:
            first, gap = unproven[0], unproven[0].over_full
            reason = (
                f"the validation rows are too few to show that the loss is within {within}: "
                f"{first.size:,} rows stayed within it, but the interval is wider than the limit, "
                f"at {metric.amount(gap.estimate - gap.low, full)} either way"
            )
            rows = f"--keep {self._keep(first.size)}, which is checked without the interval"
        else:
            reason = (
                f"no size up to {search.curve[-1].size:,} rows was shown to stay within {within} "
                f"of the full {metric.title} on validation rows (the best, {best.size:,} rows, may "
                f"lose {metric.amount(-best.over_full.low, full)})"
            )
            rows = "a larger --train-rows" if self.full_is_sample else ""
        return Refusal("no-size", reason, self._advice_for_loss(rows, -best.over_full.low, full))

    def _advice_for_loss(self, rows: str, lost: float, full: float) -> str:
        ways = [rows] if rows else []
        if self.settings.selectors:
            ways.insert(0, "leaving out --features, as the full table has all columns")
        if (point := self.metric.point(full)) and lost <= 100 * point:
            ways.append(f"--max-loss {math.ceil(100 * lost / point) / 100:g}")
        return ", or ".join(ways) or "training on the full table"


def _harms(gain: Gain, limit: float) -> bool:
    """Whether a loss is both significant and large."""
    return gain.finding == "worse" and -gain.estimate > limit * _ROUNDING


def _among(harmed: Sized, what: str) -> str:
    return f" (the worst of {len(harmed):,} such {what})" if len(harmed) > 1 else ""
