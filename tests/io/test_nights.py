"""Inputs that change from night to night, through the whole pipeline."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import leanset
from leanset.errors import InputError
from tests.io.inputs import read
from tests.io.lakes import DeltaLake, IcebergLake
from tests.samples import manifest, run, save, separable, stored_ids

TABLES = ("subset", "sample", "validation", "test")


def rows(start, count=600):
    table = separable(count, seed=start, start=start)
    return table.append_column("day", pa.array(np.arange(start, start + count) % 2))


def stored(store):
    return {name: stored_ids(store, name) for name in TABLES}


@pytest.mark.parametrize("kind", [DeltaLake, IcebergLake])
def test_a_table_with_deletes_and_a_compaction_through_three_nights(s3_bucket, kind):
    lake, store = kind(f"{s3_bucket}/table", rows(0)), f"{s3_bucket}/store"
    lake.append(rows(600))
    live = set(range(1200))

    def night():
        result, now = run(lake.uri, store), stored(store)
        assert result.state == "published"
        assert [snapshot.id for snapshot in manifest(store).snapshots] == [lake.snapshot]
        assert now["subset"] <= now["sample"]
        assert sorted([*now["sample"], *now["validation"], *now["test"]]) == sorted(live)
        return result.selection.counts.read, now

    def some(ids, parity):
        """Three rows of each stored table, all from one of the first two data files."""
        return {n for name in TABLES for n in sorted(ids[name] & set(range(parity, 600, 2)))[:3]}

    _, first = night()
    rewritten, marked = some(first, 0), some(first, 1)
    lake.rewrite_without(rewritten)
    lake.mark_deleted(marked)
    lake.append(rows(1200, 100))
    live = set(range(1300)) - rewritten - marked
    count, second = night()
    # An Iceberg delete file may apply to any data file of its partition.
    assert count == {DeltaLake: 700, IcebergLake: 1000}[kind] - len(rewritten | marked)

    lake.compact()
    count, third = night()
    assert count == len(live)
    assert first["sample"] & live <= second["sample"] == third["sample"]
    assert second["test"] == third["test"]
    assert run(lake.uri, store).run == manifest(store).run


def test_spark_keeps_the_same_live_rows_as_the_local_engine(s3_bucket):
    DeltaLake(f"{s3_bucket}/in/delta", rows(0, 40)).mark_deleted([1, 2])
    iceberg = IcebergLake(f"{s3_bucket}/in/iceberg", rows(40, 40))
    iceberg.mark_deleted([41])
    iceberg.catalog.close()
    output = f"{s3_bucket}/out.parquet"
    flags = ["--label", "label", "--method", "random", "--keep", "1.0"]
    command = [sys.executable, "-m", "leanset", "reduce", f"{s3_bucket}/in", output, *flags]
    subprocess.run([*command, "--engine", "spark", "--master", "local[1]"], check=True)
    assert read(output) == read(f"{s3_bucket}/in")
    assert set(read(output)["id"].to_pylist()) == set(range(80)) - {1, 2, 41}


def test_a_class_is_one_across_files_and_nights(tmp_path):
    def add(number, spell):
        table = separable(400, seed=number, start=400 * number)
        labels = [spell(f"class {label}") for label in table["label"].to_pylist()]
        save(table.set_column(4, "label", [labels]), tmp_path / f"in/{number}.parquet")

    add(0, str.title)
    add(1, lambda label: f" {label}")
    run(tmp_path / "in", tmp_path / "store")
    add(2, str.upper)
    add(3, str.upper)
    result = run(tmp_path / "in", tmp_path / "store")
    classes = result.selection.classes
    assert sorted(found.label for found in classes) == ["Class A", "Class B", "Class C"]
    assert sum(found.before for found in classes) == 1600
    assert not any(found.new for found in classes)
    assert result.evaluation.subset_score == 1
    assert len(leanset.load_model(tmp_path / "store").classes_) == 3


def test_a_night_that_turns_a_column_into_text_keeps_the_holdout(tmp_path):
    def add(number, postcode):
        frame = separable(400, seed=number, start=400 * number).to_pandas()
        frame.assign(zip=[postcode, "20095"] * 200).to_csv(tmp_path / f"{number}.csv", index=False)
        run(tmp_path / "*.csv", tmp_path / "store")
        return stored(tmp_path / "store")

    first, second = add(0, "10115"), add(1, "01067")
    assert all(first[name] < second[name] for name in TABLES)
    assert set(leanset.load(tmp_path / "store")["zip"].to_pylist()) == {"01067", "10115", "20095"}


def test_day_first_text_puts_the_rows_in_order(tmp_path):
    days = pd.date_range("2024-01-01", periods=400).strftime("%d/%m/%Y")
    table = separable(400).append_column("at", pa.array(days))
    # The first file's dates could be read either way, and the second's settle it.
    save(table[:12], tmp_path / "in/0.parquet")
    save(table[12:], tmp_path / "in/1.parquet")
    run(tmp_path / "in", tmp_path / "store", time="at")
    assert stored_ids(tmp_path / "store", "test") == set(range(340, 400))
    with pytest.raises(InputError, match="day and month cannot be told apart"):
        run(tmp_path / "in/0.parquet", tmp_path / "other", time="at")
    save(table[:1].set_column(5, "at", [["soon"]]), tmp_path / "in/2.parquet")
    with pytest.raises(InputError, match="'at' holds 'soon'"):
        run(tmp_path / "in", tmp_path / "store", time="at")


def test_a_compaction_moves_no_row_where_only_an_id_tells_rows_apart(tmp_path):
    def few_values(start):
        return rows(start).drop_columns("x0")

    lake = DeltaLake(tmp_path / "table", few_values(0))
    lake.append(few_values(600))
    run(lake.uri, tmp_path / "store")
    before = stored(tmp_path / "store")
    lake.compact()
    assert run(lake.uri, tmp_path / "store").selection.counts.read == 1200
    assert manifest(tmp_path / "store").split.by == "row"
    assert stored(tmp_path / "store")["test"] == before["test"]


def test_one_rewritten_file_whose_column_turns_into_text_keeps_the_holdout(tmp_path):
    frame, tests = separable(600).to_pandas().assign(zip=["10115", "20095"] * 300), []
    frame.loc[599, "zip"] = "01067"
    for count in (500, 600):
        frame[:count].to_csv(tmp_path / "t.csv", index=False)
        run(tmp_path / "t.csv", tmp_path / "store")
        tests.append(stored_ids(tmp_path / "store", "test") & set(range(500)))
    assert tests[0] == tests[1]


def test_the_stored_model_predicts_the_commonest_spelling(tmp_path):
    table = separable(600)
    labels = [f"{' ' * (n % 9 == 0)}class {y}" for n, y in enumerate(table["label"].to_pylist())]
    run(save(table.set_column(4, "label", [labels]), tmp_path / "t.parquet"), tmp_path / "store")
    assert leanset.load_model(tmp_path / "store").classes_.tolist() == [
        "class a",
        "class b",
        "class c",
    ]
