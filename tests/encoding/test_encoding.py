import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanset import InputError
from leanset.encoding.encoder import Encoder
from leanset.encoding.keys import Draw, row_keys, uniform
from leanset.encoding.partitioner import deal_copies, deal_shards
from leanset.encoding.ranks import Ranks
from leanset.encoding.roles import assign_roles
from leanset.settings import Settings
from leanset.tables.synthetic import PAPER_SETS


def fitted(complete=True, **columns):
    table = pa.table(columns)
    return table, Encoder.fit(table, table.column_names, complete)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=700))
def test_ranks_are_finite_and_keep_the_order(values):
    table, encoder = fitted(x=sorted(values))
    stored = msgspec.json.decode(msgspec.json.encode(encoder), type=Encoder)
    x = stored.matrix(table)[:, 0]

    assert (np.abs(x) < 2).all()
    assert (np.diff(x) >= 0).all()


def test_outliers_leave_the_other_rows_apart():
    values = np.concatenate([np.linspace(0, 1, 1000), [1e30, np.inf]])
    table, encoder = fitted(x=values)
    assert len(np.unique(encoder.codes(table))) > 250


def test_a_missing_value_is_told_from_every_known_one():
    table, encoder = fitted(x=[1.0, 2.0, 3.0, None], kind=["a", "b", "c", None])
    assert len(np.unique(encoder.only([0]).codes(table), axis=0)) == 4
    assert len(np.unique(encoder.only([1]).codes(table), axis=0)) == 4


def test_a_category_of_many_levels_stays_narrow_and_takes_new_levels():
    _, encoder = fitted(kind=[f"level {n % 5000}" for n in range(20_000)])
    assert encoder.width == 65
    assert encoder.codes(pa.table({"kind": ["unseen"]})).shape == (1, 65)


def test_a_column_that_is_constant_only_in_the_sample_still_marks_rare_values():
    _, encoder = fitted(complete=False, x=[0, 0, 0])
    assert len(np.unique(encoder.codes(pa.table({"x": [0, 7]})))) == 2
    assert fitted(x=[0, 0, 0])[1].columns == []


def test_rows_that_do_not_fit_the_encoder_are_refused():
    _, encoder = fitted(x=[1, 2, 3])
    with pytest.raises(InputError, match="lack the column 'x'"):
        encoder.matrix(pa.table({"y": [1]}))
    with pytest.raises(InputError, match="learnt as a number"):
        encoder.matrix(pa.table({"x": ["one"]}))


def test_columns_that_cannot_help_are_named_with_a_reason():
    rng, rows = np.random.default_rng(0), 200
    sample = pa.table(
        {
            "counter": rng.permutation(rows),
            "order_id": rng.integers(10**12, size=rows),
            "paid": rng.integers(10**12, size=rows),
            "comment": [f"note {n}" for n in range(rows)],
            "tags": [[1] * (1 + n % 3) for n in range(rows)],
            "embedding": [[0.5, n] for n in range(rows)],
            "nested": [{"a": 1}] * rows,
            "nothing": [None] * rows,
            "skipped": np.ones(rows),
            "label": np.arange(rows) % 2,
        }
    )
    roles = assign_roles(sample, rows, Settings(label="label", ignore=("skipped",)))

    assert roles.scored == ["paid", "embedding"]
    assert roles.carried == {
        "counter": "ID",
        "order_id": "ID",
        "comment": "ID",
        "tags": "lists of varying length",
        "nested": "nested or binary values",
        "nothing": "empty",
        "skipped": "ignored",
    }


@pytest.mark.parametrize("name", ["unnamed_1", "Unnamed: 0", "__index_level_0__", "declared"])
def test_the_index_of_a_frame_is_not_scored(name):
    frame = pd.DataFrame({name: [7, 3, 3, 90], "x": [1, 2, 3, 4]})
    sample = pa.Table.from_pandas(frame.set_index(name) if name == "declared" else frame)
    assert assign_roles(sample, 4, Settings(label="label")).carried == {name: "index"}


@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=150, unique=True), st.integers(2, 40))
def test_ranks_interpolate_between_their_knots(values, knots):
    ranks = Ranks.fit(np.round(values, 3).repeat(2), knots) or Ranks.fit(np.arange(2.0), knots)
    probes = np.array([*values, np.inf, -np.inf])
    expected = np.interp(probes, np.frombuffer(ranks.knots), np.frombuffer(ranks.codes, "<f4"))
    assert np.allclose(ranks(probes), expected, atol=1e-3)


def test_a_dictionary_is_encoded_and_hashed_like_its_values():
    levels = pa.array(["b", "unused", None, "a", "b", "c"])
    coded = pa.DictionaryArray.from_arrays(pa.array([0, 3, None, 4, 2, 5, 3, 0], pa.int8()), levels)
    (table, encoder), (plain, expected) = fitted(x=coded), fitted(x=coded.to_pylist())
    assert encoder == expected
    assert np.array_equal(encoder.codes(table), expected.codes(plain))
    assert np.array_equal(row_keys(table, ["x"]), row_keys(plain, ["x"]))


def test_spark_ml_vectors_are_scored_alike_in_both_forms():
    lists = {"indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    kind = pa.struct({"type": pa.int8(), "size": pa.int32(), **lists})
    vectors = [
        {"type": 1, "values": [0, 2, 5]},
        {"type": 0, "size": 3, "indices": [1, 2], "values": [2, 5]},
        {"type": 0, "size": 3, "indices": [], "values": []},
        {"type": 1, "values": [1, -1, 7]},
    ]
    table, encoder = fitted(features=pa.array(vectors, kind))
    columns, expected = fitted(a=[0, 0, 0, 1], b=[2, 2, 0, -1], c=[5, 5, 0, 7])
    assert np.array_equal(encoder.codes(table), expected.codes(columns))
    assert len(set(row_keys(table, ["features"]))) == 3


def test_keys_survive_widening_and_tell_rows_apart():
    narrow = pa.table(
        {
            "n": pa.array([1, 2, 2, None], pa.int8()),
            "s": pa.array(["ab", "ba", "ab", None]).dictionary_encode(),
            "t": pa.array([1, 1, 1, 2], pa.timestamp("s")),
            "v": pa.array([[1, 2], [2, 1], None, []], pa.list_(pa.float32())),
        }
    )
    kinds = [pa.float64(), pa.large_string(), pa.timestamp("ns"), pa.list_(pa.float64())]
    wide = narrow.cast(pa.schema(zip(narrow.column_names, kinds, strict=True)))
    keys = row_keys(narrow, narrow.column_names)

    assert keys.tolist() == row_keys(wide, wide.column_names).tolist()
    assert keys[1:].tolist() == row_keys(narrow[1:], narrow.column_names).tolist()
    assert len(set(keys)) == 4


@pytest.mark.parametrize("values", [[3, None, 7], [0.5, None, -0.0], ["a", None, ""], [b"a", None]])
def test_a_dictionary_hashes_as_the_values_that_it_stands_for(values):
    table = pa.table({"plain": values, "coded": pa.array(values).dictionary_encode()})
    assert row_keys(table, ["coded"]).tolist() == row_keys(table, ["plain"]).tolist()


def test_keys_of_a_regular_grid_do_not_collide_and_draw_evenly():
    grid = pa.table(dict(zip("abc", np.indices((60, 60, 60)).reshape(3, -1), strict=True)))
    keys = row_keys(grid, grid.column_names)
    tenths = np.bincount((uniform(keys, 0, Draw.SIDE) * 10).astype(int))

    assert len(np.unique(keys)) == len(keys)
    assert np.abs(tenths / len(keys) - 0.1).max() < 0.003


def test_shards_are_even_and_alike():
    shards = deal_shards(np.arange(30_000), 0, 3)
    assert np.abs(np.bincount(shards) - 10_000).max() < 300
    assert np.abs(np.bincount(shards[:3000]) - 1000).max() < 100


def test_only_many_copies_are_dealt_among_the_new_folds():
    keys = np.repeat(np.array([7, 8, 9], np.uint64), [9, 12, 12])
    folds, y = np.repeat(np.array([3, 3, 1], np.int8), [9, 12, 12]), np.arange(33) % 2
    dealt = deal_copies(folds, keys, y, range(2, 5))
    assert (dealt[keys != 8] == folds[keys != 8]).all()
    assert np.bincount(2 * dealt[keys == 8] + y[keys == 8]).tolist() == [0] * 4 + [2] * 6


def test_the_papers_sets_have_its_sizes_and_shapes():
    shapes = {name: make().shape for name, make in PAPER_SETS.items()}
    assert list(shapes.values()) == [(1000, 3), (2000, 3), (1500, 3), (1500, 4)]
    circle = PAPER_SETS["circle"]().to_pandas()
    radius = np.hypot(circle.x1 - 0.5, circle.x2 - 0.5)
    assert ((radius > 0.3) == (circle.label == 2)).all()
    assert radius.max() <= 0.5
