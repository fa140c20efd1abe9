"""Tables at the edges of what users bring still give the exact rows asked for."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import leanset
from leanset.cli import main
from tests.samples import run, save, separable

ROWS = 600


def every_type():
    n = np.arange(ROWS)
    some = [None if i % 5 == 0 else i % 7 for i in range(ROWS)]
    columns = {
        "huge": pa.array(n.astype(np.uint64) % 3 * np.uint64(2**63 - 1)),
        "half": pa.array((n % 4).astype(np.float16)),
        "wild": np.array([np.inf, -np.inf, 1e308, -1e308, 0.0])[n % 5],
        "money": pa.array([Decimal(i % 9) / 8 for i in range(ROWS)], pa.decimal128(30, 3)),
        "instant": pa.array(n % 11, pa.timestamp("ns", "Asia/Tokyo")),
        "day": pa.array(some, pa.int32()).cast(pa.date32()),
        "clock": pa.array(some, pa.time32("s")),
        "wait": pa.array(some, pa.duration("ms")),
        "view": pa.array([f"v{i % 3}" for i in n], pa.string_view()),
        "level": pa.array([f"l{i % 4}" for i in n]).dictionary_encode(),
        "bytes": [bytes([i % 256]) for i in range(ROWS)],
        "uuid": pa.array([bytes([i % 256]) * 16 for i in range(ROWS)], pa.uuid()),
        "nothing": pa.nulls(ROWS),
        "embedding": pa.array([[i % 3, 0.5] for i in range(ROWS)], pa.list_(pa.float32(), 2)),
        "maybe": [None if i is None else [float(i), None] for i in some],
        "sparse": pa.array(
            [None if i is None else [(i, 1.0)] for i in some], pa.map_(pa.int32(), pa.float64())
        ),
        "nested": [{"a": [i], "b": "=1+1"} for i in some],
        "a.b `c`": n % 2 == 0,
    }
    table = separable(ROWS)
    for name, column in columns.items():
        table = table.append_column(
            name, column if isinstance(column, pa.Array) else pa.array(column)
        )
    return table


def assert_source_rows(small, source):
    whole = pq.read_table(source)
    assert small.num_rows == ROWS // 10
    assert small.schema.types == whole.schema.types
    assert small.equals(pa.concat_tables(whole[i : i + 1] for i in small["id"].to_pylist()))


def test_reduce_and_run_return_every_type_untouched(tmp_path):
    source, output = save(every_type(), tmp_path / "in.parquet"), tmp_path / "out.parquet"
    assert main(["reduce", str(source), str(output), "--label", "label"]) == 0
    assert_source_rows(pq.read_table(output), source)

    result = run(source, tmp_path / "store", model="forest")
    assert result.selection.roles.carried.keys() == {"id", "bytes", "uuid", "nothing", "nested"}
    assert leanset.load(tmp_path / "store").num_rows == ROWS // 10


@pytest.mark.parametrize("group", ["uuid", "bytes", "instant", "level", "money"])
def test_any_plain_column_can_be_the_group(group):
    table = every_type()
    reducer = leanset.Reducer(method="random", group=group)
    assert len(reducer.fit(table.drop_columns("label"), table["label"]).sample_indices_) == 60


def test_a_thousand_classes_all_stay():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 1000
    x = rng.normal(size=(1000, 8))[y] + rng.normal(0, 0.3, (6000, 8))
    assert len(set(leanset.Reducer(0.2).fit_resample(x, y)[1])) == 1000


def test_five_thousand_columns():
    x = np.random.default_rng(0).normal(size=(300, 5000)).astype(np.float32)
    assert leanset.Reducer().fit_resample(x, x[:, 0] > 0)[0].shape == (30, 5000)


def test_a_table_that_is_mostly_unlabelled_is_judged_on_its_labelled_rows(tmp_path):
    table = separable(120_000)
    labels = table["label"][:600].to_pylist() + [None] * (table.num_rows - 600)
    source = save(table.set_column(4, "label", pa.array(labels)), tmp_path / "in.parquet")
    counts = run(source, tmp_path / "store", keep=60, time="id").selection.counts
    assert (counts.unlabelled, counts.test, counts.validation) == (119_400, 90, 60)
