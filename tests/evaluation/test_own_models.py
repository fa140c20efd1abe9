"""A user's own model: what it is given, what is reported of it, and how it may fail."""

import json

import numpy as np
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.sparse import issparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import leanset
from leanset.cli import main
from leanset.pipeline.selection import Selection
from tests.evaluation.runs import frames, judge, newest
from tests.samples import run, save


def shops(rows=2000):
    rng = np.random.default_rng(0)
    price, north = rng.lognormal(size=rows), rng.random(rows) < 0.5
    bought = rng.random(rows) < 1 / (1 + np.exp(price - 2 * north))
    shop, label = np.where(north, "north", "south"), np.where(bought, "yes", "no")
    return pa.table({"price": price, "shop": shop, "label": label})


def by_name(model, *numbers):
    columns = (OneHotEncoder(), ["shop"]), ("passthrough", ["price", *numbers])
    return make_pipeline(make_column_transformer(*columns), model)


class Watched(GaussianNB):
    given = []

    def fit(self, x, y):
        self.given.append((list(x.columns), sorted(set(y))))
        return super().fit(x, y)


class Fragile(GaussianNB):
    most_rows = 0

    def fit(self, x, y):
        if len(y) > self.most_rows:
            raise RuntimeError("the licence has run out")
        return super().fit(x, y)


@pytest.mark.parametrize(
    "model",
    [
        by_name(LogisticRegression()),
        by_name(LogisticRegression(class_weight={"no": 1, "yes": 5})),
        by_name(FixedThresholdClassifier(LogisticRegression(), threshold=0.8)),
        CatBoostClassifier(
            iterations=20,
            cat_features=["shop"],
            random_seed=1,
            silent=True,
            allow_writing_files=False,
        ),
    ],
    ids=["pipeline", "class weights", "threshold", "catboost"],
)
def test_the_reported_scores_are_those_of_the_users_own_script(tmp_path, model):
    found = judge(tmp_path, shops(), model=model)
    subset, (x, y) = frames(tmp_path, "subset", "test")
    model.fit(*subset)

    assert (found.comparison.inputs, found.notes) == ("columns", [])
    assert found.subset_score == pytest.approx(np.mean(model.predict(x) == y))
    loss = found.comparison.metrics["log-loss"]
    assert loss.subset == pytest.approx(log_loss(y, model.predict_proba(x)))
    rate = next(c for c in found.comparison.classes if c.label == "yes")
    assert rate.rate == pytest.approx(np.mean(y == "yes"))
    assert rate.predicted_rate.subset == pytest.approx(model.predict_proba(x)[:, 1].mean())
    store = tmp_path / "store-0"
    stored = leanset.load_model(store, newest(store).id, trusted=[FixedThresholdClassifier])
    assert log_loss(y, stored.predict_proba(x)) == pytest.approx(loss.calibrated)


def test_the_default_judge_scores_as_lightgbm_does_on_the_raw_numbers(tmp_path):
    found = judge(tmp_path, shops(8000).drop_columns("shop"), model=None, metric="log-loss")
    subset, (x, y) = frames(tmp_path, "subset", "test")
    model = LGBMClassifier(reg_lambda=1, verbose=-1, n_jobs=1).fit(*subset)

    assert found.subset_score == pytest.approx(log_loss(y, model.predict_proba(x)), rel=0.02)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        (LGBMClassifier(n_estimators=5), "categories"),
        (XGBClassifier(n_estimators=5, enable_categorical=True), "categories"),
        (LogisticRegression(), "encoded"),
    ],
    ids=["lightgbm", "xgboost", "logistic"],
)
def test_a_model_that_cannot_take_text_gets_the_next_best_and_the_report_says_so(
    tmp_path, model, inputs
):
    found = judge(tmp_path, shops(), model=model, keep=0.3)
    store = tmp_path / "store-0"
    report = (store / "runs" / newest(store).id / "report.html").read_text()

    assert found.comparison.inputs == inputs
    assert found.subset_score > 0.68
    assert ("could not take the raw columns" in report) == (inputs == "encoded")
    assert ("category dtype" in report) == (inputs == "categories")
    rows = pa.table({"shop": ["north", "south", "new"], "price": [0.5, 3.0, 1.0]})
    assert leanset.load_model(store, newest(store).id).predict(rows)[:2].tolist() == ["yes", "no"]


def test_one_missing_value_anywhere_is_met_in_the_trial(tmp_path):
    table = shops(6000)
    price = pa.array(table["price"].to_numpy(), mask=np.arange(6000) == 5990)
    table = pa.table({"price": price, "day": np.arange(6000) // 10, "label": table["label"]})

    assert judge(tmp_path, table, model=GaussianNB(), time="day").comparison.inputs == "encoded"


def test_unscored_columns_go_only_to_a_model_that_needs_them_and_ignored_ones_to_none(tmp_path):
    extra = {"day": np.arange(2000) // 10, "refund": np.arange(2000.0) % 7}
    table, settings = pa.table(shops().to_pydict() | extra), {"time": "day", "ignore": ["refund"]}
    judge(tmp_path, table.drop_columns("shop"), model=Watched(), **settings)

    assert Watched.given[-1] == (["price"], ["no", "yes"])
    assert judge(tmp_path, table, model=by_name(GaussianNB(), "day"), **settings).full_score > 0.6
    with pytest.raises(leanset.InputError, match="on the raw columns, ValueError"):
        judge(tmp_path, table, model=by_name(GaussianNB(), "refund"), **settings)


def test_a_model_that_needs_more_rows_than_the_first_trial_is_not_called_broken(tmp_path):
    model = by_name(KNeighborsClassifier(700))
    assert judge(tmp_path, shops(), model=model, keep=0.5).comparison.inputs == "columns"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": Fragile()}, "in a trial .* Fragile failed .*RuntimeError: the licence"),
        ({"model": by_name(GaussianNB(), "absent")}, "in a trial .* Pipeline failed"),
        ({"model": Ridge()}, "is a regressor, and the task is classification"),
        ({"model": GaussianNB(), "label": "price"}, "is a classifier, and the task is regression"),
        ({"model": "qgda", "label": "price"}, "cannot do regression: choose from lightgbm"),
        ({"metric": "mae"}, "mae is for regression.*choose from accuracy"),
        ({"model": "linear", "label": "price", "metric": "roc-auc"}, "choose from rmse, mae, r2"),
        ({"keep": 300, "max_loss": 1, "train_rows": 500}, "cannot be checked.* --train-rows 660"),
    ],
)
def test_what_cannot_be_judged_is_refused_before_any_selection(
    tmp_path, monkeypatch, settings, message
):
    monkeypatch.setattr(Selection, "select", None)
    with pytest.raises(leanset.InputError, match=message):
        run(save(shops(), tmp_path / "in.parquet"), tmp_path / "store", **settings)
    assert not list(tmp_path.glob("store/runs/*/*"))


def test_a_later_failure_keeps_the_selection_and_a_rerun_resumes(tmp_path, monkeypatch):
    source, store = save(shops(), tmp_path / "in.parquet"), tmp_path / "store"
    monkeypatch.setattr(Fragile, "most_rows", 1000)
    with pytest.raises(leanset.InputError, match=r"the licence has run out.* keeps the selection"):
        run(source, store, model=Fragile())
    failed = newest(store).id
    assert len(leanset.load(store, failed)) == 200

    monkeypatch.setattr(Fragile, "most_rows", 2000)
    monkeypatch.setattr(Selection, "select", None)
    assert run(source, store, model=Fragile()).run == failed


@pytest.mark.parametrize("path", ["lightgbm:LGBMClassifier", "xgboost:XGBClassifier"])
def test_an_imported_model_prints_nothing_into_the_json(tmp_path, capfd, path):
    source = save(shops(600), tmp_path / "in.parquet")
    flags = ["--label", "label", "--method", "random", "--model", path, "--json"]
    main(["run", str(source), str(tmp_path / "store"), *flags])

    assert json.loads(capfd.readouterr().out)["evaluation"]["model"] == path


def test_lightgbm_scores_alike_whether_it_trains_on_sparse_or_dense_rows(tmp_path, monkeypatch):
    town = np.random.default_rng(0).integers(40, size=2000).astype(str)
    table, sparse = shops().append_column("town", [town]), []
    dense = judge(tmp_path, table, model="lightgbm").comparison.metrics
    fit = LGBMClassifier.fit

    def watched(self, x, y, sample_weight=None):
        sparse.append(issparse(x))
        return fit(self, x, y)

    monkeypatch.setattr("leanset.evaluation.inputs._CELLS_AT_ONCE", 4000)
    monkeypatch.setattr(LGBMClassifier, "fit", watched)
    assert judge(tmp_path, table, model="lightgbm").comparison.metrics == dense
    assert all(sparse)
