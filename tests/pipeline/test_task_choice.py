"""Classes or a number: what `--task` makes of a label, and a number through the pipeline."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from leanset import InputError, Reducer
from leanset.cli import main
from tests.samples import save

ROWS = 4000
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 3))


def summary(y, **settings):
    return Reducer(0.1, **{"method": "random"} | settings).fit(X, y).summary_


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (X[:, 0], "regression"),
        (RNG.integers(1, 11, ROWS) / 2, "regression"),
        (np.r_[np.zeros(ROWS - 1), 0.5], "regression"),
        (RNG.choice(["a", "b"], ROWS), "classification"),
        (X[:, 0] > 0, "classification"),
        (RNG.choice([-1.0, 1.0], ROWS), "classification"),
        (RNG.choice([200, 404, 500], ROWS), "classification"),
        (np.arange(ROWS) % 150, "classification"),
        (np.arange(ROWS) % 26 + 1, "classification"),
        (RNG.choice(np.delete(np.arange(40), 7), ROWS), "classification"),
        (pd.Categorical(RNG.integers(50, size=ROWS) * 7), "classification"),
    ],
)
def test_auto_takes_fractions_for_a_number_and_codes_for_classes(y, task):
    assert summary(pd.Series(y)).task == task


@pytest.mark.parametrize(
    "y",
    [(40 * X[:, 0]).round(), RNG.integers(18, 90, ROWS), RNG.exponential(30, ROWS).astype(int)],
    ids=["delay", "age", "count"],
)
def test_many_whole_numbers_that_are_not_codes_need_the_task(y):
    with pytest.raises(InputError, match=r"--task regression.*--task classification"):
        summary(y)
    assert len(summary(y, task="classification").classes) == len(np.unique(y))
    assert summary(y, task="regression").mean.before == pytest.approx(y.mean())


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (RNG.choice(["1", "n/k"], ROWS), {"task": "regression"}, "needs numbers"),
        (np.full(ROWS, 2.5), {}, "is 2.5 in every row"),
        (X[:, 0], {"task": "classification"}, "looks continuous"),
        (X[:, 0], {"method": "cnn"}, "needs classes"),
        (X[:, 0], {"model": "oracle"}, "unknown model"),
    ],
)
def test_a_task_that_cannot_work_is_refused(y, settings, message):
    with pytest.raises(InputError, match=message):
        summary(y, **settings)


def test_one_file_with_fractions_makes_the_label_a_number(tmp_path, capsys):
    y = np.r_[RNG.integers(5, size=ROWS - 500), RNG.uniform(0, 5, 497), np.nan, np.inf, -np.inf]
    table = pa.table({"x": X[:, 0], "y": y})
    for number, part in enumerate([table[:-500], table[-500:]]):
        save(part, tmp_path / "in" / f"{number}.parquet")
    paths = [str(tmp_path / "in"), str(tmp_path / "out.parquet")]
    assert main(["reduce", *paths, "--label", "y", "--method", "random", "--json"]) == 0
    found, kept = json.loads(capsys.readouterr().out), pd.read_parquet(paths[1])

    assert (found["task"], found["classes"], found["counts"]["unlabelled"]) == ("regression", [], 3)
    assert found["mean"] == pytest.approx({"before": y[:-3].mean(), "after": kept.y.mean()})
    assert len(kept) == 400


@pytest.mark.parametrize("features", ["pearson", "ga", "slda"])
def test_columns_are_chosen_for_a_number_that_is_mostly_zero(features):
    y = np.maximum(X[:, 1] - 1.5, 0)
    options = {"ga.generations": 3} if features == "ga" else {}
    reducer = Reducer(method="random", features=features, options=options, shard_rows=2000)
    assert reducer.fit(X, y).selected_columns_ == (["0", "1", "2"] if features == "slda" else ["1"])
