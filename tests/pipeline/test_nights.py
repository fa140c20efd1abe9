"""Runs that build on the published one."""

import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import leanset
from leanset.io.writing import from_parquet
from leanset.pipeline import holdout, incremental, profile, split
from leanset.store.history import prune
from leanset.store.runs import Store
from tests.samples import manifest, run, save, separable, stored_ids

DAY = 1000


class Feed:
    """A folder that gains a file a day. Day n holds the ids from n * DAY."""

    def __init__(self, root):
        self.folder, self.store = root / "in", root / "store"

    def path(self, day):
        return self.folder / f"day={day}" / "rows.parquet"

    def add(self, day, table=None):
        save(separable(DAY, seed=day, start=day * DAY) if table is None else table, self.path(day))

    def night(self, *days, **settings):
        for day in days:
            self.add(day)
        return run(self.folder, self.store, **settings)

    def ids(self, table="subset"):
        return stored_ids(self.store, table)

    def days(self, table="subset"):
        return np.bincount([id_ // DAY for id_ in self.ids(table)]).tolist()


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path)


def spoil_unnoticed(path):
    """Make a file unreadable while it still lists as unchanged."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("method", ["random", "committee", "importance"])
def test_a_night_reads_only_new_files_and_adds_to_the_subset(feed, method):
    first = feed.night(0, 1, method=method)
    kept, test, training = feed.ids(), feed.ids("test"), feed.ids("sample")
    spoil_unnoticed(feed.path(0))
    second = feed.night(2, method=method)

    assert manifest(feed.store).parent == first.run
    assert second.selection.counts.read == DAY
    assert kept < feed.ids()
    assert feed.days()[2] == 100
    assert test < feed.ids("test")
    assert training < feed.ids("sample")
    assert sum(map(sum, map(feed.days, ["test", "validation", "sample"]))) == 3 * DAY


def test_ids_lead_back_to_the_source_rows(feed):
    feed.night(1)
    feed.night(0, 2)
    subset, ids = leanset.load(feed.store), leanset.load_ids(feed.store)

    for row, id_ in zip(subset.to_pylist(), ids.to_pylist(), strict=True):
        source = pq.ParquetFile(id_["file"]).read()[id_["row"] : id_["row"] + 1].to_pylist()[0]
        assert row == source | {"day": row["id"] // DAY}


def test_nothing_new_is_a_no_op_and_changed_settings_start_afresh(feed):
    first = feed.night(0)
    again = feed.night()
    assert (again.state, again.run) == ("unchanged", first.run)

    for settings in ({"full": True}, {"keep": 0.2}):
        assert feed.night(**settings).selection.counts.read == DAY
        assert manifest(feed.store).parent is None


def test_rows_of_deleted_and_rewritten_files_leave(feed):
    feed.night(0, 1, 2, method="committee")
    feed.path(0).unlink()
    feed.night(method="committee")
    assert len(feed.ids()) == 200
    assert [feed.days(table)[0] for table in ("subset", "test", "validation", "sample")] == [0] * 4

    feed.add(1, separable(DAY, seed=9, start=5 * DAY))
    feed.night(method="committee")
    assert {id_ // DAY for id_ in feed.ids()} == {2, 5}
    assert len(feed.ids()) == 200


def test_the_stored_sample_refills_a_count_after_a_deletion(feed):
    feed.night(0, 1, keep=300)
    feed.path(0).unlink()
    feed.night(keep=300)
    assert feed.days() == [0, 300]


def test_a_file_that_grows_keeps_its_training_rows_out_of_the_test(feed):
    table = separable(2 * DAY)
    feed.add(0, table[:DAY])
    feed.night()
    training = feed.ids("sample")
    feed.add(0, table)
    feed.night()

    assert training < feed.ids("sample")
    assert len(feed.ids()) == 200


@pytest.mark.parametrize("method", ["random", "committee"])
def test_a_count_caps_the_total_and_no_night_is_favoured(feed, method):
    for day in range(4):
        feed.night(day, keep=200, method=method)
        assert len(feed.ids()) == 200
    assert feed.days()[3] == pytest.approx(50, abs=10)
    assert min(feed.days()) > 20


def test_a_natural_size_grows_only_by_what_is_new(feed):
    feed.night(0, method="lsh", model="knn")
    kept = feed.ids()
    feed.night(1, method="lsh", model="knn")
    assert kept < feed.ids()
    assert min(feed.ids() - kept) >= DAY


def test_a_class_first_seen_tonight_is_kept_and_reported(feed):
    feed.night(0)
    feed.add(1, separable(1, seed=1, start=DAY).set_column(4, "label", pa.array(["fresh"])))
    result = feed.night()

    assert DAY in feed.ids()
    assert len(feed.ids()) == 100
    assert "first seen in this run: 'fresh'" in result.selection.notes[0]


def test_columns_may_be_added_and_widened(feed):
    table = separable(DAY)
    feed.add(0, table.set_column(0, "x0", table["x0"].cast(pa.float32())))
    feed.night()
    test = feed.ids("test")
    feed.add(1, separable(DAY, 1, DAY).append_column("extra", pa.array(["u", "v"] * (DAY // 2))))
    feed.night()
    subset = leanset.load(feed.store)

    assert subset["x0"].type == pa.float64()
    assert subset["extra"].null_count == 100
    assert test < feed.ids("test")


def test_the_first_nights_choice_of_columns_holds(feed):
    def noisy(day):
        noise = np.random.default_rng(day + 9).normal(size=DAY)
        return separable(DAY, day, day * DAY).append_column("noise", pa.array(noise))

    for day in range(2):
        feed.add(day, noisy(day))
        feed.night(features="pearson")
        assert "noise" not in leanset.load(feed.store).column_names
    assert len(feed.ids()) == 200


def test_under_time_the_window_moves_on_and_frees_former_test_rows(feed):
    feed.night(0, time="id")
    former_test, training = feed.ids("test"), feed.ids("sample")
    feed.night(1, time="id")

    assert min(feed.ids("test")) == 1700
    assert former_test | training < feed.ids("sample")
    assert former_test & feed.ids()


def test_the_holdout_and_the_sample_stay_bounded(feed, monkeypatch):
    monkeypatch.setattr(split, "MAX_TEST_ROWS", 150)
    training = set()
    for day in range(4):
        feed.night(day, train_rows=500)
        held = feed.ids("test") | feed.ids("validation")
        assert not held & training
        training = set(range((day + 1) * DAY)) - held

    assert len(feed.ids("test")) == pytest.approx(150, abs=40)
    assert feed.days("sample") == pytest.approx([125] * 4, abs=40)


def test_how_the_sample_is_cut_into_files_changes_no_chosen_row(tmp_path, monkeypatch):
    monkeypatch.setattr(profile, "SAMPLE_ROWS", 200)
    monkeypatch.setattr(incremental, "TEACHER_ROWS", 200)
    found = []
    for lowest in (400, 10**6):
        monkeypatch.setattr(holdout, "TEACHER_ROWS", lowest)
        feed = Feed(tmp_path / str(lowest))
        feed.night(0, 1)
        files = len(manifest(feed.store).tables["sample"])
        feed.night(2)
        found.append((files, feed.ids(), feed.ids("sample"), manifest(feed.store).space))

    assert (found[0][0], found[1][0]) == (2, 1)
    assert found[0][1:] == found[1][1:]


def test_a_store_inside_the_input_is_not_read(feed):
    feed.store = feed.folder / "store"
    feed.night(0)
    assert feed.night().state == "unchanged"
    with pytest.raises(leanset.InputError, match="where leanset writes"):
        run(feed.store / "runs", feed.store)


def test_a_night_shares_the_sample_that_has_not_changed_and_pruning_keeps_it(store_uri, tmp_path):
    feed = Feed(tmp_path)
    feed.store = store_uri
    runs, store = [feed.night(day).run for day in range(3)], Store.at(store_uri)
    sample, scores = feed.ids("sample"), leanset.load(store_uri, part="scores")
    assert [file.run for file in manifest(store_uri).tables["sample"]] == [*runs[:2], None]

    assert prune(store, 1) == runs[1::-1]
    assert store.run_ids() == runs[2:]
    assert (feed.ids("sample"), leanset.load(store_uri, part="scores")) == (sample, scores)
    feed.night(3)
    assert sample < feed.ids("sample")
    feed.night(full=True)
    prune(store, 1)
    assert (store.location / "shared").walk() == []


@pytest.mark.parametrize("table", ["subset", "test", "validation"])
def test_a_night_rewrites_no_unchanged_rows_and_leaves_whole_folders(store_uri, tmp_path, table):
    feed = Feed(tmp_path)
    feed.store = store_uri
    feed.night(0, method="importance")
    before = [(file.sha256, file.ids_sha256) for file in manifest(store_uri).tables[table]]
    feed.night(1, method="importance")
    feed.night(2, method="importance")
    prune(Store.at(store_uri), 1)
    files, folder = manifest(store_uri).tables[table], Store.at(store_uri).existing()
    found = [from_parquet(entry.location.read()) for entry in (folder.location / table).walk()]

    assert len(files) == 3
    assert [(files[0].sha256, files[0].ids_sha256)] == before
    assert pa.concat_tables(found) == folder.rows(table, files).table


def test_deleting_the_whole_time_holdout_selects_from_the_remaining_files(feed):
    feed.night(0, 1, 2, time="id")
    feed.path(2).unlink()
    result = feed.night(time="id")

    assert (result.state, manifest(feed.store).parent) == ("published", None)
    assert "rows were deleted" in result.selection.notes[0]
    assert max(leanset.load(feed.store)["id"].to_pylist()) < 2 * DAY
    assert feed.ids("test") == set(range(1700, 2000))


@pytest.mark.parametrize("features", ["pearson", "slda"])
def test_category_of_a_deleted_file_leaves_the_manifest(feed, features):
    for day, owner in enumerate(["erased", "present"]):
        table = separable(DAY, day, day * DAY).drop_columns("x1")
        owners = np.where(table["label"].to_numpy() == "b", owner, "nobody")
        feed.add(day, table.append_column("owner", pa.array(owners)))

    def read_manifest_bytes():
        return (Store.at(feed.store).existing().location / "manifest.json").read().to_pybytes()

    feed.night(features=features)
    assert b"erased" in read_manifest_bytes()
    feed.path(0).unlink()
    assert feed.night(features=features).state == "published"
    assert b"erased" not in read_manifest_bytes()


def test_key_column_that_is_no_longer_text_starts_a_new_lineage(feed):
    table = separable(DAY)
    feed.add(0, table.set_column(1, "x1", table["x1"].cast(pa.string())))
    feed.night()
    feed.add(0, table)

    assert "'x1' is no longer text" in feed.night().selection.notes[0]
    assert manifest(feed.store).parent is None


def test_small_files_are_merged_now_and_then(feed, monkeypatch):
    monkeypatch.setattr(incremental, "_FILES_TO_MERGE", 2)
    files = []
    for day in range(5):
        feed.night(day)
        tables = manifest(feed.store).tables
        files.append({len(tables[name]) for name in ("sample", "subset", "test")})

    assert files == [{1}, {2}, {3}, {2}, {3}]
    assert len(feed.ids("sample")) == manifest(feed.store).counts.training


def test_a_later_night_on_several_shards_adds_exactly_its_share(feed):
    feed.night(0, 1, method="committee", shard_rows=400)
    kept = feed.ids()
    feed.night(2, 3, method="committee", shard_rows=400)

    assert kept < feed.ids()
    assert sum(feed.days()[2:]) == 200
