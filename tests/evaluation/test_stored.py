"""The stored model, on raw rows."""

import contextlib
import datetime
import threading
import zipfile
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB

import leanset
from leanset.errors import StorageError
from leanset.evaluation.archive import pack, unpack
from leanset.evaluation.inputs import RawColumns
from leanset.evaluation.records import Evaluation
from leanset.evaluation.trained import Regressor
from leanset.models.catalog import MODELS
from leanset.store.folder import EVALUATION
from leanset.store.runs import Store
from tests.samples import run, save, separable


class OwnModel(GaussianNB):
    pass


class LockedModel(GaussianNB):
    def fit(self, x, y):
        self.lock_ = threading.Lock()
        return super().fit(x, y)


def untidy(rows):
    """Overlapping classes, with text, nulls and a column that is not scored."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=rows)
    return pa.table(
        {
            "size": pa.array(rng.lognormal(1.5 * y), mask=rng.random(rows) < 0.1),
            "colour": np.array(["red", "green", "blue"])[(y + (rng.random(rows) < 0.3)) % 3],
            "id": np.arange(rows),
            "label": np.array([10, 2, 33], np.int16)[y],
        }
    )


@pytest.fixture
def trained(tmp_path):
    """Runs a table, whatever the gate says; gives the store and the run's folder."""

    def trained(table, **settings):
        with contextlib.suppress(leanset.GateRefusal):
            run(save(table, tmp_path / "in.parquet"), tmp_path / "store", **settings)
        store = Store.at(tmp_path / "store")
        return tmp_path / "store", store.folder(store.run_ids()[0])

    return trained


@pytest.mark.parametrize(
    "settings",
    [
        *({"model": name} for name in MODELS),
        {"model": "sklearn.tree:DecisionTreeClassifier"},
        {"model": "sklearn.ensemble:ExtraTreesClassifier"},
        {"model": "lightgbm:LGBMClassifier"},
        {"model": "qgda", "features": "slda"},
        {"model": "logistic", "features": "pearson"},
    ],
    ids=str,
)
def test_the_loaded_model_repeats_the_reported_scores_on_raw_rows(trained, settings):
    store, folder = trained(untidy(800), keep=0.25, **settings)
    test = folder.rows("test", folder.manifest().tables["test"]).table
    model, y = leanset.load_model(store, folder.id), test["label"].to_numpy()
    rows = test.select(["colour", "size"])
    reported = folder.get(EVALUATION, Evaluation).comparison.metrics
    own = model.predict_proba(rows)[np.arange(len(y)), np.searchsorted(model.classes_, y)]

    assert model.classes_.tolist() == [2, 10, 33]
    assert model.predict(rows).dtype == np.int16
    assert np.mean(model.predict(rows) == y) == pytest.approx(reported["accuracy"].calibrated)
    assert -np.log(own).mean() == pytest.approx(reported["log-loss"].calibrated)
    assert reported["accuracy"].subset > 0.55


@pytest.mark.parametrize("model", [name for name, known in MODELS.items() if known.regressor])
def test_a_loaded_regressor_repeats_the_reported_scores_on_raw_rows(trained, model):
    table = untidy(800)
    y = 1e6 + 1e3 * (table["label"].to_numpy() + np.random.default_rng(1).normal(size=800))
    store, folder = trained(table.set_column(3, "label", [y]), keep=0.25, model=model)
    test, stored = leanset.load(store, folder.id, part="test"), leanset.load_model(store, folder.id)
    errors = stored.predict(test.select(["colour", "size"])) - test["label"].to_numpy()
    reported = folder.get(EVALUATION, Evaluation).comparison.metrics

    assert np.sqrt(np.mean(errors**2)) == pytest.approx(reported["rmse"].subset)
    assert reported["r2"].subset > 0.15
    assert stored.predict(test[:0]).shape == (0,)
    with pytest.raises(leanset.InputError, match="no probabilities"):
        stored.predict_proba(test)


@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 10**6), ("right_child", 0), ("feature", 2), ("feature", -7)]
)
def test_a_forest_whose_indices_lead_astray_is_not_loaded(field, value):
    forest = RandomForestClassifier(2, bootstrap=False).fit([[0, 0], [1, 1]], [0, 1])
    model, tree = Regressor(forest, RawColumns(["a", "b"])), forest.estimators_[1].tree_
    assert unpack(pack(model), None, []).estimator.predict([[1, 1]]) == [1]

    tree.__getstate__()["nodes"][field][0] = value
    with pytest.raises(leanset.InputError, match=r"trusted=\['sklearn.tree._tree.Tree'\]"):
        unpack(pack(model), None, [])


def test_trees_whose_indices_are_not_checked_load_only_when_trusted(trained):
    table = separable(600)
    store, _ = trained(table, model=HistGradientBoostingClassifier(max_iter=5), keep=0.5)
    predictor = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"

    with pytest.raises(leanset.InputError, match=predictor):
        leanset.load_model(store)
    assert leanset.load_model(store, trusted=[predictor]).predict(table).tolist() == (
        table["label"].to_pylist()
    )


def test_any_kind_of_frame_gives_the_same_predictions(trained):
    table = untidy(800)
    store, folder = trained(table)
    model = leanset.load_model(store, folder.id)

    for frame in (table.to_pandas(), pl.from_arrow(table)):
        assert (model.predict_proba(frame) == model.predict_proba(table)).all()
    assert model.predict_proba(table[:0]).shape == (0, 3)
    assert model.predict(table[:0]).shape == (0,)
    with pytest.raises(leanset.InputError, match="lack the column 'size'"):
        model.predict(table.drop_columns("size"))


@pytest.mark.parametrize(
    "values",
    [
        pa.array([True, False, False]),
        pa.array([0.5, -0.0, 0.0]),
        pa.array(["z", "é", "a"]).dictionary_encode(),
        pa.array([Decimal("1.50"), Decimal("10.00"), Decimal("2.25")]),
        pa.array([datetime.date(2024, month, 1) for month in (3, 1, 2)]),
    ],
    ids=lambda values: str(values.type),
)
def test_labels_come_back_as_the_source_holds_them(trained, values):
    table = separable(600)
    labels = values.take(np.unique(table["label"].to_numpy(), return_inverse=True)[1])
    store, folder = trained(
        table.drop_columns("label").append_column("label", labels), keep=0.5, task="classification"
    )
    predicted = leanset.load_model(store, folder.id).predict(table).tolist()

    assert np.mean([a == b for a, b in zip(predicted, labels.to_pylist(), strict=True)]) > 0.97
    assert type(predicted[0]) is type(labels[0].as_py())


def test_lightgbm_is_stored_as_its_own_text_and_a_damaged_file_is_noticed(trained):
    store, folder = trained(separable(600), model="lightgbm", keep=0.5)
    path = store / "runs" / folder.id / "model.zip"
    with zipfile.ZipFile(path) as archive:
        assert archive.read("lightgbm.txt").startswith(b"tree\n")
    path.write_bytes(path.read_bytes()[:-1])

    with pytest.raises(StorageError, match="checksum"):
        leanset.load_model(store, folder.id)


def test_a_class_of_ones_own_loads_only_when_trusted(trained):
    table, estimator = separable(600), OwnModel()
    store, _ = trained(table, model=estimator, keep=0.5)

    assert not hasattr(estimator, "classes_")
    with pytest.raises(leanset.InputError, match=r"trusted=\[.*OwnModel"):
        leanset.load_model(store)
    for trusted in (OwnModel, f"{__name__}.OwnModel"):
        assert (
            leanset.load_model(store, trusted=[trusted]).predict(table)[0]
            == table["label"][0].as_py()
        )


def test_a_model_that_cannot_be_stored_still_judges_the_subset(trained):
    store, folder = trained(separable(600), model=LockedModel(), keep=0.5)

    assert "not stored" in folder.get(EVALUATION, Evaluation).notes[-1]
    with pytest.raises(leanset.InputError, match="could not be stored"):
        leanset.load_model(store)
