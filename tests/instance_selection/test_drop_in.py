"""An ordinary model, trained on the subset as it stands, is right and beats a sample's."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, roc_auc_score

from leanset import Reducer


def trees(kind=LGBMClassifier):
    return kind(n_jobs=1, verbose=-1, reg_lambda=1)


def by_odds(rows, seed, log_odds):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    return x, (log_odds(*x.T[:3]) + rng.logistic(size=rows) > 0).astype(int)


def curved(a, b, c):
    return a + b * b / 2 + np.sin(2 * c) - 3.8


@pytest.mark.parametrize("shard_rows", [2**20, 8000])
@pytest.mark.parametrize("model", [trees(), LogisticRegression()], ids=["trees", "linear"])
def test_a_rare_class_is_predicted_as_near_its_rate_as_from_a_sample(model, shard_rows):
    (x, y), (fresh_x, fresh_y) = by_odds(30_000, 0, curved), by_odds(30_000, 1, curved)
    found = model.fit(*Reducer(0.1, shard_rows=shard_rows).fit_resample(x, y)).predict_proba(
        fresh_x
    )
    random = [model.fit(x[at::10], y[at::10]).predict_proba(fresh_x) for at in range(4)]
    # Trees that overfit understate a rare class, on any sample.
    ours, usual = (
        abs(np.mean(own, axis=(0, 1))[1] / fresh_y.mean() - 1) for own in ([found], random)
    )
    assert ours < usual + 0.12
    assert log_loss(fresh_y, found) < np.mean([log_loss(fresh_y, own) for own in random]) * 1.005


def test_a_linear_model_gets_the_whole_tables_coefficients_on_skewed_columns():
    x, y = by_odds(20_000, 0, curved)
    x = np.exp(x / 3)
    whole = LogisticRegression().fit(x, y).predict_proba(x)[:, 1]

    def distance(x_part, y_part):
        return np.abs(
            LogisticRegression().fit(x_part, y_part).predict_proba(x)[:, 1] - whole
        ).mean()

    random = np.mean([distance(x[start::10], y[start::10]) for start in range(10)])
    assert distance(*Reducer(0.1).fit_resample(x, y)) < 0.6 * random


def test_much_of_a_rare_class_is_kept_when_there_is_room():
    def log_odds(a, b, c):
        return 1.5 * a + b + abs(c) - 7

    (x, y), (fresh_x, fresh_y) = by_odds(30_000, 0, log_odds), by_odds(50_000, 1, log_odds)
    rows = Reducer(0.1).fit(x, y).sample_indices_
    thinned = np.append(np.flatnonzero(y), np.flatnonzero(y == 0)[: 3000 - y.sum()])
    ours, usual = (
        roc_auc_score(fresh_y, trees().fit(x[own], y[own]).predict_proba(fresh_x)[:, 1])
        for own in (rows, thinned)
    )
    assert y[rows].sum() > 0.25 * y.sum()
    assert ours > usual - 0.02


@pytest.mark.parametrize("share", [0.3, 0.6])
def test_noisy_labels_at_a_large_share_train_better_than_a_sample(share):
    (x, y), fresh = (by_odds(10_000, seed, lambda a, b, c: a + b / 2) for seed in (0, 1))
    size = int(share * len(y))
    ours, random = (
        log_loss(fresh[1], trees().fit(*own).predict_proba(fresh[0]))
        for own in (Reducer(share).fit_resample(x, y), (x[:size], y[:size]))
    )
    assert ours < random


def test_a_table_of_copies_keeps_the_rate_of_each_combination():
    rng = np.random.default_rng(0)
    rates, x = rng.uniform(0.05, 0.6, (4, 5)), rng.integers((4, 5), size=(40_000, 2))
    y = (rng.random(len(x)) < rates[*x.T]).astype(int)
    model = trees().fit(*Reducer(0.1).fit_resample(x, y))
    random = trees().fit(x[::10], y[::10])
    ours, usual = (np.abs(m.predict_proba(x)[:, 1] - rates[*x.T]).mean() for m in (model, random))
    assert ours < usual + 0.02


TARGETS = {
    "skewed": lambda signal, rng: np.exp(signal + rng.normal(size=len(signal)) / 2),
    "capped": lambda signal, rng: np.minimum(5 + 2 * signal + rng.normal(size=len(signal)), 6),
    "heavy-tailed": lambda signal, rng: np.exp(signal / 2) * rng.pareto(2.5, len(signal)),
    "mostly zero": lambda signal, rng: (
        (signal + rng.logistic(size=len(signal)) > 2.5) * rng.gamma(2, size=len(signal))
    ),
}


@pytest.mark.parametrize("target", TARGETS)
def test_a_number_keeps_its_mean(target):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 4))
    y = TARGETS[target](0.7 * x[:, 0] + np.sin(x[:, 1]) / 2, rng)
    subset = Reducer(0.1, task="regression").fit_resample(x, y)
    for model in (trees(LGBMRegressor), Ridge()):
        assert model.fit(*subset).predict(x).mean() == pytest.approx(y.mean(), abs=0.03 * y.std())

    reducer = Reducer(0.1, task="regression", method="importance").fit(x, y)
    mean = np.average(y[reducer.sample_indices_], weights=reducer.sample_weight_)
    assert mean == pytest.approx(y.mean(), rel=0.06)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_tail_that_the_features_explain_is_kept(sign):
    rng = np.random.default_rng(0)
    x, fresh = rng.normal(size=(2, 60_000, 3))
    y, fresh_y = (sign * np.exp(own[:, 0]) + np.sin(3 * own[:, 1]) for own in (x, fresh))

    def error(rows):
        return np.mean((trees(LGBMRegressor).fit(x[rows], y[rows]).predict(fresh) - fresh_y) ** 2)

    rows = Reducer(0.1).fit(x, y).sample_indices_
    assert np.sum(x[rows, 0] > 3) > 0.15 * np.sum(x[:, 0] > 3)
    assert error(rows) < np.mean([error(slice(start, None, 10)) for start in range(5)])


def test_a_large_subset_of_a_noisy_table_trains_better_than_a_sample():
    (x, y), (fresh_x, fresh_y) = (by_odds(160_000, seed, lambda a, b, c: a / 2) for seed in (0, 1))
    subset_loss, *random_losses = (
        log_loss(fresh_y, trees().fit(x[rows], y[rows]).predict_proba(fresh_x))
        for rows in (Reducer(0.2).fit(x, y).sample_indices_, *(slice(n, None, 5) for n in range(3)))
    )
    assert subset_loss < min(random_losses)


def test_hard_rows_do_not_harm_trees_of_few_leaves():
    def make_table(row_count, seed):
        x, y = by_odds(row_count, seed, lambda a, b, c: 5 * a * b + 8 * np.sin(3 * c + a) + a - 4)
        flags = np.random.default_rng(seed).random((row_count, 100)) < 0.05
        return np.hstack([flags, x]).astype(np.float32), y

    (x, y), (fresh_x, fresh_y) = make_table(200_000, 0), make_table(50_000, 1)
    selected = Reducer(0.1).fit(x, y).sample_indices_
    for model in (trees(), LogisticRegression()):
        from_subset, from_sample = (
            model.fit(x[rows], y[rows]).predict_proba(fresh_x)
            for rows in (selected, slice(None, None, 10))
        )
        assert log_loss(fresh_y, from_subset) < 1.02 * log_loss(fresh_y, from_sample)
        assert from_subset[:, 1].mean() == pytest.approx(fresh_y.mean(), rel=0.05)


def make_skewed_table(row_count, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(row_count, 5))
    return x, x[:, 0] * x[:, 1] + np.exp(x[:, 2] / 4) * rng.gamma(1, 1.5, row_count)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
def test_a_quantile_model_keeps_its_coverage(alpha):
    (x, y), (fresh_x, fresh_y) = make_skewed_table(40_000, 0), make_skewed_table(30_000, 1)
    model = trees(LGBMRegressor).set_params(objective="quantile", alpha=alpha)
    subset_error, random_error = (
        abs(np.mean(fresh_y < model.fit(*rows).predict(fresh_x)) - alpha)
        for rows in (Reducer(0.1).fit_resample(x, y), (x[::10], y[::10]))
    )
    assert subset_error < random_error + 0.015


def test_an_isolated_outlier_is_not_preferred():
    x, y = make_skewed_table(4000, 0)
    y[7] = 1e6
    selections = (Reducer(0.1, random_state=seed).fit(x, y).sample_indices_ for seed in range(6))
    assert sum(7 in rows for rows in selections) <= 2


def test_many_rare_classes_keep_their_total_rate():
    x, is_rare = by_odds(12_000, 0, lambda a, b, c: a - 3.5)
    y = is_rare * np.random.default_rng(0).integers(1, 11, len(x))
    subset = Reducer(0.1).fit_resample(x, y)
    predicted_rate = 1 - LogisticRegression().fit(*subset).predict_proba(x)[:, 0].mean()

    assert set(subset[1]) == set(y)
    assert predicted_rate == pytest.approx(is_rare.mean(), rel=0.35)


def test_a_label_with_a_large_offset_selects_as_well_as_without():
    (x, y), (fresh_x, fresh_y) = make_skewed_table(10_000, 0), make_skewed_table(20_000, 1)

    def compute_error(rows):
        return np.mean((trees(LGBMRegressor).fit(x[rows], y[rows]).predict(fresh_x) - fresh_y) ** 2)

    random_error = min(compute_error(slice(start, None, 10)) for start in range(5))
    assert compute_error(Reducer(0.1).fit(x, y + 1.7e9).sample_indices_) < random_error


def test_a_subset_of_many_sparse_features_stays_nearer_the_class_shares():
    rng = np.random.default_rng(0)
    x = (rng.random((10_000, 300)) < 0.1) * 1.0
    y = 4 * x[:, :3].sum(1) + rng.logistic(size=len(x)) > 5
    dense, sparse = (
        y[Reducer(0.1).fit(own, y).sample_indices_].mean() for own in (x, csr_array(x))
    )

    assert abs(sparse - y.mean()) < 0.8 * (dense - y.mean())
