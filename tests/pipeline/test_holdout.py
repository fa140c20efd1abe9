"""Test rows stay out of everything that chooses rows."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from leanset import GateRefusal, InputError
from leanset.store.runs import Store
from tests.samples import manifest, numbered, run, save, separable, stored_ids

ROWS = ("subset", "recent", "sample", "validation", "test", "gap")


@pytest.fixture
def sides(tmp_path):
    """Runs a table on a new store; gives the manifest and the `id` values of each stored table."""

    def sides(table, **settings):
        store = tmp_path / f"store-{len(list(tmp_path.iterdir()))}"
        with contextlib.suppress(GateRefusal):
            run(save(table, tmp_path / "in.parquet"), store, **settings)
        [run_id] = Store.at(store).run_ids()
        found = manifest(store, run_id)
        return found, {
            name: stored_ids(store, name, run_id) for name in ROWS if found.tables.get(name)
        }

    return sides


def replaced(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values))


def values_by_side(table, ids, column):
    frame = table.to_pandas().set_index("id")[column]
    return [set(frame[sorted(ids[name])]) for name in ("sample", "validation", "test")]


def test_the_sides_partition_the_table_and_keep_is_a_share_of_all_rows(sides):
    found, ids = sides(separable(4000))

    assert len(ids["test"]) == found.counts.test == pytest.approx(600, abs=80)
    assert len(ids["validation"]) == pytest.approx(400, abs=80)
    assert sorted([*ids["test"], *ids["validation"], *ids["sample"]]) == list(range(4000))
    assert len(ids["subset"]) == 400
    assert ids["subset"] <= ids["sample"]


@pytest.mark.parametrize("settings", [{}, {"features": "slda,pearson"}, {"max_loss": 8.0}])
def test_the_test_rows_labels_change_no_chosen_row(sides, settings):
    table = numbered(3000)
    _, first = sides(table, method="committee", **settings)
    in_test = np.isin(table["id"], list(first["test"]))
    labels = table["label"].to_numpy()
    _, second = sides(
        replaced(table, "label", np.where(in_test, labels % 4 + 1, labels)),
        method="committee",
        **settings,
    )
    assert second == first


def test_with_groups_the_held_out_features_change_no_chosen_row(sides):
    table = numbered(3000).append_column("shop", pa.array(np.arange(3000) // 10))
    before, first = sides(table, method="committee", group="shop")
    held = np.isin(table["id"], list(first["test"] | first["validation"]))
    moved = replaced(table, "x1", np.where(held, 99, table["x1"]))
    after, second = sides(moved, method="committee", group="shop")

    assert second == first
    assert after.space == before.space


@pytest.mark.parametrize("groups", [3, 8, 200])
def test_a_group_stays_on_one_side(sides, groups):
    table = separable(2000).append_column("shop", pa.array([f"s{n % groups}" for n in range(2000)]))
    found = values_by_side(table, sides(table, group="shop")[1], "shop")

    assert all(found)
    assert sum(map(len, found)) == groups


def test_copies_stay_together_and_a_very_common_row_trains(sides):
    rows = np.concatenate([np.arange(1500) % 500, np.zeros(1500, int), np.ones(100, int)])
    table = replaced(separable(500).take(rows), "id", np.arange(len(rows)))
    found = values_by_side(table, sides(table)[1], "x0")

    assert sum(map(len, found)) == 500
    assert set(table["x0"][:2].to_pylist()) <= found[0]


def test_few_distinct_rows_are_split_by_row_and_the_notes_say_so(sides):
    table = replaced(separable(6).take(np.arange(900) % 6), "id", np.arange(900))
    found, ids = sides(table)

    assert len(ids["test"]) > 90
    assert "split by row" in found.notes[0]


def test_every_rare_class_has_a_training_row(sides):
    table = separable(2000)
    labels = [
        f"rare {n}" if n < 30 else label for n, label in enumerate(table["label"].to_pylist())
    ]
    _, ids = sides(replaced(table, "label", labels))
    assert set(range(30)) <= ids["subset"]


@pytest.mark.parametrize("kind", [pa.date32(), pa.string(), pa.int32()])
def test_time_holds_out_the_latest_rows_and_keeps_ties_together(sides, kind):
    days = pa.array(np.random.default_rng(0).integers(40, size=2000), pa.int32())
    table = separable(2000).append_column("day", days.cast(pa.date32()).cast(kind))
    late = pc.if_else(pc.equal(days, 39), "late", table["label"])
    found, ids = sides(replaced(table, "label", late.to_pylist()), time="day")
    training, validation, test = values_by_side(table, ids, "day")

    assert max(training) < min(validation) <= max(validation) < min(test)
    assert "no training rows, so none was kept: 'late'" in found.notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": "half"}, "at least 3 groups"),
        ({"time": "half"}, "ISO 8601"),
        ({"keep": 0.95}, "left after the holdout"),
        ({"model": "oracle"}, "unknown model"),
    ],
)
def test_a_run_that_cannot_work_is_refused_and_leaves_no_trace(tmp_path, settings, message):
    table = separable(400).append_column("half", pa.array(["one", "two"] * 200))
    with pytest.raises(InputError, match=message):
        run(save(table, tmp_path / "in.parquet"), tmp_path / "store", **settings)
    assert Store.at(tmp_path / "store").location.walk() == []
