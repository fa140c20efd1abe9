"""An evaluation as lines for the terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from leanset.cli.output import table

if TYPE_CHECKING:
    from leanset.evaluation.metrics import Metric
    from leanset.evaluation.records import Evaluation
    from leanset.evaluation.results import Comparison, Trio

_MAX_LEAKS = 5
_MAX_LINES = 12


def evaluation_lines(evaluation: Evaluation) -> Iterator[str]:
    from leanset.evaluation import wording
    from leanset.evaluation.metrics import METRICS

    found, metric, cost = evaluation.comparison, METRICS[evaluation.metric], evaluation.selection
    yield (
        f"Model {evaluation.model}, given {wording.INPUTS[found.inputs]}, "
        f"on {found.test_rows:,} test rows:"
    )
    yield from table(_scores(evaluation, metric))
    yield from _other_models(found, metric)
    yield from _rates(found)
    yield from _segments(found, metric)
    seconds, memory = wording.seconds_text(cost.cpu_seconds), wording.bytes_text(cost.peak_bytes)
    payback = wording.payback_text(evaluation.payback_trainings)
    yield f"Selection took {seconds} of CPU time and {memory}. {payback}"
    for leak in evaluation.leaks[:_MAX_LEAKS]:
        yield f"Probable leak: {leak.column!r} alone {wording.leak_text(leak, metric.task)}."
    yield from evaluation.notes
    yield evaluation.verdict


def _scores(evaluation: Evaluation, judged: Metric) -> list[list[str]]:
    from leanset.evaluation.metrics import METRICS
    from leanset.evaluation.wording import seconds_text

    found, full = evaluation.comparison, "full (sample)" if evaluation.full_is_sample else "full"
    rows = [["", "subset", "random", full, f"{judged.units} over random", "95% interval"]]
    for name, result in found.metrics.items():
        metric, lead = METRICS[name], result.over_random
        gain = metric.difference(lead.estimate, result.random, "+")
        interval = metric.interval(lead, result.random)
        rows.append([metric.title, *_trio(metric.text, result), gain, interval])
    fits = (found.subset, found.random[0], found.full)
    rows.append(["rows", *(f"{fit.rows:,}" for fit in fits), "", ""])
    rows.append(["CPU time", *(seconds_text(fit.cpu_seconds) for fit in fits), "", ""])
    return rows


def _other_models(found: Comparison, judged: Metric) -> Iterator[str]:
    from leanset.evaluation.metrics import LOSSES

    shown = {metric: found.metrics[metric.name] for metric in (judged, LOSSES[judged.task])}
    for title, field in (
        ("The stored model, calibrated on validation rows", "calibrated"),
        ("Rare classes kept and common ones thinned, with weights", "undersampled"),
    ):
        scores = {metric: getattr(result, field) for metric, result in shown.items()}
        if None not in scores.values():
            yield f"{title}: {', '.join(f'{m.title} {m.text(s)}' for m, s in scores.items())}."


def _rates(found: Comparison) -> Iterator[str]:
    """What each model predicts on average, beside the truth."""
    from leanset.evaluation.wording import number_text, rate_text

    rows = [
        [f"rate of {c.label}", rate_text(c.rate), *_trio(rate_text, c.predicted_rate)]
        for c in sorted(found.classes, key=lambda c: -c.test_rows)
        if c.rate is not None and c.predicted_rate is not None
    ]
    if mean := found.mean:
        rows = [["mean", number_text(mean.actual), *_trio(number_text, mean.predicted)]]
    yield from _short_table(["predicted", "true", "subset", "random", "full"], rows, "classes")


def _segments(found: Comparison, judged: Metric) -> Iterator[str]:
    from leanset.evaluation.metrics import LOSSES, METRICS
    from leanset.evaluation.wording import segment_name

    loss = LOSSES[judged.task].name
    segments = sorted(found.segments, key=lambda s: s.metrics[loss].over_random.finding != "worse")
    known = segments[0].metrics if segments else {}
    for name in [name for name in known if name in (judged.name, loss)]:
        metric = METRICS[name]
        rows = [
            [
                segment_name(segment.value),
                f"{segment.test_rows:,}",
                *_trio(metric.text, score),
                metric.interval(score.over_random, score.random),
            ]
            for segment in segments
            for score in [segment.metrics[name]]
        ]
        header = [f"{metric.title} by segment", "test rows", "subset", "random", "full"]
        yield from _short_table([*header, f"{metric.units} over random"], rows, "segments")


def _trio(text: Callable[[float], str], scores: Trio) -> list[str]:
    return [text(score) for score in (scores.subset, scores.random, scores.full)]


def _short_table(header: list[str], rows: list[list[str]], noun: str) -> Iterator[str]:
    if rows:
        yield from table([header, *rows[:_MAX_LINES]])
    if len(rows) > _MAX_LINES:
        yield f"  The report has {len(rows) - _MAX_LINES:,} more {noun}."
