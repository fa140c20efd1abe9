"""Small files whose decoded form is large."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leanset.arrays import serial
from leanset.errors import InputError
from leanset.io import columns, source, staging
from leanset.io.listing import list_files
from leanset.objects import MemoryLocation
from leanset.settings.reading import Reading
from tests.io.inputs import read, save


def save_records(path, records):
    return save(path, "\n".join(map(json.dumps, records)))


def test_json_object_with_a_new_key_in_each_row_is_read_as_text(tmp_path):
    records = [{"label": n % 2, "basket": {f"item{n}": n}, "size": {"x": n}} for n in range(3000)]
    table = read(save_records(tmp_path / "t.jsonl", records))
    assert list(map(json.loads, table["basket"].to_pylist())) == [r["basket"] for r in records]
    assert table["size"].to_pylist() == [record["size"] for record in records]


def test_json_with_a_new_top_level_key_in_each_row_is_rejected(tmp_path):
    records = ({"label": n % 2, f"item{n}": 1} for n in range(3000))
    with pytest.raises(InputError, match="3,001 distinct keys"):
        read(save_records(tmp_path / "t.jsonl", records))


def test_wide_json_whose_rows_have_all_keys_keeps_its_structure(tmp_path):
    values = {f"x{n}": n for n in range(1200)}
    records = [values | {"label": n, "nested": values} for n in range(3)]
    assert read(save_records(tmp_path / "t.jsonl", records)).to_pylist() == records


@pytest.mark.parametrize("is_nested", [False, True])
def test_tasks_are_bounded_when_long_text_repeats_late_in_a_file(tmp_path, monkeypatch, is_nested):
    max_bytes = 4 << 20
    for module in (source, staging):
        monkeypatch.setattr(module, "MAX_BYTES", max_bytes)
    for module in (columns, staging):
        monkeypatch.setattr(module, "GROUP_BYTES", max_bytes // 4)
    text = pa.array(["short", "x" * 20_000]).take(np.repeat([0, 1], [4000, 1000]))
    column = pa.ListArray.from_arrays(np.arange(5001), text) if is_nested else text
    pq.write_table(pa.table({"label": np.arange(5000), "text": column}), tmp_path / "t.parquet")

    scratch = MemoryLocation()
    plan = source.open_source(list_files(tmp_path), Reading(label="label"), scratch, serial)
    tables = [source.read_task(task, plan.schema) for task in plan.tasks]
    assert max(table.nbytes for table in tables) <= max_bytes
    assert pa.concat_tables(tables)["text"].combine_chunks() == column
