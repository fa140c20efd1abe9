import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from leanset import InputError, Reducer
from leanset.tables.synthetic import waves


def arrays(rows=600, seed=0):
    frame = waves(rows, seed).to_pandas()
    y = frame.pop("label")
    return frame.to_numpy(copy=True), y.to_numpy(copy=True)


SAME_FOLDS = np.arange(600)


def dense_rows(x, y):
    return Reducer().fit(x, y, groups=SAME_FOLDS).sample_indices_.tolist()


@pytest.fixture
def untidy():
    rng, rows = np.random.default_rng(0), 400
    frame = pd.DataFrame(
        {
            "number": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "count": pd.array(rng.choice([1, 2, None], rows), dtype="Int64"),
            "text": rng.choice(["a", "b", None], rows),
            "kind": pd.Categorical(rng.choice(["u", "v", "w"], rows)),
            "when": pd.date_range("2024-01-01", periods=rows, freq="h", tz="Europe/Paris"),
            "wait": pd.to_timedelta(rng.integers(100, size=rows), unit="s"),
            "day": [datetime.date(2024, 1, 1 + n % 28) for n in range(rows)],
            "price": [Decimal(n % 7) / 4 for n in range(rows)],
            "flag": rng.random(rows) < 0.5,
            "key": [f"row {n}" for n in range(rows)],
        }
    )
    frame.index = pd.Index(rng.integers(50, size=rows), name="repeated")
    return frame, pd.Series(rng.choice(["yes", "no"], rows), frame.index, name="answer")


def test_pandas_rows_keep_their_index_dtypes_and_order(untidy):
    frame, y = untidy
    frame[7] = [1, "mixed", 2.5, None] * 100
    reducer = Reducer(0.25)
    small, labels = reducer.fit_resample(frame, y)

    pd.testing.assert_frame_equal(small, frame.iloc[reducer.sample_indices_])
    pd.testing.assert_series_equal(labels, y.iloc[reducer.sample_indices_])
    assert len(small) == 100
    assert reducer.summary_.roles.carried == {"key": "ID"}


def test_every_library_gives_the_same_rows_as_its_own_type(untidy):
    frame, y = untidy
    table = pa.Table.from_pandas(frame, preserve_index=False)
    expected = Reducer(40).fit(frame, y).sample_indices_

    small, labels = Reducer(40).fit_resample(table, pa.array(y))
    assert small.to_pylist() == table.take(expected).to_pylist()
    assert labels.to_pylist() == y.iloc[expected].tolist()
    small, labels = Reducer(40).fit_resample(pl.from_arrow(table), pl.Series("y", y.tolist()))
    assert small.equals(pl.from_arrow(table)[expected])
    assert isinstance(labels, pl.Series)


def test_arrays_lists_and_one_column_frames():
    x, y = arrays()
    reducer = Reducer(np.float64(0.1))
    small, labels = reducer.fit_resample(x, y)
    assert (small == x[reducer.sample_indices_]).all()
    assert small.dtype == x.dtype

    assert Reducer().fit_resample(x.tolist(), y.tolist()) == (small.tolist(), labels.tolist())
    assert Reducer().fit_resample(x, pd.DataFrame({"y": y}))[1].shape == (60, 1)


def test_binned_and_mixed_labels_are_classes():
    x, _ = arrays()
    binned = pd.qcut(pd.Series(x[:, 0]), 3)
    assert Reducer().fit_resample(x, binned)[1].nunique() == 3
    summary = Reducer().fit(x, pd.Series([1, "two", None] * 200)).summary_
    assert (len(summary.classes), summary.counts.unlabelled) == (2, 200)


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_a_sparse_matrix_is_scored_and_stays_sparse(kind):
    x, y = arrays()
    wide = kind(scipy.sparse.hstack([scipy.sparse.csr_matrix((len(x), 10**6)), x]))
    reducer = Reducer()
    small, _ = reducer.fit_resample(wide, y, groups=SAME_FOLDS)

    assert type(small) is kind
    assert (small.tocsr()[:, 10**6 :].toarray() == x[reducer.sample_indices_]).all()
    assert reducer.sample_indices_.tolist() == dense_rows(x, y)


def test_an_embedding_is_scored_like_its_columns():
    x, y = arrays()
    packed = Reducer().fit(pd.DataFrame({"embedding": list(x)}), y, groups=SAME_FOLDS)
    assert packed.sample_indices_.tolist() == dense_rows(x, y)


def test_the_subset_trains_better_than_a_random_one():
    (x, y), (x_test, y_test) = arrays(20_000), arrays(10_000, seed=1)

    def accuracy(method):
        model = ExtraTreesClassifier(40, random_state=0)
        return make_pipeline(Reducer(0.05, method=method), model).fit(x, y).score(x_test, y_test)

    assert accuracy("committee") > accuracy("random") + 0.01


def test_it_works_in_a_pipeline_under_grid_search():
    x, y = arrays()
    pipeline = make_pipeline(StandardScaler(), Reducer(), DecisionTreeClassifier(random_state=0))
    grid = {"reducer__keep": np.array([0.02, 0.6]), "reducer__method": ["random", "committee"]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(x, y)

    assert search.best_params_["reducer__keep"] == 0.6
    assert search.best_estimator_[-1].tree_.n_node_samples[0] == 360
    assert len(pickle.loads(pickle.dumps(search)).predict(x)) == len(x)
    assert clone(Reducer(5, ignore=[1])).get_params()["ignore"] == [1]


def test_rare_classes_get_their_floor():
    x, y = arrays(3000)
    y[:25], y[25:28] = 8, 9
    x, y = np.concatenate([x, x[-1:].repeat(3000, 0)]), np.concatenate([y, y[-1:].repeat(3000)])
    published, default = (
        Reducer(300, method=m).fit_resample(x, y)[1] for m in ("lsh", "committee")
    )

    assert (published == 8).sum() >= 20
    assert (published == 9).sum() == 3
    assert 1 <= (default == 8).sum() < 10, "20 of 300 would be 16 times the class's rate"
    assert 9 in default


def test_random_keeps_each_class_share():
    x, y = arrays(5000)
    kept = Reducer(0.1, method="random").fit_resample(x, y)[1]
    assert np.abs(np.bincount(kept) - np.bincount(y) / 10).max() < 1


def test_heavy_rows_are_favoured_and_keep_their_weights():
    x, y = arrays(4000)
    weight = np.where(x[:, 0] > 0, 50.0, 1.0)
    reducer = Reducer().fit(x, y, sample_weight=weight)

    assert (reducer.sample_weight_ == weight[reducer.sample_indices_]).all()
    assert (reducer.sample_weight_ == 50).mean() > 0.6


def test_rows_without_a_label_are_counted_and_never_kept():
    x, y = arrays()
    y = np.where(np.arange(600) < 100, np.nan, y)
    reducer = Reducer(1.0).fit(x, y)

    assert reducer.sample_indices_.tolist() == list(range(100, 600))
    assert reducer.summary_.counts.unlabelled == 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"keep": 0}, "keep cannot be 0"),
        ({"keep": 1.5}, "keep cannot be 1.5"),
        ({"keep": float("nan")}, "keep cannot be nan"),
        ({"keep": True}, "bad setting 'keep'"),
        ({"keep": 601}, "has 600 labelled rows"),
        ({"keep": 0.0001}, "no row at all"),
        ({"method": "best"}, "choose from committee"),
        ({"effort": "most"}, "choose from high, low, normal"),
        ({"method": "random", "effort": "high"}, "cannot honour effort"),
        ({"method": "cnn", "weight": 0}, "cannot honour weights"),
        ({"options": {"depth": 3}}, "no committee option 'depth'"),
        ({"weight": 0}, "weights must be finite and 0 or more"),
        ({"ignore": range(6)}, "no column is left"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(InputError, match=message):
        Reducer(**settings).fit_resample(*arrays())


def test_bad_tables_name_their_cause():
    x, y = arrays()
    for features, labels, message in [
        (x, y[:5], "600 rows but y has 5"),
        (x[:, 0], y, "reshape"),
        (x[:0], y[:0], "no rows"),
        (x, np.ones(600), "only one class"),
        (x, np.eye(5)[y], "one column"),
        (np.zeros((600, 20_001), np.int8), y, "limit is 20,000"),
    ]:
        with pytest.raises(ValueError, match=message):
            Reducer().fit_resample(features, labels)
