"""Whole runs on subsets that are harmful in one known way, or only as good as random."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error

from leanset.cli import main
from leanset.instance_selection.base import Picks
from leanset.instance_selection.stratified_random import StratifiedRandom
from tests.evaluation.runs import frames, judge, newest
from tests.samples import numbered


@pytest.fixture
def prefer(monkeypatch):
    """Makes the method keep the rows of each fold that a function rates highest."""

    def prefer(rate):
        def select(self, fold, scores, kept, quota, work):
            ratings = rate(fold) + work.rng.random(len(fold))
            return Picks(np.argsort(-ratings)[: quota.size])

        monkeypatch.setattr(StratifiedRandom, "select", select)

    return prefer


def rare(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    return pa.table({"x": x, "label": rng.random(rows) < 1 / (1 + np.exp(3 - x))})


def amounts(rows, noise=1.0):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(size=(2, rows))
    y = 2 + 3 * a + np.sin(9 * b) + rng.normal(0, noise, rows)
    return pa.table({"a": a, "b": b, "label": y})


def rules(evaluation):
    return [refusal.rule for refusal in evaluation.refusals]


def test_wrong_probabilities_are_refused_although_the_ranking_is_right(tmp_path, prefer):
    prefer(lambda fold: -0.08 * fold.y)
    found = judge(tmp_path, rare(20_000), model="logistic", metric="roc-auc")
    positive, loss = found.comparison.classes[1], found.comparison.metrics["log-loss"]

    assert rules(found)[0] == "loss-worse"
    assert found.subset_score == pytest.approx(found.full_score, abs=0.001)
    assert positive.predicted_rate.subset < 0.75 * positive.rate
    assert positive.predicted_rate.random == pytest.approx(positive.rate, rel=0.15)
    assert loss.calibrated == pytest.approx(loss.full, rel=0.02)
    assert loss.undersampled == pytest.approx(loss.full, rel=0.02)


def test_undersampling_is_shown_only_for_an_imbalanced_table_and_a_model_with_weights(tmp_path):
    for table, model in ((numbered(1000), "logistic"), (rare(1000), "qgda")):
        assert (
            judge(tmp_path, table, model=model).comparison.metrics["accuracy"].undersampled is None
        )


def test_ties_on_a_small_test_set_pass(tmp_path):
    found = [judge(tmp_path, numbered(700), seed=seed, model="logistic") for seed in range(12)]

    assert sum(each.subset_score < each.random_score - 0.01 for each in found) >= 3
    assert sum(not each.passed for each in found) <= 1


def test_real_harm_on_a_small_test_set_is_still_refused(tmp_path, prefer):
    prefer(lambda fold: 10.0 * fold.x[:, 0])
    for seed in range(3):
        assert not judge(tmp_path, numbered(700), seed=seed, model="forest").passed


@pytest.mark.parametrize(
    ("features", "model"), [("pearson", "forest"), ("slda", "forest"), ("pearson", None)]
)
def test_full_has_the_columns_that_the_subset_lacks(tmp_path, features, model):
    a, u, v = np.random.default_rng(0).normal(size=(3, 3000))
    table = pa.table({"a": a, "u": u, "v": v, "label": np.where(abs(a) > 0.5, a > 0, u * v > 0)})
    model = model or "sklearn.tree:DecisionTreeClassifier"
    found = judge(tmp_path, table, model=model, features=features, keep=0.5, max_loss=2)

    assert found.full_score > 0.95 > 0.87 > found.random_score
    assert found.refusals[-1].advice.startswith("leaving out --features")


def test_a_stored_run_does_not_pass_a_limit_that_cannot_be_checked(tmp_path, capsys):
    judge(tmp_path, numbered(3000), keep=500, train_rows=600)
    store = tmp_path / "store-0"

    assert main(["evaluate", str(store), "--run", newest(store).id, "--max-loss", "50"]) == 3
    assert "--max-loss cannot be checked" in capsys.readouterr().err


def test_the_search_tries_no_size_that_a_sampled_baseline_cannot_vouch_for(tmp_path):
    found = judge(tmp_path, numbered(4000), model="knn", max_loss=0.1, train_rows=800)
    assert 350 < found.size_search.curve[-1].size <= 400


def test_the_scores_of_a_number_are_those_of_the_users_own_script(tmp_path, capsys):
    found = judge(tmp_path, amounts(2000), model=LinearRegression(), metric="mae")
    subset, (x, y) = frames(tmp_path, "subset", "test")
    model, store = LinearRegression().fit(*subset), str(tmp_path / "store-0")

    assert found.passed
    assert found.subset_score == pytest.approx(mean_absolute_error(y, model.predict(x)))
    assert found.comparison.metrics["r2"].subset == pytest.approx(model.score(x, y))
    assert found.comparison.mean.actual == pytest.approx(y.mean())
    assert found.comparison.mean.predicted.subset == pytest.approx(model.predict(x).mean())
    assert main(["runs", store, "--show"]) == 0
    assert found.verdict in capsys.readouterr().out
    assert main(["evaluate", store, "--model", "forest", "--metric", "r2"]) == 0
    assert "R² is 0." in capsys.readouterr().out
    assert main(["evaluate", store, "--model", "forest", "--metric", "accuracy"]) == 2


def test_a_subset_that_loses_the_mean_is_refused_although_its_mae_is_better(tmp_path, prefer):
    rng = np.random.default_rng(0)
    y = (rng.random(20_000) < 0.2) * rng.exponential(size=20_000)
    prefer(lambda fold: -0.06 * (fold.y > 0))
    table = pa.table({"x": rng.normal(size=20_000), "label": y})
    found = judge(tmp_path, table, model="linear", metric="mae")

    assert found.comparison.metrics["mae"].over_random.finding == "better"
    assert "mean" in rules(found)


@pytest.mark.parametrize("unit", [1e-4, 1e6])
def test_the_size_search_takes_a_limit_in_percent_of_the_error(tmp_path, unit):
    table = amounts(8000, noise=0.5)
    table = table.set_column(2, "label", [unit * table["label"].to_numpy()])
    found = judge(tmp_path, table, model="knn", max_loss=12)
    search = found.size_search
    within = [p.size for p in search.curve if -p.over_full.low <= 0.12 * search.full_score]

    assert found.passed
    assert search.curve[0].size < found.subset_rows == min(within)
    assert found.subset_score < 1.12 * found.full_score


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_segment_that_is_served_badly_is_named(tmp_path, capsys, prefer, task):
    rng = np.random.default_rng(0)
    x, south = rng.normal(size=12_000), rng.random(12_000) < 0.15
    y = np.where(south & (rng.random(12_000) < 0.8), -x, x) + rng.normal(0, 0.3, 12_000)
    region = np.where(south, "south", rng.choice(["north", None], 12_000, p=[0.9, 0.1]))
    label = y > 0 if task == "classification" else y
    table = pa.table({"x": x, "south": south, "region": region, "label": label})
    fair = judge(tmp_path, table, model="lightgbm", segment="region")
    [(test, _)] = frames(tmp_path, "test")

    assert "segment" not in rules(fair)
    rows = {segment.value: segment.test_rows for segment in fair.comparison.segments}
    assert rows == test["region"].fillna("").value_counts().to_dict()
    assert main(["runs", str(tmp_path / "store-0"), "--show"]) == 0
    assert "(missing)" in capsys.readouterr().out.partition("by segment")[2]

    # The few rows of the south that follow the rule of the north.
    prefer(lambda fold: (fold.x[:, 1] > 0) & ((fold.x[:, 0] > 0) == (fold.y > 0)))
    unfair = judge(tmp_path, table, model="lightgbm", segment="region")
    [refusal] = [refusal for refusal in unfair.refusals if refusal.rule == "segment"]
    assert "in the segment 'south'" in refusal.reason
