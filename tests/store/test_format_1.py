"""A store as format 1 first wrote it: two nights in s3://format-1. Never regenerate it."""

import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import leanset
from leanset.cli import main
from leanset.encoding.splitting import Split
from leanset.io.writing import to_parquet
from leanset.objects import locate
from leanset.objects.s3_client import client
from leanset.store.history import list_runs
from leanset.store.runs import Store

FIXTURE = Path(__file__).with_name("format-1")
STORE = FIXTURE / "store"


def test_every_run_opens_whole():
    runs = list_runs(Store.at(STORE))
    assert [(run.state, run.headline.subset_rows) for run in runs] == [
        ("published", 120),
        ("published", 60),
    ]
    for run in runs:
        folder = Store.at(STORE).folder(run.id)
        manifest = folder.manifest()
        tables = {name: folder.rows(name, pieces) for name, pieces in manifest.tables.items()}
        counts, test = manifest.counts, tables["test"]

        assert [len(tables[name].ids) for name in ("subset", "sample", "validation", "test")] == [
            *(counts.subset, counts.training, counts.validation, counts.test)
        ]
        keys = manifest.split.keys(test.table, test.ids)
        assert (manifest.split.splits(test.table, keys) == Split.TEST).all()
        assert main(["runs", str(STORE), "--show", run.id]) == 0


def test_the_subset_is_the_source_rows_that_its_ids_name():
    subset, ids = leanset.load(STORE).drop_columns("day"), leanset.load_ids(STORE)
    for row, id_ in zip(subset.to_pylist(), ids.to_pylist(), strict=True):
        source = pq.ParquetFile(FIXTURE / id_["file"].removeprefix("s3://format-1/")).read()
        assert row == source.to_pylist()[id_["row"]]
        assert id_["weight"] == row["w"]


def test_the_model_predicts_as_it_did_and_the_run_can_be_judged_again():
    expected = np.array(json.loads((FIXTURE / "probabilities.json").read_text()))
    found = leanset.load_model(STORE).predict_proba(leanset.load(STORE)[:8])

    assert found == pytest.approx(expected, abs=1e-6)
    assert main(["evaluate", str(STORE), "--model", "forest"]) == 0


@pytest.mark.usefixtures("s3_bucket")
def test_the_first_night_on_it_selects_afresh_and_keeps_its_runs():
    client().create_bucket(Bucket="format-1")
    bucket = locate("s3://format-1")
    for path in filter(Path.is_file, FIXTURE.rglob("*")):
        (bucket / path.relative_to(FIXTURE).as_posix()).create(path.read_bytes())
    day = pq.ParquetFile(FIXTURE / "in/day=0/rows.parquet").read()
    (bucket / "in/day=2/rows.parquet").create(to_parquet(day[:100]))
    result = leanset.run(f"{bucket}/in", f"{bucket}/store", label="label", weight="w", keep=0.2)

    assert result.selection.counts.read == 700
    assert "selected afresh" in result.selection.notes[0]
    assert len(leanset.load(f"{bucket}/store")) == 140
    assert main(["runs", f"{bucket}/store", "--rollback"]) == 0
    assert leanset.load(f"{bucket}/store") == leanset.load(STORE)
