"""Generated tables keep their values through the text writers that users have."""

import csv
import json
from datetime import date

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.inputs import read

# The letter keeps a cell from being a number or a null marker. A leading space would be padding.
TEXT_FRAGMENTS = st.text("ab1 ,;|\"'\n.é中", max_size=6)
TEXTS = st.builds(lambda head, tail: f"{head}q{tail}".lstrip(" "), TEXT_FRAGMENTS, TEXT_FRAGMENTS)
VALUES = {
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.float64(): st.floats(-1e14, 1e14, allow_subnormal=False),
    pa.bool_(): st.booleans(),
    pa.date32(): st.dates(date(1000, 1, 1)),
    pa.string(): TEXTS,
}


@st.composite
def generate_tables(draw, dtypes=tuple(VALUES)):
    row_count = draw(st.integers(2, 12))
    columns = {"label": pa.array(row % 2 for row in range(row_count))}
    for index, dtype in enumerate(draw(st.lists(st.sampled_from(dtypes), min_size=1, max_size=4))):
        others = st.lists(st.none() | VALUES[dtype], min_size=row_count - 1, max_size=row_count - 1)
        columns[f"x{index}"] = pa.array([draw(VALUES[dtype]), *draw(others)], dtype)
    return pa.table(columns).select(draw(st.permutations([*columns])))


def write_with_pandas(table, path, separator):
    table.to_pandas(types_mapper=pd.ArrowDtype).to_csv(path, sep=separator, index=False)


def write_with_polars(table, path, separator):
    pl.from_arrow(table).write_csv(path, separator=separator)


def write_with_csv_module(table, path, separator, quoting=csv.QUOTE_MINIMAL):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, table.column_names, delimiter=separator, quoting=quoting)
        writer.writeheader()
        writer.writerows(table.to_pylist())


def write_all_quoted(table, path, separator):
    write_with_csv_module(table, path, separator, csv.QUOTE_ALL)


@pytest.mark.parametrize(
    "write", [write_with_pandas, write_with_polars, write_with_csv_module, write_all_quoted]
)
@settings(max_examples=150)
@given(table=generate_tables(), separator=st.sampled_from(",;\t|"))
def test_delimited_text_round_trips(tmp_path, write, table, separator):
    path = tmp_path / "table.csv"
    write(table, path, separator)
    assert read(path).to_pydict() == table.to_pydict()


def write_json_with_polars(table, path):
    pl.from_arrow(table).write_ndjson(path)


def write_json_with_pandas(table, path):
    """pandas rounds floats to 15 digits and writes dates as times, so it gets neither."""
    table.to_pandas(integer_object_nulls=True).to_json(path, orient="records", lines=True)


@given(table=generate_tables([pa.int64(), pa.bool_(), pa.string()]))
def test_json_lines_from_pandas_round_trip(tmp_path, table):
    write_json_with_pandas(table, tmp_path / "table.jsonl")
    assert read(tmp_path / "table.jsonl").to_pydict() == table.to_pydict()


def write_json_with_json_module(table, path):
    path.write_text("\n".join(json.dumps(row, default=str) for row in table.to_pylist()))


@pytest.mark.parametrize("write", [write_json_with_polars, write_json_with_json_module])
@given(table=generate_tables())
def test_json_lines_round_trip(tmp_path, write, table):
    write(table, tmp_path / "table.jsonl")
    schema = pa.schema(
        f.with_type(pa.string()) if f.type == pa.date32() else f for f in table.schema
    )
    assert read(tmp_path / "table.jsonl").to_pydict() == table.cast(schema).to_pydict()
