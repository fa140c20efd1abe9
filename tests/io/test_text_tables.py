import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from leanset.errors import InputError
from leanset.io import staging
from leanset.io.columns import find_column
from leanset.io.writing import write_table
from leanset.objects import locate
from tests.io.inputs import read, save

CLEAN = "size,town,label\n1.5,Zürich,a\n1200.25,Oslo,b\n,Bonn,a\n"
ROWS = pa.table(
    {"size": [1.5, 1200.25, None], "town": ["Zürich", "Oslo", "Bonn"], "label": ["a", "b", "a"]}
)
SEMICOLONS = CLEAN.replace(",", ";")
UNTIDY = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": 'size   town    label\n 1.5  "Zürich"  a\n1200.25 Oslo b\n\n?  Bonn a\n',
    "padded": CLEAN.replace(",", ", "),
    "padded and quoted": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "points between thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "commas between thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Sales by town\nExported Monday, by hand\n\n" + CLEAN,
    "title as wide as the table": "# Sales, by town, 2024\n# Final\n" + CLEAN,
    "padded title": "Sales by town,,\n,,\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "empty rows": "\n" + CLEAN.replace("b\n", 'b\n\n,,\n  \n"","",""\n') + ",,\n\n",
    "spaces in the header": CLEAN.replace("size,town,label", " size , town,label  "),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "header twice": CLEAN.replace("b\n", "b\nsize,town,label\n"),
    "spaces between thousands": SEMICOLONS.replace(".", ",").replace("1200", "1 200"),
    "spreadsheet errors": CLEAN.replace("\n,", "\n#DIV/0!,"),
    "separator after data rows only": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "total": CLEAN + "1201.75,Total,\n",
    "total and mean": CLEAN + "\n1201.75,Grand Total:,\n600.88,Average,\n",
    "total with decimal commas": (SEMICOLONS + "1201.75;Summe;\n").replace(".", ","),
    "markers": CLEAN.replace("\n,", "\n NA,"),
}


def column(tmp_path, cells, **settings):
    text = "x;label\n" + "".join(f"{cell};a\n" for cell in cells)
    return read(save(tmp_path / "t.csv", text.replace(";", "\t")), **settings)["x"]


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_file_gives_the_clean_rows(tmp_path, form):
    assert read(save(tmp_path / "t.csv", UNTIDY[form])) == ROWS


def zipped(data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("t.csv", data)
    return stream.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_compressed_file_is_read_whole_or_refused(store_uri, suffix):
    packed = PACKERS[suffix](CLEAN.encode())
    whole, cut = (locate(store_uri) / f"{name}.csv.{suffix}" for name in ("whole", "cut"))
    whole.create(packed)
    cut.create(packed[:-12])
    assert read(whole) == ROWS
    with pytest.raises(InputError, match=r"cut\.csv.*damaged"):
        read(cut)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_asked_for(tmp_path, encoding):
    path = save(tmp_path / "t.csv", CLEAN.encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_says_utf16(tmp_path, encoding):
    data = f"\ufeff{CLEAN}".encode(encoding)
    assert read(save(tmp_path / "t.txt", data)) == ROWS
    assert read(save(tmp_path / "t.csv.gz", gzip.compress(data))) == ROWS


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["1.5", "007"],
        ["12345678901234567890", "1"],
        ["9007199254740993", "0.5"],
        ["+4915112345678", "+4915112345679"],
        ["0x1F", "2"],
        ["12E345", "1.5"],
        ["NA", "None", "DE"],
        ["NA", "NA"],
        ["true", "TRUE"],
        ["01/02/2024", "03/04/2024"],
        ["2024-02-30", "2024-01-01"],
        ["2024-01-01T10:00:00+02:00"],
        ["1,5", "2.5"],
        ["555 123 456", "555 987 654"],
    ],
    ids="|".join,
)
def test_cells_that_a_type_would_alter_stay_text(tmp_path, cells):
    assert column(tmp_path, cells).to_pylist() == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "?", "-2", "+3", " 4 ", ""], [1, None, -2, 3, 4, None]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1", ".5", "1e3", "-inf", "N/A"], [1.0, 0.5, 1000.0, float("-inf"), None]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["TRUE", "FALSE", ""], [True, False, None]),
        (["2024-01-31", ""], [date(2024, 1, 31), None]),
        (["2024-01-31 10:30", "2024-02-01"], [datetime(2024, 1, 31, 10, 30), datetime(2024, 2, 1)]),
        (["2024-01-31T10:30:00Z"], [datetime(2024, 1, 31, 10, 30, tzinfo=UTC)]),
    ],
)
def test_other_cells_get_their_type(tmp_path, cells, values):
    assert column(tmp_path, cells) == pa.chunked_array([values])


def test_a_word_among_numbers_is_pointed_out(tmp_path, caplog):
    assert column(tmp_path, ["1"] * 20 + ["about 2"]).type == pa.string()
    assert "'x' is read as text because of 'about 2'" in caplog.text


def test_an_empty_string_is_null_only_where_every_cell_is_quoted(tmp_path):
    for row, value in [('"1","","a"', None), ('1,"",a', "")]:
        table = read(save(tmp_path / "t.csv", f"n,x,label\n{row}\n{row}\n"))
        assert table["x"].to_pylist() == [value] * 2


def test_nan_is_not_null(tmp_path):
    assert str(column(tmp_path, ["nan", "", "1"]).to_pylist()) == "[nan, None, 1.0]"


def test_none_is_a_class_even_among_numbered_ones(tmp_path):
    table = read(save(tmp_path / "t.csv", "x,label\n1,1\nNone,None\n2,2\n"))
    assert table.to_pydict() == {"x": [1, None, 2], "label": ["1", "None", "2"]}


@pytest.mark.parametrize(("late", "first"), [("x", "1.50"), ("007", "1.50"), ("2", 1.5)])
def test_a_late_row_or_file_decides_the_type_of_earlier_cells(tmp_path, monkeypatch, late, first):
    monkeypatch.setattr(staging, "TASK_ROWS", 100)
    assert column(tmp_path, ["1.50"] * 450 + [late])[0].as_py() == first
    save(tmp_path / "days/1.csv", "x,label\n1.50,a\n")
    save(tmp_path / "days/2.csv", f"X ,label\n{late},a\n")
    assert read(tmp_path / "days")["x"][0].as_py() == first


@given(st.lists(st.text("0123456789+-.eExn ", min_size=1, max_size=5), min_size=1, max_size=4))
def test_a_cell_is_its_text_or_the_number_that_it_spells(tmp_path, cells):
    for cell, value in zip(cells, column(tmp_path, cells).to_pylist(), strict=True):
        assert (
            value == cell or (value is None and cell.strip() in ("", "-")) or value == float(cell)
        )


def test_numbers_with_two_readings_need_the_decimal_mark(tmp_path):
    with pytest.raises(InputError, match=r"'x'.*--decimal"):
        column(tmp_path, ["1,234", "5"])
    assert column(tmp_path, ["1,234", "5"], decimal="point").to_pylist() == [1234, 5]
    assert column(tmp_path, ["1,234", "5"], decimal="comma").to_pylist() == [1.234, 5]
    path = save(tmp_path / "t.csv", "x;y;label\n1.234;0,5;a\n")
    assert read(path).to_pylist() == [{"x": 1234, "y": 0.5, "label": "a"}]


def test_a_headerless_file_keeps_its_first_row(tmp_path):
    table = read(save(tmp_path / "t.data", "T,?,8\nI,5,12\nD,4,11\n"), "first")
    assert table.to_pylist()[0] == {"column_1": "T", "column_2": None, "column_3": 8}
    names = [find_column(table.schema, name) for name in ("first", "last", "Column_2")]
    assert names == ["column_1", "column_3", "column_2"]
    with pytest.raises(InputError, match="no header row"):
        find_column(table.schema, "class")


def test_a_value_given_as_the_label_does_not_make_its_row_the_header(tmp_path):
    with pytest.raises(InputError, match="no column 'b'"):
        read(save(tmp_path / "t.csv", CLEAN), "b")


@pytest.mark.parametrize("text", ["red,round\nblue,flat\n", "about 6,1,a\n7,2,b\n"])
def test_an_unclear_first_row_needs_the_header_setting(tmp_path, text):
    path = save(tmp_path / "t.csv", text)
    with pytest.raises(InputError, match="--header"):
        read(path, "last")
    assert [len(read(path, "last", header=answer)) for answer in ("yes", "no")] == [1, 2]


def test_blank_and_repeated_names_lose_no_column(tmp_path):
    table = read(save(tmp_path / "t.csv", ",x,x,label\n0,1,2,a\n"))
    assert table.to_pylist() == [{"unnamed_1": 0, "x": 1, "x_3": 2, "label": "a"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "1,2\n" + "3,Rome,a\n", "'1,2' has 2 cells where the table has 3"),
        (CLEAN + '1,Rome,"a\n2,Rome,b\n', "never closed"),
        ("x,y,label\nkg,m,\n" + "1,2,a\n" * 5, "'kg' above numbers, like units"),
        ("x,y,z,label\n$,-,,-\n" + "1,2,3,a\n" * 5, "'.' above numbers, like units"),
        ("x,y,z,label\nkg,m,1,\n" + "1,2,3,a\n" * 5, "'kg' above numbers, like units"),
        (CLEAN + "99,Total,a\n", "captioned 'Total'"),
        ("id,x,label\n1,5,a,extra\n2,6,b,more\n", "cells where|no column"),
        ("x,label\n", "no rows"),
        ("x,label", "no rows"),
        ("\n \n", "no rows"),
        ("label,label\n1,2\n", "twice"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(save(tmp_path / "t.csv", text))


def test_a_quote_inside_a_cell_is_text(tmp_path, monkeypatch):
    monkeypatch.setattr("leanset.io.formats.text.BLOCK_BYTES", 4)
    table = read(save(tmp_path / "t.csv", 'x,label\n5" disk,"a\nb\nc"\n3,d'))
    assert table.to_pydict() == {"x": ['5" disk', "3"], "label": ["a\nb\nc", "d"]}


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("leanset.io.formats.text.MAX_ROW_BYTES", 100)
    with pytest.raises(InputError, match="a line is over"):
        read(save(tmp_path / "t.csv", CLEAN + "1,2," + "x" * 200))


def test_a_stray_text_file_is_named(tmp_path):
    save(tmp_path / "a.csv", CLEAN)
    save(tmp_path / "notes.txt", "Ask about this\nbefore next Monday\n")
    with pytest.raises(InputError, match=r"notes\.txt"):
        read(tmp_path)


def copy(source, target):
    table = read(source, verbatim=True)
    write_table([table], read(source).schema, locate(target))
    return target


def test_csv_to_csv_changes_no_byte(tmp_path):
    text = 'n,x,day,note,label\n+1,1.50,2024-01-31T10:30,"a,""b""\nc",TRUE\n?,1e3,,"",FALSE\n'
    assert copy(save(tmp_path / "in.csv", text), tmp_path / "out.csv").read_text() == text


@given(
    st.lists(st.text('ab1 ,;"\n\r\té', max_size=6), min_size=1, max_size=6),
    st.sampled_from([5, 1000]),
)
def test_any_text_survives_reading_and_writing(tmp_path, monkeypatch, notes, block_bytes):
    # A number with a comma is documented to need --decimal, and to be respelled.
    assume(not any(re.fullmatch(r"\s*1+(,1+)+\s*", note) for note in notes))
    monkeypatch.setattr("leanset.io.formats.text.BLOCK_BYTES", block_bytes)
    rows = [["id", "note", "label"], *([str(n), note, "a"] for n, note in enumerate(notes))]
    with (tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    with copy(tmp_path / "in.csv", tmp_path / "out.tsv").open(newline="") as file:
        assert list(csv.reader(file, delimiter="\t")) == rows


def test_formulas_are_written_unchanged_with_a_warning(tmp_path, caplog):
    text = "note,label\n=1+1,a\n-5,b\n"
    assert copy(save(tmp_path / "in.csv", text), tmp_path / "out.csv").read_text() == text
    assert "like spreadsheet formulas: 1" in caplog.text


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "k==1+1/t.csv"])
def test_formulas_never_newly_enter_a_csv_file(tmp_path, name):
    for cell, runs in [("=1+1", True), ("@SUM(A1)", True), ("-2+3", True), ("-$5.00", False)]:
        path = save(tmp_path / "in" / name, "label\na\n")
        if name == "t.parquet":
            pq.write_table(pa.table({"k": pa.array([cell]).dictionary_encode()}), path)
        elif name == "t.jsonl":
            save(path, f'{{"k": "{cell}"}}')
        if runs or "=" in name:
            with pytest.raises(InputError, match=r"'k' holds .* formula.*\.parquet"):
                copy(tmp_path / "in", tmp_path / "out.csv")
        else:
            assert copy(tmp_path / "in", tmp_path / "out.csv").read_text() == f"k\n{cell}\n"


def test_subtotals_are_left_out_and_a_value_named_total_is_not(tmp_path):
    north, south = "North,1,1\nNorth,2,1\n", "South,4,0\nSouth,8,1\n"
    text = f"shop,x,label\n{north}North Total,3,2\n{south}South Total,12,1\nGrand Total,15,3\n"
    assert read(save(tmp_path / "t.csv", text))["x"].to_pylist() == [1, 2, 4, 8]
    for text in ["Male,1,a\nFemale,2,b\nTotal,3,a\n" * 2, "up,1,a\nbad,1,b\ntotal mess,1,b\n"]:
        assert len(read(save(tmp_path / "t.csv", f"who,x,label\n{text}"))) == text.count("\n")


@pytest.mark.parametrize("total", [",67.5,5", "合計,67.5,5", "Total,,", "Total,$67.50,"])
def test_a_total_is_known_by_its_caption_or_by_its_sums(tmp_path, total):
    text = "shop,x,label\n" + "".join(f"s{n},{n * 1.5},{n % 2}\n" for n in range(10))
    assert read(save(tmp_path / "t.csv", text + total)) == read(save(tmp_path / "clean.csv", text))
    assert len(read(save(tmp_path / "t.csv", text + "big,67.5,1"))) == 11


def as_spark_writes(cell):
    escaped = cell.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"' if set(cell) & set('",\n') else cell


@given(st.lists(st.text('a\\",\n', min_size=1, max_size=5), max_size=5), st.sampled_from([5, 1000]))
def test_quotes_escaped_as_spark_does_it(tmp_path, monkeypatch, notes, block_bytes):
    monkeypatch.setattr("leanset.io.formats.text.BLOCK_BYTES", block_bytes)
    notes = ['15" screen', *notes]
    rows = "".join(f"{n},{as_spark_writes(note)},a\n" for n, note in enumerate(notes))
    assert read(save(tmp_path / "t.csv", f"n,note,label\n{rows}"))["note"].to_pylist() == notes


def test_an_escaped_quote_far_down_decides_for_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr("leanset.io.formats.text.BLOCK_BYTES", 200)
    notes = ["a\\b,c", *["plain"] * 300, 'say "hi"']
    rows = "".join(f"{as_spark_writes(note)},a\n" for note in notes)
    found = read(save(tmp_path / "t.csv", f"note,label\n{rows}"))["note"].to_pylist()
    assert found == notes


@pytest.mark.parametrize("note", ["C:\\a, b\\", '{"a": "x\\"y"}', "\\\\host\\share,"])
def test_backslashes_in_an_ordinary_file_are_text(tmp_path, note):
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["note", "again", "label"], [note, note, "a"]])
    assert read(tmp_path / "t.csv").to_pylist() == [{"note": note, "again": note, "label": "a"}]


@pytest.mark.parametrize("separator", " \t,")
def test_r_writes_no_heading_for_its_row_names(tmp_path, separator):
    text = '"x"|"note"|"label"\n"1"|0.5|"5\\"_disk"|"a"\n"7"|NA|"b"|"b"\n'
    assert read(save(tmp_path / "t.txt", text.replace("|", separator))).to_pydict() == {
        "unnamed_1": [1, 7],
        "x": [0.5, None],
        "note": ['5"_disk', "b"],
        "label": ["a", "b"],
    }


def test_a_bare_na_is_missing_where_all_text_is_quoted(tmp_path):
    path = save(tmp_path / "t.csv", '"x","label"\n1e-04,"yes"\n2,NA\n3,"NA"\n')
    assert read(path)["label"].to_pylist() == ["yes", None, "NA"]
