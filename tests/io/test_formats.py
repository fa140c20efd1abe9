import json
from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import orc

from leanset.errors import InputError
from leanset.io.formats import text
from leanset.objects import locate
from tests.io.inputs import read, save

ARFF = """% A comment
@RELATION things
@attribute 'net size' REAL
@Attribute note string
@attribute label{0, '1, or more'}

@DATA
"""
KEEL = """@relation things
@attribute size integer [0, 9]
@attribute label {a, b}
@inputs size
@outputs label
@data
1, a
<null>, b
"""


def test_arff_quotes_escapes_and_missing_values(tmp_path):
    rows = "1.5, 'it\\'s, \"ok\"' ,0\n% skipped\n?,\"007\",'1, or more'\n"
    assert read(save(tmp_path / "t.arff", ARFF + rows)).to_pydict() == {
        "net size": [1.5, None],
        "note": ['it\'s, "ok"', "007"],
        "label": ["0", "1, or more"],
    }


def test_sparse_arff_fills_in_zeros_and_first_levels(tmp_path):
    rows = "{0 2.5, 2 '1, or more'}\n{}\n{1 'room 1 a'}\n"
    assert read(save(tmp_path / "t.arff", ARFF + rows)).to_pydict() == {
        "net size": [2.5, 0, 0],
        "note": [None, None, "room 1 a"],
        "label": ["1, or more", "0", "0"],
    }


@pytest.mark.parametrize(
    ("rows", "cause"), [("1,a\n", "has 2 cells"), ("big,a,0\n", "'net size'"), ("{7 1}", "sparse")]
)
def test_broken_arff_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / "t.arff", ARFF + rows))


def test_keel_is_known_by_its_first_line(tmp_path):
    table = read(save(tmp_path / "t.dat", KEEL))
    assert table.to_pydict() == {"size": [1, None], "label": ["a", "b"]}


def test_narrow_libsvm_files_share_columns_whose_gaps_are_zero(tmp_path):
    save(tmp_path / "1.libsvm", "+1 1:0.5\n-1 2:3 # a comment\n")
    save(tmp_path / "2.txt", "+1 3:7\n")
    assert read(tmp_path) == pa.table(
        {
            "label": [1, -1, 1],
            "feature_1": [0.5, 0, 0],
            "feature_2": [0.0, 3, 0],
            "feature_3": [0.0, 0, 7],
        }
    )


def test_one_wide_libsvm_file_makes_vectors_of_all(tmp_path):
    narrow = save(tmp_path / "1.svm", "1 1:0.5\n")
    save(tmp_path / "2.svm", "2 3:7 900000:1\n")
    table = read(tmp_path)
    assert table["features"].type == pa.map_(pa.int32(), pa.float64())
    assert table["features"].to_pylist() == [[(1, 0.5)], [(3, 7), (900000, 1)]]
    assert read(narrow, earlier=table.schema) == table.slice(0, 1)
    with pytest.raises(InputError, match="index:value"):
        read(save(tmp_path / "3.svm", "1 a:b\n"))


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
def test_json_lines_lose_nothing(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(text, "BLOCK_BYTES", block_bytes)
    records = [
        {
            "id": 12345678901234567890,
            "label": 1,
            "at": "2024-01-31T10:00:00+02:00",
            "n": 1,
            "mixed": 1,
        },
        {"id": 2, "n": 2.5, "mixed": "x", "more": {"day": "2024-01-31", "list": [1]}, "bare": {}},
    ]
    path = save(tmp_path / "t.jsonl", "\ufeff" + "\n\n".join(map(json.dumps, records)))
    assert read(path).to_pydict() == {
        "id": ["12345678901234567890", "2"],
        "at": ["2024-01-31T10:00:00+02:00", None],
        "label": [1, None],
        "n": [1.0, 2.5],
        "mixed": ["1", "x"],
        "more": [None, {"day": "2024-01-31", "list": [1]}],
        "bare": [None, "{}"],
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.json", '[{"a": 1}]', "one object on each line"),
        ("t.jsonl", '{"a": 1}\n{"a": ', "line 2 is not a JSON object"),
        ("t.xlsx", "a,b\n", "workbook"),
        ("t.parquet", "a,b\n", "damaged"),
        ("t.orc", "ORC", "damaged"),
        ("t.feather", "a,b\n", "damaged"),
        ("t.avro", "Obj", "not supported"),
    ],
)
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read(save(tmp_path / name, content))


def test_json_lines_as_python_writes_them(tmp_path):
    records = [{"x": x, "label": "NaN"} for x in (1.5, float("nan"), -float("inf"), None, "n/a")]
    table = read(save(tmp_path / "t.jsonl", "\n".join(map(json.dumps, records))))
    assert str(table["x"].to_pylist()) == "[1.5, None, -inf, None, None]"
    assert table["label"].to_pylist() == ["NaN"] * 5


def test_a_workbook_gives_the_sheet_that_holds_the_label(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes", "on this book"])
    sheet = book.create_sheet("data")
    for row in (
        ["A title"],
        [],
        ["code", " n", "x", "day", "Label"],
        ["007", 1, 0.5, date(2024, 1, 31), True],
        [],
        [12, None, 2, date(2024, 2, 1), False],
    ):
        sheet.append(row)
    book.save(path)
    expected = pa.table(
        {
            "code": ["007", "12"],
            "n": [1, None],
            "x": [0.5, 2],
            "day": [date(2024, 1, 31), date(2024, 2, 1)],
            "Label": [True, False],
        }
    )
    assert read(path) == expected
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match="--sheet"):
        read(path)
    assert read(path, sheet="data") == expected


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_one_json_document_is_refused_with_the_fix(tmp_path, orient, indent):
    frame = pd.DataFrame({"x": range(300), "label": "a"})
    frame.to_json(tmp_path / "t.json", orient=orient, indent=indent)
    with pytest.raises(InputError, match=r"one JSON document.*lines=True"):
        read(tmp_path / "t.json")


def write_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 2)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.feather", lambda table, path: table.to_pandas().to_feather(path, chunksize=2)),
        ("t.arrows", write_stream),
        ("t.orc", orc.write_table),
        ("000000_0", orc.write_table),
    ],
)
def test_feather_and_orc_keep_their_types(tmp_path, store_uri, name, write):
    rows = {"x": [0.5, None, 2], "day": [date(2024, 1, 31)] * 3, "label": ["007", "=1", "NA"]}
    write(pa.table(rows | {"v": [[1], [], [2, 3]]}), str(tmp_path / name))
    (locate(store_uri) / name).create((tmp_path / name).read_bytes())
    assert read(store_uri).to_pydict() == rows | {"v": [[1], [], [2, 3]]}


def test_a_transactional_hive_file_is_refused(tmp_path):
    names = ["operation", "originalTransaction", "bucket", "rowId", "label"]
    orc.write_table(pa.table({name: [0] for name in names}), tmp_path / "bucket_00000")
    with pytest.raises(InputError, match="transactional Hive table"):
        read(tmp_path)


def test_bare_nan_is_null_in_any_json_value(tmp_path):
    nan = float("nan")
    records = [
        {"label": "a", "vector": [0.5, nan], "point": {"x": nan}, "flag": True},
        {"label": nan, "vector": nan, "point": {"x": 1.5}, "flag": nan},
    ]
    assert read(save(tmp_path / "t.jsonl", "\n".join(map(json.dumps, records)))).to_pydict() == {
        "label": ["a", None],
        "vector": [[0.5, None], None],
        "point": [{"x": None}, {"x": 1.5}],
        "flag": [True, None],
    }


@pytest.mark.parametrize("invalid", ["# comment", '{"label": 1,}', '{"label": ', "[1]"])
def test_json_error_names_its_line(tmp_path, invalid):
    lines = ['{"label": 1}'] * 4000 + ["", invalid, '{"label": 2}']
    with pytest.raises(InputError, match="line 4002 is not a JSON object"):
        read(save(tmp_path / "t.jsonl", "\n".join(lines)))
