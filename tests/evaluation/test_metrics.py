import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from leanset.allocation import stratified_sample
from leanset.encoding.rows import Rows
from leanset.encoding.task import Regression
from leanset.evaluation import class_scoring
from leanset.evaluation.bootstrap import Bootstrap
from leanset.evaluation.class_scoring import ClassScorer
from leanset.evaluation.metrics import METRICS
from leanset.evaluation.number_scoring import NumberScorer
from leanset.evaluation.ranking import rank_class
from leanset.evaluation.trained import ClassBlock
from tests import samples


def predictions(seed, rows, classes, coarse=False):
    """Labels with unequal shares, and probabilities that know something of them."""
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.geometric(0.6, rows - classes) % classes)
    odds = np.exp(rng.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[y])
    odds = np.ceil(odds) if coarse else odds
    return y, odds / odds.sum(1, keepdims=True)


def scored(y, probabilities, weights=None, step=37):
    task = samples.classes(max(y.max() + 1, probabilities.shape[1]))
    scorer = ClassScorer(Bootstrap(Rows(y[:, None], y, task, weights), seed=0), task.classes, 0)
    blocks = (slice(start, start + step) for start in range(0, len(y), step))
    return scorer.score(ClassBlock(r, probabilities[r], probabilities[r].argmax(1)) for r in blocks)


@given(st.integers(0, 999), st.booleans(), st.sampled_from([1e-6, 1, 1e9]))
def test_every_metric_of_a_number_equals_scikit_learns(seed, weighted, unit):
    rng = np.random.default_rng(seed)
    y = unit * (1000 + rng.lognormal(size=80))
    predicted, weights = (
        y + unit * rng.normal(size=80),
        rng.exponential(7, 80) if weighted else None,
    )
    found = NumberScorer(Bootstrap(Rows(y, y, Regression(), weights), seed=0)).score(predicted)

    assert {name: draws[0] for name, draws in found.metrics.items()} == pytest.approx(
        {
            "rmse": reference.root_mean_squared_error(y, predicted, sample_weight=weights),
            "mae": reference.mean_absolute_error(y, predicted, sample_weight=weights),
            "r2": reference.r2_score(y, predicted, sample_weight=weights),
        }
    )


@given(st.integers(0, 999), st.integers(2, 6), st.booleans(), st.booleans())
def test_every_metric_equals_scikit_learns(seed, classes, weighted, with_ties):
    y, p = predictions(seed, 120, classes, with_ties)
    weights = np.random.default_rng(seed).exponential(7, len(y)) if weighted else None
    called, truth, how = p.argmax(1), np.eye(classes)[y], {"sample_weight": weights}
    ranked = slice(None) if classes > 2 else 1 - np.bincount(y, weights)[::-1].argmin()
    found = scored(y, p, weights)

    assert {name: draws[0] for name, draws in found.metrics.items()} == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, called, **how),
            "balanced-accuracy": reference.balanced_accuracy_score(y, called, **how),
            "macro-f1": reference.f1_score(y, called, average="macro", **how),
            "roc-auc": reference.roc_auc_score(truth[:, ranked], p[:, ranked], **how),
            "average-precision": reference.average_precision_score(
                truth[:, ranked], p[:, ranked], **how
            ),
            "log-loss": reference.log_loss(y, p, **how),
        }
    )
    assert found.recall[0] == pytest.approx(reference.recall_score(y, called, average=None, **how))
    assert found.rate == pytest.approx(np.average(p, 0, weights))
    assert found.specificity == pytest.approx(
        [reference.recall_score(y != c, called != c, **how) for c in range(classes)]
    )


def test_a_class_that_training_lacks_counts_as_missed():
    found = scored(np.array([0, 0, 1, 2]), np.array([[0.9, 0.1]] * 2 + [[0.2, 0.8]] * 2))

    assert found.recall[0].tolist() == [1, 1, 0]
    assert found.of(METRICS["accuracy"]) == 0.75
    assert all(np.isfinite(draws).all() for draws in found.metrics.values())


def test_one_class_allows_no_ranking():
    found = scored(np.zeros(5, int), np.tile([0.7, 0.3], (5, 1)))

    assert set(found.metrics) == {"accuracy", "balanced-accuracy", "macro-f1", "log-loss"}


def test_too_many_cells_to_rank_are_sampled_and_the_rest_stays_exact(monkeypatch):
    y, p = predictions(0, 4000, 4)
    whole = scored(y, p)
    monkeypatch.setattr(class_scoring, "_RANKED_CELLS", 4000)
    sampled = scored(y, p)

    assert sampled.of(METRICS["accuracy"]) == whole.of(METRICS["accuracy"])
    assert 0 < abs(sampled.of(METRICS["roc-auc"]) - whole.of(METRICS["roc-auc"])) < 0.03
    assert sampled.metrics["roc-auc"].std() > 1.5 * whole.metrics["roc-auc"].std()


@given(st.integers(0, 999), st.booleans())
def test_the_slopes_of_the_ranking_metrics_are_their_derivatives(seed, with_ties):
    y, p = predictions(seed, 60, 2, with_ties)
    weights, direction = np.random.default_rng(seed).uniform(0.5, 2, (2, len(y)))
    before = rank_class(p[:, 1], y == 1, weights)
    after = rank_class(p[:, 1], y == 1, weights + 1e-6 * direction)

    for old, new in zip(before, after, strict=True):
        assert (new.value - old.value) / 1e-6 == pytest.approx(old.slopes @ direction, abs=1e-5)


@given(st.lists(st.integers(0, 7), min_size=1, max_size=200), st.integers(1, 200))
def test_a_stratified_sample_has_the_size_asked_and_loses_no_class(labels, size):
    y = np.array(labels)
    rows = stratified_sample(y, size, np.random.default_rng(0))

    assert len(set(rows)) == len(rows) == min(size, len(y))
    assert len(set(y[rows])) == min(size, len(set(labels)))


def test_a_stratified_sample_keeps_the_class_shares():
    y = np.repeat([0, 1, 2], [7000, 2990, 10])
    first, second = (stratified_sample(y, 200, np.random.default_rng(seed)) for seed in (0, 1))

    assert np.bincount(y[first]) == pytest.approx([140, 60, 1], abs=1)
    assert len(set(first) & set(second)) < 20
