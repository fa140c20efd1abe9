import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset.evaluation.gate import Gate
from leanset.evaluation.limits import train_rows
from leanset.evaluation.metrics import METRICS
from leanset.evaluation.results import (
    ClassResult,
    Comparison,
    Gain,
    MeanResult,
    MetricResult,
    SegmentResult,
    SegmentScore,
    SizePoint,
    SizeSearch,
    Training,
    Trio,
)
from leanset.evaluation.sizes import search_sizes
from leanset.settings import Settings

TIE = (0, 1)


def lead(estimate, margin):
    """Both in hundredths."""
    return Gain(estimate / 100, (estimate - margin) / 100, (estimate + margin) / 100)


def gate(
    metric="accuracy",
    *,
    random=TIE,
    full=TIE,
    loss=TIE,
    recall=TIE,
    mean=TIE,
    segment=TIE,
    segment_loss=0.8,
    sampled=None,
    search=None,
    steered=True,
    **settings,
):
    """Every score is 0.8, and the subset has 100 rows."""
    scores = Trio(0.8, 0.8, 0.8)
    fit, whole = Training(100, 1.0, 1.0, 1), Training(sampled or 150, 1.0, 1.0, 1)
    results = {n: MetricResult(0.8, 0.8, 0.8, [0.8], lead(*loss), lead(*TIE)) for n in METRICS}
    results[metric] = MetricResult(0.8, 0.8, 0.8, [0.8], lead(*random), lead(*full))
    by_segment = dict.fromkeys(METRICS, SegmentScore(0.8, segment_loss, 0.8, lead(*segment)))
    comparison = Comparison(
        metrics=results,
        classes=[ClassResult("cat", 50, scores, scores, lead(*recall))],
        mean=MeanResult(2.0, scores, lead(*mean), 2.0),
        segments=[SegmentResult("north", 50, by_segment)],
        subset=fit,
        random=[fit],
        full=whole,
        confidence=0.95,
        test_rows=50,
        test_keys=50,
        ranked_rows=50,
    )
    given = Settings(label="y", **settings)
    return Gate(comparison, METRICS[metric], given, search, bool(sampled), steered)


def verdict(**arguments):
    found = gate(**arguments)
    return found.verdict(found.refusals(), "100 rows")


def point(size, passed):
    return SizePoint(size, 0.9, 0.8, lead(-1000 / size, 1), passed)


@pytest.mark.parametrize(
    ("found", "rules"),
    [
        ({}, []),
        ({"random": (-0.2, 0.1)}, ["significantly-worse"]),
        ({"random": (-3, 5)}, []),
        ({"random": (5, 1), "loss": (-0.2, 0.1)}, ["loss-worse"]),
        ({"metric": "roc-auc", "loss": (-0.2, 0.1)}, ["loss-worse"]),
        ({"metric": "log-loss", "random": (-0.2, 0.1)}, ["significantly-worse"]),
        ({"metric": "mae", "loss": (-0.2, 0.1)}, ["loss-worse"]),
        ({"loss": (-3, 5)}, []),
        ({"recall": (-11, 10)}, ["class-recall"]),
        ({"recall": (-40, 41)}, []),
        ({"recall": (-9, 1)}, []),
        ({"metric": "rmse", "mean": (-11, 1)}, ["mean"]),
        ({"metric": "rmse", "mean": (-9, 1)}, []),
        ({"metric": "rmse", "mean": (-30, 31)}, []),
        ({"segment": (-9, 1)}, ["segment"]),
        ({"segment": (-7, 1)}, []),
        ({"segment": (-30, 31)}, []),
        ({"segment": (-3, 1), "segment_loss": 0.01}, []),
        ({"segment": (-5, 1), "segment_loss": 0.01}, ["segment"]),
        ({"full": (-30, 1)}, []),
        ({"full": (-0.5, 3), "max_loss": 0.5}, []),
        ({"full": (-0.6, 3), "max_loss": 0.5}, ["max-loss"]),
        ({"full": (-0.01, 3), "max_loss": 0}, ["max-loss"]),
        ({"metric": "rmse", "full": (-8, 3), "max_loss": 10}, []),
        ({"metric": "rmse", "full": (-8.1, 3), "max_loss": 10}, ["max-loss"]),
        ({"metric": "r2", "full": (-2, 3), "max_loss": 10}, []),
        ({"metric": "r2", "full": (-2.1, 3), "max_loss": 10}, ["max-loss"]),
        ({"sampled": 100}, []),
        ({"sampled": 199, "max_loss": 5}, ["max-loss-unchecked"]),
        ({"sampled": 200, "max_loss": 5}, []),
        (
            {"random": (-5, 1), "recall": (-50, 5), "full": (-9, 1), "max_loss": 1},
            ["significantly-worse", "class-recall", "max-loss"],
        ),
    ],
    ids=str,
)
def test_each_rule_refuses_only_past_its_limit(found, rules):
    assert [refusal.rule for refusal in gate(**found).refusals()] == rules


def test_a_search_in_which_no_size_passed_is_refused_whatever_the_test_rows_say():
    said = verdict(
        max_loss=0.5, search=SizeSearch(0.9, [point(100, False), point(200, False)], 0.99)
    )

    assert "no size up to 200 rows" in said
    assert said.endswith("try --max-loss 6.")


def test_a_search_that_fails_only_by_its_interval_says_so():
    curve = [point(100, False), point(4000, False), point(8000, False)]
    said = verdict(max_loss=0.5, search=SizeSearch(0.9, curve, 0.99))

    assert "the interval is wider than the limit, at 1.00 points either way" in said
    assert "try --keep 4000" in said


@pytest.mark.parametrize(
    ("found", "advice"),
    [
        ({"random": (-2, 1), "method": "cnn"}, "the default method"),
        ({"random": (-2, 1), "method": "random"}, "another --seed"),
        ({"random": (-2, 1)}, "naming your model with --model"),
        ({"random": (-2, 1), "model": "knn"}, "--method random"),
        ({"random": (-2, 1), "model": "knn", "steered": False}, "a new run with --model knn"),
        ({"full": (-3.14, 1), "max_loss": 1}, "leaving out --keep"),
        ({"full": (-3.14, 1), "max_loss": 1, "features": "ga"}, "leaving out --features"),
        ({"sampled": 120, "max_loss": 1}, "--keep 60 or less"),
    ],
    ids=str,
)
def test_the_advice_fits_the_cause(found, advice):
    assert f"; try {advice}" in verdict(**found)


@given(st.sampled_from(["accuracy", "log-loss", "rmse", "r2"]), st.floats(0.2, 15))
def test_the_limit_that_a_refusal_suggests_lets_the_subset_pass(metric, lost):
    suggested = float(verdict(metric=metric, full=(-lost, 1), max_loss=0.1).split()[-1][:-1])
    assert not gate(metric, full=(-lost, 1), max_loss=suggested).refusals()


@pytest.mark.parametrize(("random", "better"), [((2, 1.9), True), ((2, 2.1), False)])
def test_better_is_said_only_when_the_interval_excludes_zero(random, better):
    said = verdict(random=random, full=(-3, 1))

    assert ("better" in said) == better
    assert "3.00 points worse than the full table" in said


def test_a_number_is_compared_in_percent_of_the_error():
    said = verdict(metric="rmse", random=(4, 2), full=(-8, 1))

    assert "RMSE is 0.80000: 5.00% better than a random sample" in said
    assert "(95% interval +2.50% to +7.50%), and 10.00% worse than the full table" in said


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({}, 1_000_000),
        ({"max_loss": 1}, 1_428_000),
        ({"max_loss": 1, "model": "forest"}, 1_000_000),
        ({"max_loss": 1, "train_rows": 900_000}, 900_000),
    ],
)
def test_the_usual_cap_gives_way_to_max_loss_where_the_model_allows(settings, rows):
    assert train_rows(Settings(label="y", **settings), kept=700_000) == rows


@given(st.integers(1, 10**7), st.floats(0.0001, 1.5), st.integers(2, 50))
def test_the_search_ends_close_above_the_smallest_size_that_passes(most, share, classes):
    needed = share * most
    curve = search_sizes(lambda size: point(size, size >= needed), most, classes)
    sizes, best = [tried.size for tried in curve], SizeSearch(0.9, curve, 0.99).best

    assert sizes == sorted(set(sizes))
    assert len(sizes) <= 11
    assert best.passed == (needed <= most)
    assert best.size <= min(most, max(1.42 * needed + 1, 400))
