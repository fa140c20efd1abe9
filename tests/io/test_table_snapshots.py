"""Which state of a table is read: catalogs, version hints, and logs that cannot be found."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog

from leanset.errors import InputError
from leanset.io.writing import write_table
from leanset.objects import locate
from tests.io.inputs import read, save


def build_rows(ids):
    return pa.table({"id": ids, "x": [0.5 * id_ for id_ in ids], "label": [id_ % 2 for id_ in ids]})


def read_ids(path, **settings):
    return sorted(read(path, **settings)["id"].to_pylist())


@pytest.fixture
def catalog(tmp_path):
    with SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db") as catalog:
        catalog.create_namespace("sales")
        yield catalog


@pytest.fixture
def create_table(catalog, tmp_path):
    def create(**properties):
        schema, location = build_rows([0]).schema, f"file://{tmp_path}/orders"
        return catalog.create_table("sales.orders", schema, location, properties=properties)

    return create


def run_command(tmp_path, *arguments):
    """pyiceberg reads its configuration on import, so each call needs a new process."""
    environment = {"PYICEBERG_CATALOG__LAKE__URI": f"sqlite:///{tmp_path}/catalog.db"}
    command = [sys.executable, "-m", "leanset", *map(str, arguments), "--method", "random"]
    return subprocess.run(
        command, env=os.environ | environment, cwd=tmp_path, capture_output=True, text=True
    )


def test_catalog_selects_the_committed_snapshot_and_not_the_newest(catalog, create_table, tmp_path):
    table = create_table()
    table.append(build_rows(range(4)))
    committed_metadata = table.metadata_location
    table.append(build_rows([99]))
    catalog.drop_table("sales.orders")
    catalog.register_table("sales.orders", committed_metadata)
    save(tmp_path / "out.parquet", "an earlier output")

    flags = ["--catalog", "lake", "--label", "label", "--keep", "1.0"]
    process = run_command(tmp_path, "reduce", "sales.orders", "out.parquet", *flags)
    assert process.returncode == 0, process.stderr
    assert read_ids(tmp_path / "out.parquet") == [0, 1, 2, 3]
    with pytest.raises(InputError, match="--catalog"):
        read(tmp_path / "orders")


def test_incremental_run_from_a_config_file_reads_only_the_new_commit(create_table, tmp_path):
    table = create_table()
    settings = "input: sales.orders\ncatalog: lake\nstore: store\nlabel: label\nmodel: naive-bayes"
    config, read_counts = save(tmp_path / "orders.yaml", settings), []
    for ids in (range(400), range(400, 500)):
        rows = build_rows(ids)
        table.append(rows.set_column(1, "x", rows["label"].cast(pa.float64())))
        process = run_command(tmp_path, "run", "--config", config, "--json")
        assert process.returncode == 0, process.stderr
        read_counts.append(json.loads(process.stdout)["selection"]["counts"]["read"])
    assert read_counts == [400, 100]


@pytest.mark.parametrize(
    ("name", "expected"), [("lake", "no table 'sales.absent'"), ("other", "CATALOG__OTHER__URI")]
)
def test_catalog_errors_name_the_cause(catalog, tmp_path, name, expected):
    flags = ["--catalog", name, "--label", "label"]
    process = run_command(tmp_path, "reduce", "sales.absent", "out.parquet", *flags)
    assert process.returncode == 2
    assert expected in process.stderr


def test_directory_without_a_hint_is_read_only_while_it_has_one_snapshot(
    create_table, tmp_path, caplog
):
    table = create_table()
    table.append(build_rows([0]))
    assert read_ids(tmp_path / "orders") == [0]
    assert "--catalog" in caplog.text
    table.append(build_rows([1]))
    with pytest.raises(InputError, match="--catalog"):
        read(tmp_path / "orders/data")


@pytest.mark.parametrize("suffix", [".metadata.json", ".gz.metadata.json", ".metadata.json.gz"])
def test_numeric_hint_is_followed_to_the_last_renamed_version(create_table, tmp_path, suffix):
    table, directory = create_table(), tmp_path / "orders/metadata"
    for version in (1, 2, 3):
        table.append(build_rows([version]))
        content = Path(table.metadata_location.removeprefix("file://")).read_bytes()
        if version < 3:
            stored = gzip.compress(content) if "gz" in suffix else content
            save(directory / f"v{version}{suffix}", stored)
    save(directory / "version-hint.text", "1\n")
    assert read_ids(tmp_path / "orders") == [1, 2]
    save(directory / "version-hint.text", "7")
    with pytest.raises(InputError, match="names 'v7'"):
        read(tmp_path / "orders")


def test_data_files_whose_metadata_is_elsewhere_need_an_explicit_format(create_table, tmp_path):
    table = create_table(**{"write.metadata.path": f"file://{tmp_path}/elsewhere"})
    table.append(build_rows([0, 1]))
    table.delete("id = 1")
    with pytest.raises(InputError, match=r"Iceberg.*--catalog.*--format parquet"):
        read(tmp_path / "orders")
    assert read_ids(table.metadata_location.removeprefix("file://")) == [0]
    assert read_ids(tmp_path / "orders", format="parquet") == [0, 0, 1]


def test_field_ids_alone_do_not_make_a_file_part_of_a_table(tmp_path):
    schema = pa.schema([pa.field("id", pa.int64(), metadata={"PARQUET:field_id": "1"})])
    pq.write_table(pa.table({"id": [5]}, schema), tmp_path / "export.parquet")
    assert read_ids(tmp_path) == [5]


def test_delta_log_takes_precedence_over_derived_metadata(create_table, tmp_path):
    directory = tmp_path / "orders"
    write_deltalake(directory, build_rows([0, 1, 2]))
    create_table().add_files(DeltaTable(directory).file_uris())
    save(directory / ".hoodie/hoodie.properties", "hoodie.table.name=orders")
    DeltaTable(directory).delete("id = 1")
    assert read_ids(directory) == read_ids(directory / "*.parquet") == [0, 2]


def test_denied_listing_of_a_parent_prefix_is_reported(s3_bucket, s3_proxy, caplog):
    rows, uri = build_rows([0]), f"{s3_bucket}/orders/day=1"
    write_table([rows], rows.schema, locate(uri) / "0.parquet")
    s3_proxy.allows = lambda method, path, headers: "prefix=" not in path or "day" in path
    assert read_ids(uri, format="parquet") == [0]
    assert "denied" not in caplog.text
    assert read_ids(uri) == [0]
    assert "orders/_delta_log was denied" in caplog.text
