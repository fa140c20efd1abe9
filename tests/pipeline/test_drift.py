"""Subsets stay better than random over many nights, over shards, and when the relation changes."""

import numpy as np
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from msgspec.structs import replace
from sklearn.metrics import log_loss

import leanset
from leanset.report import conclusion
from leanset.store.history import list_runs
from leanset.store.runs import Store
from leanset.tables.synthetic import waves
from tests.samples import manifest, save


def sloped(rows, seed, slope, shift=0.0, number=False):
    x = np.random.default_rng(seed).normal(size=(4, rows))
    x[2] += shift
    y = x[0] + slope * x[1]
    return pa.table({f"x{n}": column for n, column in enumerate(x)} | {"y": y if number else y > 0})


def night(root, number, table, **settings):
    save(table, root / "in" / f"{number:02}.parquet")
    return leanset.run(root / "in", root / "store", label=table.column_names[-1], **settings)


@pytest.mark.parametrize("number", [False, True], ids=["classes", "number"])
def test_a_changed_relation_starts_afresh_and_says_so(tmp_path, number):
    night(tmp_path, 0, sloped(8000, 0, 0.6, number=number))
    result = night(tmp_path, 1, sloped(2000, 1, -0.6, number=number))

    assert result.state == "published"
    assert "selected afresh, because the new rows follow another" in result.selection.notes[0]
    assert (result.selection.counts.read, manifest(tmp_path / "store").parent) == (10_000, None)
    assert len(Store.at(tmp_path / "store").run_ids()) == 2
    leanset.run(tmp_path / "in", tmp_path / "once", label="y")
    assert leanset.load(tmp_path / "store") == leanset.load(tmp_path / "once")


@pytest.mark.parametrize("shift", [0, 3], ids=["alike", "features moved"])
def test_the_same_relation_is_built_on(tmp_path, shift):
    first = night(tmp_path, 0, sloped(8000, 0, 0.6))
    result = night(tmp_path, 1, sloped(2000, 1, 0.6, shift))
    assert (result.selection.counts.read, manifest(tmp_path / "store").parent) == (2000, first.run)


def test_a_refused_night_is_tried_again_afresh(tmp_path, monkeypatch):
    night(tmp_path, 0, sloped(2000, 0, 0.6))
    conclude = conclusion.conclude

    def refusing_additions(manifest, *others):
        return replace(conclude(manifest, *others), passed=manifest.parent is None)

    monkeypatch.setattr("leanset.pipeline.evaluate.conclude", refusing_additions)
    result = night(tmp_path, 1, sloped(500, 1, 0.6))

    assert result.state == "published"
    assert "the gate refused the last attempt" in result.selection.notes[0]
    assert [run.state for run in list_runs(Store.at(tmp_path / "store"))][1] == "refused"


def loss(table, test=waves(20_000, 99)):  # noqa: B008
    rows, test = table.to_pandas(), test.to_pandas()
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(rows.drop(columns="label"), rows.label)
    return log_loss(test.label, model.predict_proba(test.drop(columns="label")))


@pytest.mark.parametrize("shard_rows", [2**20, 4000], ids=["one shard", "several shards"])
def test_many_nights_keep_most_of_the_gain(tmp_path, shard_rows):
    days = [waves(3000, day) for day in range(7)]
    for day, table in enumerate(days):
        result = night(tmp_path, day, table, shard_rows=shard_rows, model="lightgbm")
        assert result.selection.counts.read == 3000
    leanset.run(tmp_path / "in", tmp_path / "once", label="label")
    nightly, once = (loss(leanset.load(tmp_path / name)) for name in ("store", "once"))
    random = np.mean([loss(waves(2100, seed)) for seed in (20, 21, 22)])

    assert len(leanset.load(tmp_path / "store")) == 2100
    assert random - nightly > 0.6 * (random - once) > 0
