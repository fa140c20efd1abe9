"""Which labels form one class, and which columns are scored."""

import json
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import leanset
from leanset.encoding.notations import find_notation, time_notation
from leanset.encoding.values import entries, is_vector_text
from leanset.engines import LocalEngine
from leanset.errors import InputError
from leanset.settings import Settings
from leanset.workflows.reduce import reduce_files
from tests.io import inputs
from tests.samples import run, save, separable


def reduce_directory(directory, **settings):
    settings = Settings(label="label", method="random", keep=1.0, **settings)
    with LocalEngine(1) as engine:
        return reduce_files(directory / "in", directory / "out.parquet", settings, engine)


def count_classes(directory, *label_lists, **settings):
    """Write one CSV file for each list, with 5 rows for each label, and reduce them together."""
    for number, labels in enumerate(label_lists):
        rows = "".join(f"{n / 2},{label}\n" for n, label in enumerate(labels * 5))
        inputs.save(directory / f"in/{number}.csv", f"x,label\n{rows}")
    return {count.label: count.after for count in reduce_directory(directory, **settings).classes}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["0", "1"], ["FALSE", "true"]),
        (["<=50K", ">50K"], ["<=50K.", ">50K."]),
        (["NG", "OK"], ["ng", "\uff2f\uff2b"]),
    ],
)
def test_spellings_merge_with_a_warning_unless_names_are_exact(tmp_path, caplog, first, second):
    assert count_classes(tmp_path, first, second) == dict.fromkeys(first, 10)
    assert all(f"{b!r} as {a!r}" in caplog.text for a, b in zip(first, second, strict=True))
    exact = count_classes(tmp_path, first, second, class_names="exact")
    assert exact == dict.fromkeys(first + second, 5)


def test_spellings_stay_apart_if_only_one_class_would_remain(tmp_path):
    assert count_classes(tmp_path, ["AA", "Aa", "aa"]) == {"AA": 5, "Aa": 5, "aa": 5}


def test_nominal_arff_classes_are_not_merged(tmp_path):
    header = "@relation r\n@attribute x real\n@attribute label {AA,Aa,BB}\n@data\n"
    inputs.save(tmp_path / "in/t.arff", header + "1,AA\n2,Aa\n3,BB\n")
    assert [count.label for count in reduce_directory(tmp_path).classes] == ["AA", "Aa", "BB"]


def test_categorical_classes_stay_apart_in_incremental_runs_and_in_the_model(tmp_path):
    names = {"a": "AA", "b": "Aa", "c": "BB"}
    for number in range(2):
        table = separable(400, number, 400 * number)
        labels = pa.array(map(names.get, table["label"].to_pylist())).dictionary_encode()
        save(table.set_column(4, "label", labels), tmp_path / f"in/{number}.parquet")
        result = run(tmp_path / "in", tmp_path / "store", time="id")
    assert sorted(count.label for count in result.selection.classes) == ["AA", "Aa", "BB"]
    assert leanset.load_model(tmp_path / "store").classes_.tolist() == ["AA", "Aa", "BB"]
    assert result.evaluation.subset_score == 1


def test_codes_that_differ_in_a_trailing_zero_stay_apart_across_files(tmp_path):
    counts = count_classes(tmp_path, ["250.0", "9.5"], ["250.00", "9.5"], task="classification")
    assert counts == {"250.0": 5, "250.00": 5, "9.5": 10}


def test_whole_number_labels_written_as_floats_are_the_same_classes(tmp_path):
    counts = count_classes(tmp_path, ["1", "2"], ["1.0", "2.0"], task="classification")
    assert counts == {"1": 10, "2": 10}


@pytest.mark.parametrize(("feature_type", "unlabelled"), [("ClassLabel", 4), ("Value", 0)])
def test_minus_one_is_no_label_only_in_a_declared_class_index(tmp_path, feature_type, unlabelled):
    metadata = {
        "huggingface": json.dumps({"info": {"features": {"label": {"_type": feature_type}}}})
    }
    table = pa.table({"x": np.arange(12.0), "label": [-1, 0, 1] * 4}, metadata=metadata)
    save(table, tmp_path / "in/split=train/0.parquet")
    assert reduce_directory(tmp_path).counts.unlabelled == unlabelled


def test_decimal_ids_are_not_scored_and_an_inferred_id_is_reported(tmp_path, caplog):
    numbers = [Decimal(n) for n in range(100)]
    columns = {
        "ORDER_ID": pa.array(numbers, pa.decimal128(38, 10)),
        "rank": pa.array(numbers, pa.decimal128(9, 0)),
        "price": pa.array([n / 4 for n in numbers], pa.decimal128(9, 2)),
    }
    save(pa.table(columns | {"label": [0, 1] * 50}), tmp_path / "in/0.parquet")
    assert reduce_directory(tmp_path).roles.scored == ["price"]
    assert "'rank'" in caplog.text
    assert "ORDER_ID" not in caplog.text


@pytest.mark.parametrize(
    "format_duration", [str, lambda d: str(pd.Timedelta(d)), lambda d: pd.Timedelta(d).isoformat()]
)
def test_durations_are_read_as_seconds(format_duration):
    seconds = [0, 59.5, 3600, 86_400, 1_000_000]
    cells = pa.array([format_duration(timedelta(seconds=value)) for value in seconds])
    assert find_notation(cells).read(cells).tolist() == seconds


def test_negative_and_long_durations_are_read_as_seconds():
    cells = pa.array(["-1 days +23:00:00", "-1 day, 23:00:00", "-1:00:00", "-PT1H", "100:00:00"])
    assert find_notation(cells).read(cells).tolist() == [-3600] * 4 + [360_000]


def test_lists_of_numbers_in_text_are_vectors():
    cells = pa.array(["[1.5, -2e-1]", None, "[ 3.\n  4. ]", "{5,6}"])
    assert is_vector_text(cells)
    assert [part.tolist() for part in entries(cells)] == [
        [0, 0, 2, 2, 3, 3],
        [0, 1] * 3,
        [1.5, -0.2, 3, 4, 5, 6],
    ]
    for others in (["[1, 2]", "[1, 2, 3]"], ["[1, 2]", "text"], ["(0, 18]", "(18, 65]"] * 5):
        assert not is_vector_text(pa.array(others))


def test_two_digit_years_are_rejected_only_if_they_span_the_pivot():
    def format_dates(start, end, pattern):
        return pa.chunked_array([list(pd.date_range(start, end, periods=50).strftime(pattern))])

    with pytest.raises(InputError, match="'opened' has two-digit years"):
        time_notation("opened", format_dates("1960", "1990", "%d-%b-%y"))
    for dates in (
        format_dates("1985", "2024", "%d-%b-%y"),
        format_dates("1900", "2024", "%d-%b-%Y"),
    ):
        assert (np.diff(time_notation("opened", dates).read(dates)) > 0).all()


def test_more_classes_than_the_model_has_rows_for_are_rejected_before_training(tmp_path):
    codes = np.arange(15_000) % 5000
    table = pa.table({"x": np.linspace(0, 1, len(codes)), "label": codes.astype(str)})
    with pytest.raises(InputError, match=r"5,000 classes, lightgbm .* at most 6,710 rows"):
        run(table, tmp_path, model="lightgbm", keep=0.5, workers=1)
