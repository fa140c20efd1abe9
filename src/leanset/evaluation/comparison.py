"""A subset against random samples of its size and against the full table."""

from collections.abc import Callable
from functools import partial

import numpy as np

from leanset.encoding.values import texts
from leanset.evaluation.bootstrap import Strata
from leanset.evaluation.evaluator import Evaluator, Tested
from leanset.evaluation.intervals import CONFIDENCE, joint_gains
from leanset.evaluation.metrics import METRICS, Metric
from leanset.evaluation.results import Comparison, MetricResult, SegmentResult, SegmentScore
from leanset.evaluation.scoring import Scores, trios
from leanset.evaluation.trained import Trained
from leanset.store.folder import SourceRows

_MANY_ROWS = 20_000


def compare(evaluator: Evaluator, subset: SourceRows) -> tuple[Comparison, Scores, Trained]:
    """The comparison, the subset's own scores, and the model to store."""
    size, scorer = min(len(subset.ids), evaluator.limit), evaluator.scorer
    usual = evaluator.undersampled(size)
    # The longest job starts first, and the others share the remaining cores meanwhile.
    jobs: list[Callable[[], Tested]] = [evaluator.on_full, partial(evaluator.on_subset, subset)]
    jobs += random_samples(evaluator, size)
    full, ours, *random = evaluator.side_by_side([*jobs, usual] if usual else jobs)
    undersampled = random.pop().scores if usual else None
    assert ours.model is not None
    model, calibrated = evaluator.calibrated(ours.model)
    random = random or [full]
    chance = [tested.scores for tested in random]

    def result(metric: Metric) -> MetricResult:
        own, *others, whole = (s.metrics[metric.name] for s in (ours.scores, *chance, full.scores))
        runs = [scores.of(metric) for scores in chance]
        return MetricResult(
            subset=float(own[0]),
            random=float(np.mean(runs)),
            full=float(whole[0]),
            random_runs=runs,
            over_random=scorer.gain(metric, own, others),
            over_full=scorer.gain(metric, own, [whole]),
            calibrated=calibrated.of(metric) if calibrated else None,
            undersampled=undersampled.of(metric) if undersampled else None,
        )

    bootstrap = scorer.bootstrap
    comparison = Comparison(
        metrics={name: result(METRICS[name]) for name in ours.scores.metrics},
        subset=ours.training,
        random=[tested.training for tested in random],
        full=full.training,
        confidence=CONFIDENCE,
        test_rows=len(bootstrap.y),
        test_keys=1 if bootstrap.single_key else bootstrap.keys,
        segments=_segments(evaluator, [ours.scores, *chance, full.scores]),
        inputs=evaluator.form.kind,
        **scorer.details(ours.scores, chance, full.scores),
    )
    return comparison, ours.scores, model


def random_samples(evaluator: Evaluator, size: int) -> list[Callable[[], Tested]]:
    """Large samples differ little and cost much. Samples of all the rows do not differ."""
    count = 5 if size < _MANY_ROWS else 4
    if size >= len(evaluator.sample.ids):
        count = int(evaluator.drops_columns)
    return [partial(evaluator.on_random, size, number + 1) for number in range(count)]


def _segments(evaluator: Evaluator, everyone: list[Scores]) -> list[SegmentResult]:
    """`everyone` has the subset first and the full table last."""
    if evaluator.data.segment is None:
        return []
    encoded = (
        texts(evaluator.held_out.table[evaluator.data.segment]).fill_null("").dictionary_encode()
    )
    values, scorer = encoded.dictionary.to_pylist(), evaluator.scorer
    strata = Strata(scorer.bootstrap, encoded.indices.to_numpy(), len(values))
    found = [scorer.by_stratum(scores, strata) for scores in everyone]

    def scores(metric: Metric) -> list[SegmentScore]:
        ours, *others, whole = (each[metric.name] for each in found)
        scale = np.mean([other[0] for other in others], 0) if metric.has_unit else 1.0
        gains = joint_gains(strata, metric.sign * ours, [metric.sign * o for o in others], scale)
        three = trios(ours[0], [other[0] for other in others], whole[0])
        return [
            SegmentScore(t.subset, t.random, t.full, g) for t, g in zip(three, gains, strict=True)
        ]

    by_metric = {name: scores(METRICS[name]) for name in found[0]}
    results = [
        SegmentResult(value, int(rows), {name: each[place] for name, each in by_metric.items()})
        for place, (value, rows) in enumerate(zip(values, strata.rows, strict=True))
    ]
    return sorted(results, key=lambda result: (-result.test_rows, result.value))
