"""Text that holds times, amounts, labels or prose."""

from datetime import UTC, datetime

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset import InputError
from leanset.encoding.encoder import Encoder
from leanset.encoding.labels import class_numbers, label_levels, merge_classes
from leanset.encoding.notations import find_notation
from leanset.encoding.roles import assign_roles
from leanset.encoding.words import word_entries
from leanset.settings import Settings

MOMENTS = pd.date_range("2023-11-20", periods=200, freq="1807min")


def stored_encoder(table):
    roles = assign_roles(table, len(table), Settings(label="label"))
    encoder = Encoder.fit(table, roles.scored)
    return msgspec.json.decode(msgspec.json.encode(encoder), type=Encoder)


def values_of(cells):
    column = pa.array(cells)
    return find_notation(column).read(column)


@pytest.mark.parametrize(
    "form",
    [
        *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%y", "%-m/%-d/%y", "%Y/%m/%d", "%d%b%Y"),
        *("%d-%b-%y", "%b %d, %Y", "%A, %B %-d, %Y", "%-dth %B %Y", "%Y-%m", "%b %Y", "%m/%Y"),
        "%y-%m-%d",
        *("%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y, %H:%M:%S", "%d/%b/%Y:%H:%M:%S"),
        *("%Y-%m-%d %H:%M:%S UTC", "%Y-%m-%dT%H:%M:%S.%fZ", "%a, %d %b %Y %H:%M:%S GMT"),
    ],
)
def test_dates_are_read_as_written(form):
    cells = MOMENTS.strftime(form).tolist()
    expected = [datetime.strptime(cell, form.replace("%-", "%")) for cell in cells]
    assert values_of(cells).tolist() == [time.replace(tzinfo=UTC).timestamp() for time in expected]


def test_offsets_clocks_and_gaps():
    cells = ["1970-01-01T03:00:00+02:00", "1970-01-01 00:00-0530", "1970-01-02", None, "N/A"]
    assert str(values_of(cells).tolist()) == "[3600.0, 19800.0, 86400.0, nan, nan]"
    assert values_of(["12:05 AM", "9:30", "1:00:01 pm"]).tolist() == [300, 34_200, 46_801]
    assert values_of(["02.01.1970"]).tolist() == [86_400]


@pytest.mark.parametrize(
    "amounts",
    [
        {"12.5%": 12.5, "-3%": -3, "100 %": 100},
        {"12,5 %": 12.5, "3 %": 3},
        {"$1,234.50": 1234.5, "($20.00)": -20, "-$3": -3, "$-0.5": -0.5},
        {"$1,234": 1234, "$999": 999},
        {"1.234 €": 1234, "999 €": 999},
        {"1.234,50 €": 1234.5, "1\u00a0000,00\u00a0€": 1000, "0,99€": 0.99},
        {"CHF 1'200.50": 1200.5, "CHF 3.00": 3},
        {"₹1,23,456": 123_456, "₹50": 50},
        {"$1.2M": 1_200_000, "$300K": 300_000},
        {" 36 months": 36, "60 months": 60},
        {"0.125": 0.125, "1.5e-3": 0.0015},
    ],
)
def test_amounts_are_read_as_written(amounts):
    assert values_of(list(amounts)).tolist() == list(amounts.values())


@pytest.mark.parametrize(
    "cells",
    [
        ["01067", "10115"],
        ["+4915112345678", "+4915112345679"],
        ["A123", "A124"],
        ["SKU 12", "SKU 13"],
        ["555-123-4567", "555-123-9999"],
        ["10.0.0.1", "192.168.1.20"],
        ["1.2.3", "1.10.0"],
        ["5 kg", "300 g"],
        ["18-24", "25-34"],
        ["31/02/2024", "30/02/2024"],
    ],
)
def test_codes_are_neither(cells):
    assert find_notation(pa.array(cells)) is None


def test_a_written_time_is_encoded_like_a_typed_one_with_its_hour_and_weekday():
    local = MOMENTS.tz_localize("UTC").tz_convert("Europe/Berlin")
    typed, written = pa.table({"at": local}), pa.table({"at": local.strftime("%d/%m/%Y %H:%M%z")})
    x = stored_encoder(written).matrix(written)
    assert np.array_equal(x, stored_encoder(typed).matrix(typed))
    assert np.array_equal(x, stored_encoder(written).matrix(typed))
    for column, values in zip(x.T, (local.asi8, local.hour, local.day_of_week), strict=True):
        ranks = [np.unique(v, return_inverse=True)[1] for v in (column, values)]
        assert np.array_equal(*ranks)


def test_amounts_are_scored_in_order_despite_a_stray_word():
    table = pa.table({"price": [f"${n * 37:,}" for n in range(100)] + ["on request"]})
    rank, missing = stored_encoder(table).matrix(table).T
    assert (np.diff(rank[:-1]) > 0).all()
    assert np.flatnonzero(missing > 0).tolist() == [100]


def test_whole_numbers_in_text_are_quantities_unless_they_are_codes():
    numbers = np.random.default_rng(0).permutation(200)
    columns = {
        "paid": numbers**2,
        "row": numbers,
        "zip": 10_000 + numbers % 90,
        "kind": numbers % 20,
    }
    table = pa.table({name: values.astype(str) for name, values in columns.items()})
    encoder = stored_encoder(table)
    assert {coder.name: coder.width for coder in encoder.coders} == {
        "paid": 1,
        "zip": 65,
        "kind": 20,
    }
    assert np.array_equal(np.argsort(encoder.matrix(table)[:, 0]), np.argsort(numbers))


def test_stray_spaces_make_no_new_level():
    table = pa.table({"town": ["New York", " New\u00a0York ", "Oslo", "Bonn"]})
    codes = stored_encoder(table).codes(table)
    assert np.unique(codes, axis=0, return_counts=True)[1].max() == 2


def test_dates_that_read_either_way_are_never_guessed_in_silence(caplog):
    dates = [f"{day}/{month}/2024" for day in range(1, 13) for month in range(1, 13)]
    with pytest.raises(InputError, match="day and month cannot be told apart in the column 'at'"):
        stored_encoder(pa.table({"at": dates}))
    months = pa.table({"at": [f"01/{month:02}/2024" for month in range(1, 13)]})
    assert (np.diff(stored_encoder(months).matrix(months)[:, 0]) > 0).all()
    assert "day and month cannot be told apart" in caplog.text


def test_prose_is_scored_by_its_words_and_ids_are_not():
    rng = np.random.default_rng(0)
    good = rng.random(200) < 0.5
    filler = rng.choice([f"word{n}" for n in range(900)], (200, 6))
    reviews = [
        f"{' '.join(f)}, {'GREAT!' if g else 'poor'}" for f, g in zip(filler, good, strict=True)
    ]
    table = pa.table(
        {
            "review": reviews,
            "uuid": [f"{n:08x}-aaaa-bbbb-cccc" for n in range(200)],
            "name": [f"Ann{n} Lee" for n in range(200)],
            "account": [str(7_000_000 + 13 * n) for n in range(200)],
        }
    )
    encoder = stored_encoder(table)
    assert encoder.columns == ["review"]
    x = encoder.matrix(table)
    (great,) = [place for place, column in enumerate(x.T) if np.array_equal(column > 0, good)]
    unseen = encoder.matrix(pa.table({"review": ["“great”—really", "greater", None]}))
    assert (unseen[:, great] > 0).tolist() == [True, False, False]


def test_text_columns_share_their_slots():
    words = np.random.default_rng(0).integers(5000, size=(4, 300, 10))
    cells = [[" ".join(f"w{n}" for n in row) for row in column] for column in words]
    table = pa.table(cells, names=list("abcd"))
    encoder = stored_encoder(table)
    assert [coder.width for coder in encoder.coders] == [192] * 4
    assert len(np.unique(encoder.only([3]).codes(table), axis=0)) == 300


@given(st.lists(st.text("aBé1 ,\n好", max_size=8), min_size=1, max_size=5))
def test_each_distinct_word_of_a_row_is_one_entry(cells):
    words = [set(cell.replace(",", " ").replace("好", " 好 ").split()) for cell in cells]
    rows, indices, _ = word_entries(pa.array(["skipped", *cells])[1:])
    assert np.bincount(rows, minlength=len(cells)).tolist() == list(map(len, words))
    assert len(set(indices)) == len(set().union(*words))


def test_spellings_of_a_label_are_one_class_and_single_letters_are_not():
    labels = pa.chunked_array([["yes ", "Yes", "Yes", "a", "A", " A", "NULL", " ", None, "None"]])
    levels, places = label_levels(labels)
    assert levels == ["Yes", "a", "A", "None"]
    assert places.tolist() == [0, 0, 0, 1, 2, 2, -1, -1, -1, 3]
    assert class_numbers(labels[:4], ["A", "YES"]).tolist() == [1, 1, 1, -1]
    assert class_numbers(labels[:3], ["Yes", "yes "]).tolist() == [1, 0, 0]
    assert merge_classes({"no": 1, "No": 2, "yes": 4}, known=["YES"]) == {"No": 3, "YES": 4}


def test_an_infinite_label_is_no_label():
    levels, places = label_levels(pa.chunked_array([[1.0, np.inf, -np.inf, np.nan, -0.0, 0.0]]))
    assert (levels, places.tolist()) == (["1", "0"], [0, -1, -1, -1, 1, 1])
