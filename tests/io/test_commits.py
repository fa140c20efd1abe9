"""Directories in which a commit protocol decides which files are data."""

import json

import pytest

from leanset.errors import InputError
from leanset.io.listing import list_files
from leanset.objects import locate


def create_files(root, contents):
    for name, content in contents.items():
        (root / name).create(content.encode())


def list_names(path):
    return [locate(file.uri).name for file in list_files(str(path))]


def format_sink_batch(*names):
    entries = ({"path": f"hdfs://old/day=1/{name}", "size": 4, "action": "add"} for name in names)
    return "\n".join(["v1", *map(json.dumps, entries)])


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_streaming_sink_lists_the_last_compaction_and_later_batches(store_uri, extension, caplog):
    root = locate(store_uri) / "sink"
    expired, compacted, latest, orphan = (f"part-0-{key}.{extension}" for key in "abcd")
    create_files(root / "day=1", dict.fromkeys([expired, compacted, latest, orphan], "data"))
    batches = {"8": expired, "9.compact": compacted, "10": latest, ".11.tmp": orphan}
    create_files(root / "_spark_metadata", {n: format_sink_batch(f) for n, f in batches.items()})
    for path in (store_uri, root, root / "day=1", root / f"*/*.{extension}"):
        assert list_names(path) == [compacted, latest]
    assert "skipped 2 of 4 files" in caplog.text
    with pytest.raises(InputError, match="committed"):
        list_names(root / "day=1" / orphan)


@pytest.mark.parametrize("content", ["v2\n{}", 'v1\n{"path": "a'])
def test_unreadable_sink_log_is_an_error(tmp_path, content):
    create_files(locate(tmp_path), {"part-0.parquet": "data", "_spark_metadata/0": content})
    with pytest.raises(InputError, match="_spark_metadata/0"):
        list_names(tmp_path)


def test_databricks_markers_hide_uncommitted_and_replaced_files(store_uri):
    root = locate(store_uri)
    vacuumed, replaced, committed, retried, unfinished = (
        f"part-00000-tid-{suffix}-c000.csv" for suffix in ("1-a", "2-a", "3-a", "3-b", "4-a")
    )
    create_files(root, dict.fromkeys([vacuumed, replaced, committed, retried, unfinished], "data"))
    markers = {
        "_committed_2": json.dumps({"added": [replaced], "removed": []}),
        "_committed_3": json.dumps({"added": [committed], "removed": [replaced]}),
        "_started_3": "",
        "_started_4": "",
    }
    create_files(root, markers)
    assert list_names(root) == list_names(root / "part-*") == [vacuumed, committed]


@pytest.mark.parametrize(
    "path", ["base_0000002/000000_0", "day=1/delta_0000003_0000003_0000/bucket_00000"]
)
def test_transactional_hive_table_is_rejected(tmp_path, path):
    create_files(locate(tmp_path), {path: "data"})
    with pytest.raises(InputError, match="transactional Hive table"):
        list_names(tmp_path)


def test_directory_that_is_only_named_like_a_hive_base_is_read(tmp_path):
    create_files(locate(tmp_path), {"base_20240101/orders.csv": "data"})
    assert list_names(tmp_path) == ["orders.csv"]
