import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import write_deltalake
from pyiceberg.manifest import DataFileContent

from leanset.errors import InputError, MissingDependency
from leanset.io.listing import list_files
from leanset.objects import locate
from tests.io.inputs import read, save
from tests.io.lakes import DeltaLake, IcebergLake


def rows(ids):
    return pa.table({"id": ids, "day": [id_ % 2 for id_ in ids], "label": ["a"] * len(ids)})


def ids(path):
    return sorted(read(path)["id"].to_pylist())


@pytest.fixture(params=["delta", "iceberg"])
def new_lake(request):
    made = []

    def make(uri, table):
        made.append({"delta": DeltaLake, "iceberg": IcebergLake}[request.param](uri, table))
        return made[-1]

    yield make
    for lake in made:
        if isinstance(lake, IcebergLake):
            lake.catalog.close()


def test_no_way_of_naming_a_table_brings_deleted_rows_back(store_uri, new_lake):
    lake = new_lake(f"{store_uri}/table", rows(range(8)))
    (dead,) = [file.uri for file in list_files(lake.uri) if "day=1" in file.uri]
    lake.rewrite_without([1])
    lake.mark_deleted([2, 5])
    odd = dead.rpartition("/")[0]
    for whole in (lake.uri, store_uri, f"{store_uri}/t*", f"{store_uri}/**/*.parquet"):
        assert ids(whole) == [0, 3, 4, 6, 7]
    assert ids(odd.replace("day=1", "day=*")) == [0, 3, 4, 6, 7]
    (live,) = list_files(odd)
    assert ids(odd) == ids(f"{odd}/*.parquet") == ids(live.uri) == [3, 7]
    assert read(odd).select(["day", "label"]).to_pylist() == [{"day": 1, "label": "a"}] * 2
    assert live.snapshot.id == lake.snapshot
    with pytest.raises(InputError, match="no live rows"):
        read(dead)


def test_a_link_into_a_table_gives_its_live_rows(tmp_path, new_lake):
    lake = new_lake(tmp_path / "table", rows(range(4)))
    lake.rewrite_without([1])
    (tmp_path / "links").mkdir()
    (tmp_path / "links/odd").symlink_to(next(tmp_path.glob("table/**/day=1")))
    assert ids(tmp_path / "links") == ids(tmp_path / "links/odd") == [3]


def test_files_beside_a_table_are_still_read(tmp_path, new_lake):
    new_lake(tmp_path / "table", rows(range(2))).rewrite_without([1])
    save(tmp_path / "more.csv", "id,day,label\n9,1,a\n")
    inside = save(tmp_path / "table/export.csv", "id,day,label\n7,1,a\n")
    new_lake(tmp_path / ".trash/old", rows([8]))
    assert ids(tmp_path) == [0, 9]
    assert ids(inside) == [7]


def test_only_files_with_new_deletes_change_their_version(tmp_path, new_lake):
    lake = new_lake(tmp_path, rows(range(4)))
    before = list_files(lake.uri)
    lake.mark_deleted([1])
    after = list_files(lake.uri)
    assert [file.uri for file in before] == [file.uri for file in after]
    assert [a.version == b.version for a, b in zip(before, after, strict=True)] == [True, False]


def test_without_its_library_no_part_of_a_table_is_read(tmp_path, new_lake, monkeypatch):
    lake = new_lake(tmp_path / "table", rows(range(4)))
    file = list_files(lake.uri)[0].uri
    for name in list(sys.modules):
        if name.startswith(("leanset.io.lakes.delta", "leanset.io.lakes.iceberg")):
            monkeypatch.delitem(sys.modules, name)
    for library in ("deltalake", "pyiceberg"):
        monkeypatch.setitem(sys.modules, library, None)
    for path in (tmp_path, lake.uri, f"{lake.uri}/**/day=*", file.rpartition("/")[0], file):
        with pytest.raises(MissingDependency, match=r"pip install 'leanset\[(delta|iceberg)\]'"):
            list_files(path)


def test_a_hudi_table_is_refused(tmp_path):
    for name in ("day=1/part-0.parquet", ".hoodie/hoodie.properties"):
        save(tmp_path / name, "data")
    for path in (tmp_path, tmp_path / "day=1", tmp_path / "day=*"):
        with pytest.raises(InputError, match="Hudi"):
            list_files(path)


@pytest.mark.parametrize(
    "values",
    [
        ["a b/c%20d:é", "007", None],
        [date(2024, 1, 31), None],
        [datetime(2024, 1, 31, 10, 30, tzinfo=UTC)],
        [Decimal("1.50")],
        [True, False],
    ],
)
def test_delta_partition_values_keep_their_types(tmp_path, values):
    table = pa.table({"id": range(len(values)), "day": values, "label": range(len(values))})
    DeltaLake(tmp_path / "a table", table)
    assert read(tmp_path / "a table").sort_by("id").to_pylist() == table.to_pylist()


def test_delta_columns_that_are_added_later_are_null_before(tmp_path):
    lake = DeltaLake(tmp_path, rows([0]))
    lake.append(rows([1]).append_column("more", [[0.5]]), schema_mode="merge")
    assert read(tmp_path).sort_by("id")["more"].to_pylist() == [None, 0.5]


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_column_mapping_gives_the_logical_names(tmp_path, mode):
    table = rows([0, 1]).append_column("nested", [[{"a": 1, "b": [{"c": "x"}]}, None]])
    DeltaLake(tmp_path, table, **{"delta.columnMapping.mode": mode})
    assert read(tmp_path).sort_by("id").to_pylist() == table.to_pylist()


def test_a_delta_feature_that_cannot_be_honoured_is_named(tmp_path):
    features = {"readerFeatures": ["futureFeature"], "writerFeatures": ["futureFeature"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7, **features}
    DeltaLake(tmp_path, rows([0])).commit([{"protocol": protocol}])
    with pytest.raises(InputError, match="futureFeature"):
        read(tmp_path)


def test_a_delta_table_made_again_at_one_address_is_read_afresh(tmp_path):
    for name in ("first", "second"):
        locate(tmp_path / "table").delete()
        write_deltalake(tmp_path / "table", pa.table({name: [1], "label": ["a"]}))
        assert read(tmp_path / "table").column_names == [name, "label"]


@pytest.mark.parametrize("new_lake", ["iceberg"], indirect=True)
class TestIceberg:
    def test_columns_are_known_by_their_ids(self, tmp_path, new_lake):
        lake = new_lake(tmp_path, rows([0]).append_column("x", [[5]]).append_column("y", [[6]]))
        with lake.table.update_schema() as schema:
            schema.delete_column("x")
        with lake.table.update_schema() as schema:
            schema.rename_column("y", "x")
        lake.write_version_hint()
        assert read(tmp_path).to_pylist() == [{"id": 0, "day": 0, "label": "a", "x": 6}]

    def test_equality_deletes_are_refused_by_name(self, tmp_path, new_lake):
        new_lake(tmp_path, rows([0, 2])).mark_deleted([0], DataFileContent.EQUALITY_DELETES)
        with pytest.raises(InputError, match="equality deletes"):
            read(tmp_path)

    def test_a_metadata_file_names_one_state(self, tmp_path, new_lake):
        lake = new_lake(tmp_path, rows([0, 1]))
        earlier = lake.table.metadata_location
        lake.append(rows([2]))
        assert (ids(earlier), ids(tmp_path)) == ([0, 1], [0, 1, 2])
        again = new_lake(tmp_path, rows([3]))
        assert ids(again.table.metadata_location) == ids(tmp_path) == [3]
