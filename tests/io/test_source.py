import gzip
import json
import pickle
import resource
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset.arrays import serial
from leanset.encoding.keys import row_keys
from leanset.errors import InputChanged, InputError, StorageError
from leanset.io import columns, staging
from leanset.io.columns import find_column, take_rows
from leanset.io.listing import list_files
from leanset.io.source import Source, open_source, read_task
from leanset.io.writing import check_output, from_parquet, to_parquet, write_table
from leanset.objects import MemoryLocation, locate
from leanset.settings.reading import Reading
from tests.io.inputs import read, save
from tests.s3_servers import Fault

READING = Reading(label="label")
EVERY_TYPE = pa.table(
    {
        "decimal": [Decimal("1.10"), None, Decimal("12345678901234567890.01")],
        "zoned": pa.array([1, None, 2**60 + 1], pa.timestamp("ns", "Asia/Tokyo")),
        "seconds": pa.array([1, 2, None], pa.timestamp("s")),
        "clock": pa.array([1, 2, None], pa.time32("s")),
        "day": pa.array([0, 86_400_000, None], pa.date64()),
        "span": pa.array([1, 2, None], pa.duration("ns")),
        "huge": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "half": pa.array(np.array([1, 2, np.inf], np.float16)),
        "level": pa.DictionaryArray.from_arrays(pa.array([1, 0, None], pa.int8()), ["z", "a"]),
        "coded": pa.array([5, 5, 7]).dictionary_encode(),
        "bytes": [b"\xff\0", b"", None],
        "view": pa.array(["a" * 20, "", None], pa.string_view()),
        "vector": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        "a": [{"b": [1, None]}, None, {"b": []}],
        "a.b": [1, 2, 3],
        "map": pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.int8())),
        "uuid": pa.array([uuid.UUID(int=n).bytes for n in range(3)], pa.uuid()),
        "nothing": pa.nulls(3),
    }
)


def write(path, table=None, **data):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(data) if table is None else table, path)
    return path


def plan(path, scratch):
    return open_source(list_files(str(path)), READING, scratch, serial)


def test_the_store_keeps_every_type():
    stored = to_parquet(EVERY_TYPE)
    assert from_parquet(stored) == EVERY_TYPE
    assert from_parquet(stored, ["a.b", "seconds"]) == EVERY_TYPE.select(["a.b", "seconds"])


def test_damage_to_a_stored_table_is_noticed():
    data = bytearray(to_parquet(pa.table({"x": np.random.default_rng(0).random(1000)})))
    data[2000] ^= 1
    for damaged in (data, data[:-10]):
        with pytest.raises(StorageError, match="damaged"):
            from_parquet(pa.py_buffer(damaged))


def test_output_rows_equal_source_rows(tmp_path):
    source = write(tmp_path / "in.parquet", EVERY_TYPE)
    table = read(source)
    write_table(
        [take_rows(table, [n]) for n in range(3)], table.schema, locate(tmp_path / "o.parquet")
    )
    written, original = pq.read_table(tmp_path / "o.parquet"), pq.read_table(source)
    assert written.schema == original.schema
    assert all(
        a.equals(b)
        for x, y in zip(written, original, strict=True)
        for a, b in zip(x, y, strict=True)
    )


@given(st.lists(st.integers(0, 5), max_size=8), st.sampled_from([0, 1 << 30]))
def test_rows_are_taken_from_any_column(positions, take_bytes):
    table = pa.concat_tables([EVERY_TYPE, EVERY_TYPE])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(columns, "_TAKE_BYTES", take_bytes)
        taken = take_rows(table, positions)
    assert taken == pa.concat_tables([table.slice(0, 0), *(table.slice(n, 1) for n in positions)])


def test_int96_times_keep_nanoseconds_or_far_years(tmp_path):
    def write_int96(name, times):
        pq.write_table(
            pa.table({"t": times}), tmp_path / name, use_deprecated_int96_timestamps=True
        )
        return tmp_path / name

    fine = pa.array([1], pa.timestamp("ns"))
    assert read(write_int96("fine.parquet", fine))["t"].chunk(0) == fine
    times = [datetime(2024, 1, 1, 0, 0, 0, 1), datetime(9999, 12, 31)]
    for number, time in enumerate(times):
        write_int96(f"part-{number}.parquet", [time])
    assert read(tmp_path / "part-*")["t"].to_pylist() == times


def test_int96_times_are_written_as_they_came(tmp_path):
    times = pa.array([1_700_000_000_123_456_000], pa.timestamp("ns"))
    source = pa.table({"t": times, "more": pa.ListArray.from_arrays([0, 1], times)})
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(source, tmp_path / "in.parquet", **options)
    table = read(tmp_path / "in.parquet")
    write_table([table], table.schema, locate(tmp_path / "out.parquet"))
    for written in (tmp_path / "out.parquet", pa.BufferReader(to_parquet(table))):
        file = pq.ParquetFile(written)
        assert [column.physical_type for column in file.schema] == ["INT96", "INT96"]
        assert file.read().to_pylist() == source.to_pylist()
    assert from_parquet(to_parquet(table)) == table


def test_footers_list_only_the_columns_that_are_written(tmp_path):
    key = b"org.apache.spark.sql.parquet.row.metadata"
    spark = {"type": "struct", "fields": [{"name": name, "type": "long"} for name in "abc"]}
    table = pa.Table.from_pandas(pd.DataFrame({"a": [1], "b": [2], "c": [3]}).set_index("c"))
    table = table.replace_schema_metadata(table.schema.metadata | {key: json.dumps(spark)})
    kept = table.select(["a"])
    write_table([kept], kept.schema, locate(tmp_path / "out.parquet"))
    for written in (tmp_path / "out.parquet", pa.BufferReader(to_parquet(kept))):
        footer = pq.read_metadata(written).metadata
        assert json.loads(footer[key])["fields"] == [{"name": "a", "type": "long"}]
        pandas = json.loads(footer[b"pandas"])
        assert [column["name"] for column in pandas["columns"]] == ["a"]
        assert pandas["index_columns"] == []
    assert key not in from_parquet(to_parquet(kept.append_column("new", [[1]]))).schema.metadata


def test_a_null_partition_is_missing_among_numbers(tmp_path):
    for value in ("0", "1", "NULL"):
        write(tmp_path / f"label={value}/a.parquet", x=[1])
    assert read(tmp_path)["label"].to_pylist() == [0, 1, None]


@pytest.mark.parametrize("index", [pd.RangeIndex(4), pd.Index(list("wxyz"), name="key")])
def test_pandas_reads_a_subset_with_its_dtypes(tmp_path, index):
    levels = pd.Categorical(list("baab"), ["b", "unused", "a"], ordered=True)
    frame = pd.DataFrame({"n": pd.array([1, None, 3, 4], "Int8"), "label": levels}, index)
    frame.to_parquet(tmp_path / "in.parquet")
    table = read(tmp_path / "in.parquet")
    write_table([take_rows(table, [1, 3])], table.schema, locate(tmp_path / "out.parquet"))
    expected = (
        frame.iloc[[1, 3]].reset_index(drop=True) if index.name is None else frame.iloc[[1, 3]]
    )
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), expected)


def test_small_dictionaries_of_many_files_can_be_written_as_one(tmp_path):
    for part in range(3):
        levels = pd.Categorical([f"{part}-{n}" for n in range(100)])
        write(tmp_path / f"in/{part}.parquet", pa.Table.from_pandas(pd.DataFrame({"x": levels})))
    table = take_rows(read(tmp_path / "in"), np.arange(300))
    assert from_parquet(to_parquet(table))["x"].to_pylist() == table["x"].to_pylist()


def test_partition_values_keep_their_types(tmp_path):
    write(tmp_path / "day=2024-01-31/shop=007/n=1/land=NA/a.parquet", x=[1])
    write(
        tmp_path / "day=2024-02-01/shop=12/n=__HIVE_DEFAULT_PARTITION__/land=a%20b/a.parquet", x=[2]
    )
    assert read(tmp_path).to_pylist() == [
        {"x": 1, "day": date(2024, 1, 31), "shop": "007", "n": 1, "land": "NA"},
        {"x": 2, "day": date(2024, 2, 1), "shop": "12", "n": None, "land": "a b"},
    ]


def test_columns_are_added_and_widened(tmp_path):
    required = pa.schema([pa.field("n", pa.int8(), False), pa.field("gone", pa.bool_(), False)])
    write(tmp_path / "0.parquet", n=pa.array([], pa.string()))
    write(tmp_path / "1.parquet", pa.table([[1], [True]], schema=required))
    write(tmp_path / "2.parquet", N=[0.5], label=["a"])
    save(tmp_path / "3.csv", "n,label\n2,007\n")
    assert read(tmp_path) == pa.table(
        {"n": [1, 0.5, 2], "gone": [True, None, None], "label": [None, "a", "007"]}
    )


@pytest.mark.parametrize("other", [["a"], [True], [[1]], [date(2024, 1, 1)]])
def test_a_clash_names_the_files_and_the_column(tmp_path, other):
    write(tmp_path / "1.parquet", x=[1])
    write(tmp_path / "2.parquet", x=other)
    with pytest.raises(InputError, match=r"'x' is .*2\.parquet but int64 in .*1\.parquet"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        (Decimal("1.5"), 2**63 - 1, [Decimal("1.5"), 2**63 - 1]),
        ([], ["a"], [[], ["a"]]),
        ({"a": 1}, {"b": "x", "a": 0.5}, [{"a": 1, "b": None}, {"a": 0.5, "b": "x"}]),
    ],
)
def test_decimals_and_nested_types_widen(tmp_path, first, second, both):
    write(tmp_path / "1.parquet", x=[first])
    write(tmp_path / "2.parquet", x=[second])
    assert read(tmp_path)["x"].to_pylist() == both


def test_widening_never_rounds(tmp_path):
    write(tmp_path / "1.parquet", x=[2**53 + 1])
    write(tmp_path / "2.parquet", x=[0.5])
    with pytest.raises(InputError, match=r"1\.parquet: the column 'x'"):
        read(tmp_path)


def test_earlier_columns_bind_new_files(tmp_path):
    earlier = pa.schema({"code": pa.string(), "n": pa.int64(), "label": pa.int64()})
    assert open_source([], READING, MemoryLocation(), serial, earlier).schema == earlier
    table = read(save(tmp_path / "t.csv", "label,new,code,n\n1,a,1.50,?\n"), earlier=earlier)
    assert table.to_pylist() == [{"code": "1.50", "n": None, "label": 1, "new": "a"}]
    with pytest.raises(InputError, match=r"'n' is string in .*t\.parquet.*--full"):
        read(write(tmp_path / "t.parquet", label=[1], n=["many"]), earlier=earlier)


@pytest.mark.parametrize(
    ("first", "later", "type_"),
    [
        (["10115", "?", "+3"], "01067", pa.string()),
        (["1.50", "1e3", "nan", "-inf"], "about 2", pa.string()),
        (["1,5", "1.200,25"], "about 2", pa.string()),
        (["True", "False"], "maybe", pa.string()),
        (["2024-01-31"], "31/01/2024", pa.string()),
        (["2024-01-31T10:30:00.25Z"], "2024-01-31T10:30:00+02:00", pa.string()),
        (["2024-01-31"], "2024-01-31 10:30", pa.timestamp("us")),
        (["2024-01-31 10:30"], "2024-01-31", pa.timestamp("us")),
    ],
)
def test_a_later_text_file_widens_a_column_and_moves_no_row(tmp_path, first, later, type_):
    def night(name, cells, earlier=None):
        text = "x\tlabel\n" + "".join(f"{cell}\ta\n" for cell in cells)
        return read(save(tmp_path / name, text), earlier=earlier)

    stored = night("1.csv", first)
    schema = night("2.csv", [later], stored.schema).schema
    assert schema.field("x").type == type_
    rewritten = night("1.csv", first, from_parquet(to_parquet(schema.empty_table())).schema)
    for rows in (columns.conform(stored, schema), rewritten):
        assert row_keys(rows, ["x"]).tolist() == row_keys(stored, ["x"]).tolist()


def test_a_clash_of_wide_types_is_told_briefly(tmp_path):
    write(tmp_path / "1.parquet", x=[{f"field_{n}": n for n in range(300)}])
    write(tmp_path / "2.parquet", x=[1])
    with pytest.raises(InputError, match="struct<field_0") as refusal:
        read(tmp_path)
    assert len(str(refusal.value).replace(str(tmp_path), "")) < 200


def test_tasks_bundle_small_files_and_cut_large_ones(tmp_path):
    sizes = [10, 20, 1_200_000, 30]
    for number, size in enumerate(sizes):
        table = pa.table({"row": np.arange(size, dtype=np.int32)})
        pq.write_table(table, tmp_path / f"{number}.parquet", row_group_size=size)
    scratch = MemoryLocation()
    source = plan(tmp_path, scratch)
    assert source == msgspec.json.decode(msgspec.json.encode(source), type=Source)
    assert source == pickle.loads(pickle.dumps(source))
    assert source.rows == sizes
    assert [task.rows for task in source.tasks] == [256_030, *[256_000] * 3, 176_030]
    for task in source.tasks:
        expected = np.concatenate([np.arange(part.start, part.stop) for part in task.ranges])
        assert np.array_equal(read_task(task, source.schema)["row"], expected)
        assert len(read_task(task, source.schema, [])) == task.rows


def test_a_small_file_that_decodes_large_is_cut_too(tmp_path, monkeypatch):
    monkeypatch.setattr(staging, "MAX_BYTES", 1 << 20)
    monkeypatch.setattr(staging, "GROUP_BYTES", 1 << 19)
    monkeypatch.setattr(columns, "GROUP_BYTES", 1 << 19)
    path, scratch = write(tmp_path / "t.parquet", x=["same" * 100] * 10_000), MemoryLocation()
    footer = staging.describe((list_files(str(path))[0], READING, scratch))
    assert max(rows for rows, _ in footer.groups) * 400 <= 1 << 20
    assert read(path) == pq.read_table(path)


def test_staging_gives_one_result_however_often_it_runs(tmp_path, store_uri):
    path, scratch = save(tmp_path / "t.csv", "x,label\n1,a\n2,b\n"), locate(store_uri)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(plan, [path] * 2, [scratch] * 2)
    assert first == second == plan(path, scratch)
    assert len(scratch.walk()) == 1
    assert read_task(first.tasks[0], first.schema, ["label"]).to_pydict() == {"label": ["a", "b"]}


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_file_rewritten_after_listing_is_noticed(store_uri, name):
    file, scratch = locate(store_uri) / name, MemoryLocation()
    tables = [pa.table({"x": range(size), "label": range(size)}) for size in (2, 30)]
    write_table(tables[:1], tables[0].schema, file)
    source = plan(file, scratch)
    write_table(tables[1:], tables[1].schema, file)
    with pytest.raises(InputChanged, match=name):
        read_task(source.tasks[0], source.schema)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_an_s3_fault_is_not_blamed_on_the_file(s3_bucket, s3_proxy, name):
    file, table = locate(s3_bucket) / name, pa.table({"x": [1, 2], "label": [1, 2]})
    s3_proxy.faults.append(Fault("PUT", 403))
    with pytest.raises(StorageError, match="cannot write"):
        write_table([table], table.schema, file)
    write_table([table], table.schema, file)
    s3_proxy.faults += [Fault("GET", 403, path=f"/{name}")]
    with pytest.raises(StorageError, match="403"):
        read(file)


def test_staging_on_disk_tells_a_damaged_input_from_a_full_disk(tmp_path):
    text = "x,label\n" + "".join(f"{number},a\n" for number in range(100_000))
    scratch = locate(tmp_path / "scratch")
    with pytest.raises(InputError, match="damaged"):
        plan(save(tmp_path / "t.csv.gz", gzip.compress(text.encode(), 1)[:-20]), scratch)
    path, limits = save(tmp_path / "t.csv", text), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(StorageError, match="cannot write"):
            plan(path, scratch)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(scratch.path.iterdir()) == []


def test_a_damaged_page_names_the_file(tmp_path):
    data = bytearray(write(tmp_path / "t.parquet", x=range(1000)).read_bytes())
    data[4:40] = b"\xff" * 36
    with pytest.raises(InputError, match=r"t\.parquet: it is damaged"):
        read(save(tmp_path / "t.parquet", data))


def test_a_column_is_found_up_to_case_and_spaces():
    schema = pa.schema(dict.fromkeys([" Net  Size", "id", "ID", "label"], pa.int8()))
    assert [find_column(schema, name) for name in ("net size", "ID")] == [" Net  Size", "ID"]
    for name, cause in [("Id", "'id' or 'ID'"), ("lable", "mean 'label'"), ("zzz", "one of")]:
        with pytest.raises(InputError, match=cause):
            find_column(schema, name)


def test_an_output_that_cannot_be_written_is_refused_first(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    save(tmp_path / "file", "text")
    refusals = {
        "t.xlsx": "format",
        "folder.csv": "folder",
        "file/t.csv": "not a folder",
        "t.csv": "'bytes'",
    }
    for name, cause in refusals.items():
        with pytest.raises(InputError, match=cause):
            check_output(locate(tmp_path / name), EVERY_TYPE.schema)


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_failed_write_leaves_no_file(tmp_path, name):
    def tables():
        yield pa.table({"x": [1]})
        raise InputChanged

    with pytest.raises(InputChanged):
        write_table(tables(), pa.schema({"x": pa.int64()}), locate(tmp_path / name))
    assert list(tmp_path.iterdir()) == []
