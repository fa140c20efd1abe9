"""A store after damage to one of its files, or on a full disk."""

import errno
import json
import os
import shutil

import numpy as np
import pyarrow as pa
import pytest

import leanset
from leanset.errors import InputError, StorageError
from leanset.objects import local
from leanset.store.history import list_runs, prune, roll_back
from leanset.store.runs import Store
from tests.samples import run, save, separable


def add_file(directory, number):
    save(separable(600, number, 600 * number), directory / "in" / f"{number}.parquet")
    return run(directory / "in", directory / "store").run


@pytest.fixture
def run_ids(tmp_path):
    return [add_file(tmp_path, number) for number in range(2)]


@pytest.fixture
def store(tmp_path, run_ids):
    return Store.at(tmp_path / "store")


def fill_disk(monkeypatch):
    """Make every write of at least one byte fail."""

    def reject_data(file):
        if file.tell():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(local, "_sync", reject_data)


def test_overwriting_the_published_files_leaves_the_parent_intact(store, run_ids):
    expected = leanset.load(store.location.uri, run_ids[0])
    for path in store.folder(run_ids[1]).location.path.rglob("*.parquet"):
        path.write_bytes(b"overwritten in place")
    assert roll_back(store) == run_ids[0]
    assert leanset.load(store.location.uri) == expected


def test_prune_writes_no_data(store, run_ids, monkeypatch):
    expected = leanset.load(store.location.uri, part="scores")
    fill_disk(monkeypatch)
    assert prune(store, 1) == run_ids[:1]
    assert leanset.load(store.location.uri, part="scores") == expected


def test_failed_prune_leaves_rollback_possible(store, run_ids, monkeypatch):
    def reject_link(*_paths):
        raise OSError(errno.EPERM, os.strerror(errno.EPERM))

    with monkeypatch.context() as patch:
        fill_disk(patch)
        patch.setattr(os, "link", reject_link)
        with pytest.raises(StorageError, match="the disk is full"):
            prune(store, 1)
    assert roll_back(store) == run_ids[0]


def test_run_with_lost_files_and_a_damaged_manifest_can_be_pruned(store, run_ids):
    directory = store.folder(run_ids[0]).location.path
    shutil.rmtree(directory / "scores")
    (directory / "manifest.json").write_text("{")
    assert prune(store, 1) == run_ids[:1]


@pytest.mark.parametrize("directory", ["scores", "scores-ids"])
def test_damaged_scores_fail_the_next_incremental_run(store, run_ids, tmp_path, directory):
    (path,) = (store.folder(run_ids[0]).location.path / directory).iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(StorageError, match=r"checksum.*--full"):
        add_file(tmp_path, 2)


def test_non_finite_score_of_one_run_does_not_break_the_listing(store, run_ids, caplog):
    path = store.folder(run_ids[1]).location.path / "evaluation.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"full_score": None}))
    assert [summary.headline is None for summary in list_runs(store)] == [True, False]
    assert run_ids[1] in caplog.text
    assert roll_back(store) == run_ids[0]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [([0.5, -1e300], r"holds -1e\+300"), ([2**60, 2**60 + 512], "subtract a constant")],
)
def test_label_outside_the_numeric_range_is_rejected_before_selection(tmp_path, labels, expected):
    table = pa.table({"x": np.linspace(0, 1, 200), "label": labels * 100})
    with pytest.raises(InputError, match=expected):
        run(table, tmp_path, task="regression", model="linear")
    assert Store.at(tmp_path).run_ids() == []


def test_label_that_the_model_would_round_to_a_constant_is_rejected(tmp_path):
    x = np.linspace(0, 1, 400)
    table = pa.table({"x": x, "label": 1.7e9 + 20 * x})
    with pytest.raises(InputError, match="float32 cannot resolve"):
        run(table, tmp_path, model="lightgbm")
