"""Intervals are checked by simulation, against differences whose true size is known."""

import numpy as np
import pytest
from scipy.stats import binomtest

from leanset.encoding.rows import Rows
from leanset.encoding.task import Regression
from leanset.evaluation import bootstrap as bootstrap_module
from leanset.evaluation.bootstrap import Bootstrap
from leanset.evaluation.class_scoring import ClassScorer
from leanset.evaluation.metrics import METRICS
from leanset.evaluation.number_scoring import NumberScorer
from leanset.evaluation.trained import ClassBlock
from tests import samples

TRIALS = 200


@pytest.fixture(autouse=True)
def _fewer_draws(monkeypatch):
    monkeypatch.setattr(bootstrap_module, "DRAWS", 200)


def contest(rng, skills, keys, copies=1, classes=3, tell_keys=True):
    """Models that err alike on hard rows, each with errors of its own, on `copies` of each row."""
    y, hardness = rng.integers(classes, size=keys), rng.normal(size=(keys, classes))
    key = np.repeat(np.arange(keys), copies)
    rows = Rows(key, y[key], samples.classes(classes), key=key if tell_keys else None)
    holdout = ClassScorer(Bootstrap(rows, seed=0), rows.task.classes, seed=0)

    def scores(skill):
        odds = np.exp(hardness + rng.normal(0, 0.6, hardness.shape) + skill * np.eye(classes)[y])
        chances = (odds / odds.sum(1, keepdims=True))[key]
        return holdout.score([ClassBlock(slice(0, len(key)), chances, chances.argmax(1))])

    return holdout, [scores(skill) for skill in skills]


def leads(holdout, ours, *others):
    return {
        name: holdout.gain(METRICS[name], draws, [other.metrics[name] for other in others])
        for name, draws in ours.metrics.items()
    }


def recall_gains(holdout, ours, others):
    return [found.over_random for found in holdout.details(ours, others, ours)["classes"]]


def number_contest(rng, skills, keys, copies=1):
    """The same for a number, in a unit so small that an interval must not assume any."""
    y, hardness = 1e-5 * rng.normal(size=(2, keys))
    key = np.repeat(np.arange(keys), copies)
    holdout = NumberScorer(Bootstrap(Rows(key, y[key], Regression(), key=key), seed=0))
    errors = (hardness / 2 + 1e-5 * rng.normal(0, 1 / skill, keys) for skill in skills)
    return holdout, [holdout.score((y + error)[key]) for error in errors]


def coverage(contest=contest, **shape):
    rng, skills = np.random.default_rng(0), (2.0, 1.6)
    holdout, everyone = contest(rng, skills, 200_000)
    truth = leads(holdout, *everyone)
    trials = [
        leads(h, *found) for h, found in (contest(rng, skills, **shape) for _ in range(TRIALS))
    ]
    assert all(lead.finding == "better" for lead in truth.values())
    return {
        name: np.mean([trial[name].low <= true.estimate <= trial[name].high for trial in trials])
        for name, true in truth.items()
    }


@pytest.mark.parametrize("kind", [contest, number_contest])
@pytest.mark.parametrize("shape", [{"keys": 800}, {"keys": 100, "copies": 10}])
def test_intervals_cover_the_true_difference_95_times_in_100(kind, shape):
    assert all(0.91 <= share <= 0.99 for share in coverage(kind, **shape).values())


def test_copies_taken_as_independent_rows_would_not_be_covered():
    assert max(coverage(keys=100, copies=10, tell_keys=False).values()) < 0.65


@pytest.mark.parametrize(("keys", "luck"), [(40, 0.0), (40, 0.4), (2000, 0.0), (2000, 0.3)])
def test_one_more_random_sample_is_seldom_called_better_or_worse(keys, luck):
    rng, findings, harmed = np.random.default_rng(1), [], []
    for _ in range(TRIALS):
        holdout, (ours, *others) = contest(rng, rng.normal(1.8, luck, 6), keys)
        findings.append(leads(holdout, ours, *others)["accuracy"].finding)
        harmed.append(any(g.finding == "worse" for g in recall_gains(holdout, ours, others)))

    assert binomtest(TRIALS - findings.count("tie"), TRIALS, 0.05, "greater").pvalue > 0.02
    assert binomtest(sum(harmed), TRIALS, 0.025, "greater").pvalue > 0.02


def test_many_small_classes_raise_no_false_alarm():
    rng, harmed = np.random.default_rng(2), []
    for _ in range(20):
        holdout, (ours, *others) = contest(rng, [3.0] * 4, 300, classes=60)
        harmed.append(any(g.finding == "worse" for g in recall_gains(holdout, ours, others)))
    assert sum(harmed) <= 1


def test_agreement_on_a_few_rows_is_not_certainty():
    holdout, [same] = contest(np.random.default_rng(0), [9.0], 50)
    lead = leads(holdout, same, same)["accuracy"]

    assert lead.estimate == 0
    assert lead.high == -lead.low > 1 / 50


def test_an_interval_never_exceeds_what_the_metric_can_span():
    holdout, everyone = contest(np.random.default_rng(0), [9.0, 0.0], 2)
    lead = leads(holdout, *everyone)["accuracy"]
    assert (lead.low, lead.high) == (-1, 1)


def test_a_single_key_is_resampled_by_row():
    y = np.arange(30) % 2
    assert Bootstrap(Rows(y, y, samples.classes(2), key=np.zeros(30, np.uint64)), seed=0).keys == 30
