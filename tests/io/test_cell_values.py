"""Quotes, null markers and other cells that a plain parser would misread."""

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leanset.encoding.keys import row_keys
from leanset.errors import InputError
from leanset.io.formats import text
from leanset.io.frames import to_column, to_table
from leanset.io.widening import as_text_field, hashed_as_before
from tests.io.inputs import read, save

STRAY_QUOTES = ["plain", '"opened here', "plain", 'closed at 5"', '"Quoted" word', 'a\\"b', '"all"']


def save_notes(path, notes, separator, title=""):
    rows = [("x", "note", "label"), *((str(n), note, "a") for n, note in enumerate(notes))]
    return save(path, title + "\n".join(map(separator.join, rows)))


@pytest.mark.parametrize(("plain_count", "title"), [(0, ""), (0, "Reviews\n"), (20_000, "")])
def test_unquoted_tsv_keeps_rows_and_quotes(tmp_path, monkeypatch, caplog, plain_count, title):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 16)
    notes = ["plain"] * plain_count + STRAY_QUOTES
    assert read(save_notes(tmp_path / "t.tsv", notes, "\t", title))["note"].to_pylist() == notes
    assert f"line {plain_count + bool(title) + 3} " in caplog.text


def test_stray_quote_in_an_unterminated_last_line_is_kept(tmp_path):
    notes = ["plain", '"Quoted" word']
    assert read(save_notes(tmp_path / "t.tsv", notes, "\t"))["note"].to_pylist() == notes


def test_stray_quote_in_a_csv_needs_the_quoting_option(tmp_path):
    path = save_notes(tmp_path / "t.csv", STRAY_QUOTES, ",")
    with pytest.raises(InputError, match=r"line 3 .*--quoting no"):
        read(path)
    assert read(path, quoting="no")["note"].to_pylist() == STRAY_QUOTES


def test_csv_that_is_valid_in_both_readings_follows_rfc_4180_with_a_warning(tmp_path, caplog):
    path = save_notes(tmp_path / "t.csv", STRAY_QUOTES[:4], ",")
    assert (len(read(path, quoting="yes")), len(read(path, quoting="no"))) == (2, 4)
    assert not caplog.text
    assert len(read(path)) == 2
    assert "line 3 " in caplog.text


def test_stray_quote_in_a_tsv_with_a_quoted_header_is_an_error(tmp_path):
    with pytest.raises(InputError, match=r"line 2 .*--quoting"):
        read(save(tmp_path / "t.tsv", '"note"\t"label"\n"15" screen"\t"a"\n'))


def test_hive_separator_is_detected(tmp_path):
    path = save(tmp_path / "000000_0", "1\x01a, b c\x010\n\\N\x01d, e f\x011\n3\x01g, h i\x011\n")
    assert read(path, label="last").to_pydict() == {
        "column_1": [1, None, 3],
        "column_2": ["a, b c", "d, e f", "g, h i"],
        "column_3": [0, 1, 1],
    }


@pytest.mark.parametrize("marker", [".", ".a", ".z", "\\\\N"])
def test_null_marker_is_null_among_numbers_and_text_among_words(tmp_path, marker):
    table = read(save(tmp_path / "t.csv", f"x,label\n1.5,a\n{marker},{marker}\n"))
    assert table.to_pydict() == {"x": [1.5, None], "label": ["a", marker]}


def test_field_marked_by_an_earlier_release_keeps_the_hash_of_a_period():
    def compute_key(value, field):
        return row_keys(pa.table({"x": [value]}, pa.schema([field])), ["x"])[0]

    plain = pa.field("x", pa.string())
    stored = plain.with_metadata({"leanset.was_typed": "1"})
    inherited = hashed_as_before(pa.schema([plain]), pa.schema([stored])).field(0)
    assert compute_key(".", inherited) == compute_key(".", plain) != compute_key(None, plain)
    assert compute_key(".", as_text_field(plain)) == compute_key(None, plain)


def test_unicode_minus_sign_is_a_sign(tmp_path):
    content = "n;x;label\n-3;-1.234,5;a\n4;2,5;b\n".replace("-", "\N{MINUS SIGN}")
    table = read(save(tmp_path / "t.csv", content))
    assert (table["n"].to_pylist(), table["x"].to_pylist()) == ([-3, 4], [-1234.5, 2.5])


@pytest.mark.parametrize("values", [np.array([1, -9, 3]), np.array([1, "x", "y"], dtype=object)])
def test_masked_entries_are_null(values):
    masked = np.ma.array(values, mask=[False, True, False])
    assert to_column(masked).is_null().to_pylist() == [False, True, False]
    assert [column.null_count for column in to_table(np.ma.column_stack([masked] * 2))] == [1, 1]


def test_merged_cells_fill_their_rows_in_a_table_that_starts_at_an_offset(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Title"], [], ["site", "label"], ["north", 1], [None, 2], [None, 3], ["south", 4]]
    for row in [[], *rows, [None, 5]]:
        book.active.append([None, *row])
    for cell_range in ("B2:C3", "B5:B6", "B8:B9"):
        book.active.merge_cells(cell_range)
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx")["site"].to_pylist() == [
        "north",
        "north",
        None,
        "south",
        "south",
    ]


def test_unannotated_parquet_strings_are_text_if_all_files_hold_utf8(tmp_path):
    for name, blob in (("0.parquet", b"ok"), ("1.parquet", b"\xff")):
        rows = pa.table({"label": ["é".encode()], "blob": [blob]})
        pq.write_table(rows, tmp_path / name, store_schema=False)
    assert read(tmp_path).to_pydict() == {"label": ["é", "é"], "blob": [b"ok", b"\xff"]}
    assert read(tmp_path, earlier=rows.schema).schema == rows.schema
    pq.write_table(rows, tmp_path / "declared.parquet")
    assert read(tmp_path / "declared.parquet").schema == rows.schema
