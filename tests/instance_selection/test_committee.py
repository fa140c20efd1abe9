"""The committee, through the public sampler."""

import logging
import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss

import leanset
from leanset import Reducer


def make_waves(row_count, seed, column_count=3):
    x = np.random.default_rng(seed).random((row_count, column_count))
    return x, (np.sin(16 * x[:, 0]) * 0.35 + 0.5 > x[:, 1]).astype(int)


def compute_loss(x, y):
    test_x, test_y = make_waves(8000, 99)
    return log_loss(test_y, LGBMClassifier(n_jobs=1, verbose=-1).fit(x, y).predict_proba(test_x))


def compute_random_loss(x, y):
    return np.mean([compute_loss(x[start::10], y[start::10]) for start in range(5)])


def compute_subset_loss(x, y, seed_count=3, **params):
    reducers = (Reducer(0.1, random_state=seed, **params) for seed in range(seed_count))
    return np.mean([compute_loss(*reducer.fit_resample(x, y)) for reducer in reducers])


def get_accuracy(reducer, y):
    return np.mean(np.asarray(reducer.scores_["prediction"]).astype(int) == y)


@pytest.mark.parametrize("effort", ["low", "normal", "high"])
def test_the_subset_trains_better_than_a_random_one(effort):
    x, y = make_waves(8000, 0)
    assert compute_subset_loss(x, y, effort=effort) < 0.9 * compute_random_loss(x, y)


def test_many_small_shards_keep_the_gain_of_one():
    x, y = make_waves(12_000, 0)
    random_loss = compute_random_loss(x, y)
    whole, sharded = (compute_subset_loss(x, y, shard_rows=rows) for rows in (2**20, 500))
    assert random_loss - sharded > 0.8 * (random_loss - whole) > 0


def test_a_table_beyond_one_task_is_learnt_and_searched_in_groups(monkeypatch, caplog):
    monkeypatch.setattr("leanset.instance_selection.committee.view.MAX_TASK_ROWS", 2000)
    x, y = make_waves(12_000, 0)
    with caplog.at_level(logging.INFO, "leanset"):
        subset = Reducer(0.1, shard_rows=1000).fit_resample(x, y)
    row_counts = [int(count) for count in re.findall(r"fitting on (\d+) rows", caplog.text)]

    assert max(row_counts) <= 2000
    assert sum(row_counts) == 2 * 12_000, "each row trains two of the three members"
    assert len(subset[1]) == 1200
    assert compute_loss(*subset) < 0.9 * compute_random_loss(x, y)


def test_a_category_of_tens_of_thousands_of_levels_is_learnt_across_shards():
    rng = np.random.default_rng(0)
    users = rng.integers(30_000, size=200_000)
    y = rng.integers(2, size=30_000)[users]
    x = pd.DataFrame({"user": pd.Series(users).map("user {}".format), "noise": rng.random(len(y))})
    reducer = Reducer(0.01, effort="low", shard_rows=20_000).fit(x, y)
    # The 10,000 most frequent levels alone would give at most 0.72.
    assert get_accuracy(reducer, y) > 0.88


def test_under_time_the_teacher_is_tuned_on_the_latest_rows(tmp_path, caplog):
    """The relation ends shortly before the training period does, which no random split reveals."""
    x, y = make_waves(8000, 0)
    y[4800:] = np.random.default_rng(0).integers(2, size=3200)
    table = pd.DataFrame(x).add_prefix("x").assign(label=y, day=np.arange(8000) + 0.5)

    def count_trees(store, **settings):
        caplog.clear()
        with caplog.at_level(logging.INFO, "leanset"), suppress(leanset.GateRefusal):
            leanset.run(table, tmp_path / store, label="label", model="naive-bayes", **settings)
        return int(re.search(r"member 1: (\d+) trees", caplog.text)[1])

    assert count_trees("by time", time="day") == 0 < count_trees("at random", ignore=["day"])


def test_the_configuration_is_logged_once_and_follows_the_noise(caplog):
    x, y = make_waves(20_000, 0)
    noisy_y = (np.random.default_rng(0).random(len(y)) < 0.3 + 0.4 * x[:, 0]).astype(int)
    with caplog.at_level(logging.INFO, "leanset"):
        for labels in (y, noisy_y):
            Reducer(0.05, effort="low").fit(x, labels)
    clean, noisy = map(float, re.findall(r"CommitteeConfig.*noise_strength=([\d.]+)", caplog.text))
    assert noisy > 2 * clean


def test_probabilities_are_calibrated_and_expose_wrong_labels():
    x, y = make_waves(10_000, 0)
    is_wrong = np.random.default_rng(1).random(len(y)) < 0.1
    scores = Reducer(0.1).fit(x, y ^ is_wrong).scores_
    probability = scores["label_probability"].to_numpy()

    assert np.mean((probability < 0.5) == is_wrong) > 0.93
    confidence = np.maximum(probability, 1 - probability).mean()
    assert confidence == pytest.approx(np.mean(probability > 0.5), abs=0.03)
    assert ((scores["prediction"] == scores["label"]) == (probability > 0.5)).all()


def test_no_score_depends_on_its_own_rows_label():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"x": rng.random(6000), "code": rng.integers(2000, size=6000).astype(str)})
    y = rng.integers(2, size=6000)
    assert get_accuracy(Reducer(0.1).fit(x.assign(code="c" + x.code), y), y) < 0.53


def test_rows_of_zero_weight_are_selected_last():
    x, y = make_waves(3000, 0)
    is_heavy = x[:, 2] < 0.5
    reducer = Reducer(200).fit(x, y, sample_weight=np.where(is_heavy, 1e30, 0))
    assert is_heavy[reducer.sample_indices_].all()


def test_a_class_that_cannot_be_predicted_keeps_about_its_rate():
    x, y = make_waves(10_000, 0)
    y[::25] = 2
    assert 20 <= np.sum(Reducer(500).fit_resample(x, y)[1] == 2) < 60


def test_many_classes_predict_the_true_class_for_a_wrong_label():
    rng = np.random.default_rng(0)
    y = rng.integers(200, size=9000)
    x = rng.integers(8, 248, (200, 8))[y] + rng.integers(-8, 8, (9000, 8))
    reducer = Reducer(0.1, task="classification").fit(x, (y + (np.arange(9000) < 50)) % 200)
    loss = -np.log(reducer.scores_["label_probability"])

    assert np.median(loss[:50]) > 2 > 0.3 > np.median(loss[50:])
    assert np.mean(np.asarray(reducer.scores_["prediction"])[:50].astype(int) == y[:50]) > 0.9


def test_a_wide_table_is_scored_on_its_informative_columns():
    x = np.random.default_rng(0).random((1500, 1200))
    y = (x[:, 700] + x[:, 1199] > 1).astype(int)
    assert get_accuracy(Reducer(0.1).fit(x, y), y) > 0.9


@pytest.mark.parametrize(("option", "message"), [("genetic", "round 30 of"), ("elm", "local ELMs")])
def test_the_genetic_search_and_the_elms_can_be_switched_off(option, message, caplog):
    for is_enabled in (True, False):
        caplog.clear()
        with caplog.at_level(logging.INFO, "leanset"):
            Reducer(0.2, options={option: is_enabled}).fit(*make_waves(3000, 0))
        assert (message in caplog.text) == is_enabled
