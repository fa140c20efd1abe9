"""What users ask of a subset: validation rows, the newest rows, segments, scores and weights."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from imblearn.pipeline import make_pipeline
from sklearn.naive_bayes import GaussianNB

import leanset
from leanset.cli import main
from leanset.encoding.segments import meet_floors
from leanset.instance_selection.base import Picks
from leanset.instance_selection.stratified_random import StratifiedRandom
from leanset.pipeline import scan
from leanset.store.runs import Store
from tests.samples import manifest, numbered, run, save, separable, stored_ids


def reduce(capsys, *arguments):
    assert main(["reduce", *map(str, arguments), "--label", "label", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_validation_rows_are_untouched_and_take_no_part_in_selection(tmp_path, capsys):
    frame = numbered(4000).to_pandas().round(2)
    found = []
    for _ in range(2):
        frame.to_csv(tmp_path / "in.csv", index=False, float_format="%.3f")
        files = [tmp_path / name for name in ("in.csv", "out.csv", "held.csv")]
        result = reduce(capsys, *files[:2], "--validation", files[2])
        source, kept, held = (path.read_text().splitlines()[1:] for path in files)
        ids = pd.read_csv(files[2]).id
        frame.loc[ids, "label"] = frame.label[ids] % 4 + 1
        found.append(kept)

        assert len(held) == result["counts"]["validation"] == pytest.approx(400, abs=60)
        assert set(held) <= set(source) - set(kept)
    assert len(found[0]) == 400
    assert found[0] == found[1]


def test_two_outputs_cannot_share_a_name(tmp_path, capsys):
    source, out = str(save(separable(200), tmp_path / "in.parquet")), str(tmp_path / "out.csv")
    assert main(["reduce", source, out, "--label", "label", "--scores", out]) == 2
    assert main(["reduce", source, out, "--label", "label", "--validation", source]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]


def mislabelled(rows, seed=0, start=0):
    """The first five labels are wrong, and the sixth is missing."""
    table = separable(rows, seed, start)
    labels = table["label"].to_pylist()
    labels[:6] = [*({"a": "b"}.get(label, "a") for label in labels[:5]), None]
    return table.set_column(4, "label", pa.array(labels))


def test_the_scores_have_a_line_for_each_row_and_find_wrong_labels(tmp_path, capsys):
    for day in range(2):
        save(mislabelled(1000, day, 1000 * day), tmp_path / "in" / f"{day}.parquet")
    reduce(capsys, tmp_path / "in", tmp_path / "o.parquet", "--scores", tmp_path / "s.parquet")
    scores, source = pd.read_parquet(tmp_path / "s.parquet"), pd.read_parquet(tmp_path / "in")

    assert scores.row.tolist() == [*range(1000)] * 2
    assert scores.file[1000] == str(tmp_path / "in" / "1.parquet")
    assert scores.label.equals(source.label)
    assert source.id[scores.kept].tolist() == pd.read_parquet(tmp_path / "o.parquet").id.tolist()
    assert scores.index[scores.split == "unlabelled"].tolist() == [5, 1005]
    wrong = scores.nsmallest(10, "label_probability")
    assert set(wrong.row) == set(range(5))
    assert (wrong.prediction != wrong.label).all()


def test_the_reducers_scores_are_in_the_labels_own_type():
    x = np.random.default_rng(0).normal(size=(2000, 2))
    for y, fit in ((x[:, 0] > 0, "label_probability"), (3 * x[:, 0] + 0.5, "residual")):
        reducer = leanset.Reducer(0.1).fit(x, y)
        scores = reducer.scores_

        assert np.flatnonzero(scores.kept).tolist() == reducer.sample_indices_.tolist()
        assert scores.label.tolist() == y.tolist()
        assert scores.prediction.dtype == y.dtype
        assert np.corrcoef(scores.prediction, y)[0, 1] > 0.9
        assert scores[fit].notna().all()


def test_a_stores_parts_follow_its_nights(tmp_path):
    source, store = tmp_path / "in", tmp_path / "store"
    for day in range(3):
        save(separable(600, day, 600 * day), source / f"{day}.parquet")
        run(source, store, method="committee")
    save(separable(300, 5, 9000), source / "1.parquet")
    run(source, store, method="committee")
    scores, rows = leanset.load(store, part="scores").to_pandas(), pd.read_parquet(source)

    assert len(scores) == len(rows) == 1500
    assert set(rows.id[scores.kept]) == stored_ids(store, "subset")
    for part in ("validation", "test"):
        assert set(rows.id[scores.split == part]) == set(
            leanset.load(store, part=part)["id"].to_pylist()
        )
    training = scores.split == "training"
    assert set(rows.id[training]) == stored_ids(store, "sample")
    assert (scores.prediction[training] == rows.label[training]).all()
    with pytest.raises(leanset.InputError, match="choose from subset"):
        leanset.load(store, part="sample")


@pytest.mark.parametrize("settings", [{}, {"keep": 400}, {"method": "committee"}])
def test_under_time_the_subset_reaches_the_newest_rows_but_is_judged_without_them(
    tmp_path, settings
):
    source, store = tmp_path / "in", tmp_path / "store"
    for day in range(2):
        save(separable(2000, day, 2000 * day), source / f"{day}.parquet")
        result = run(source, store, time="id", **settings)
    published, judged = set(leanset.load(store)["id"].to_pylist()), stored_ids(store, "subset")
    held = stored_ids(store, "test") | stored_ids(store, "validation")
    folder = Store.at(store).existing().location

    assert len(published) == result.selection.counts.subset == 400
    assert len(judged) == result.evaluation.comparison.subset.rows == pytest.approx(300, abs=2)
    assert max(judged) < min(held)
    assert published - judged <= held
    assert max(published) > 3900
    assert set(pd.read_parquet((folder / "subset").uri).id) == published
    assert len(leanset.load_ids(store)) == sum(c.after for c in result.selection.classes) == 400


def test_with_time_and_group_test_rows_are_later_and_of_other_groups(tmp_path):
    source, store, trained = tmp_path / "in", tmp_path / "store", set()
    for day in range(2):
        table = separable(3000, day, 3000 * day)
        save(table.append_column("shop", [np.arange(3000) % 40]), source / f"{day}.parquet")
        run(source, store, time="id", group="shop")
        trained |= stored_ids(store, "sample")
        validation, test, gap = (stored_ids(store, name) for name in ("validation", "test", "gap"))
        shops = [{id_ % 3000 % 40 for id_ in ids} for ids in (trained, validation, test)]

        assert max(trained) < min(test | validation)
        assert sum(map(len, shops)) == len(set.union(*shops)) == 40
        assert len(trained) + len(validation) + len(test) + len(gap) == 3000 * (day + 1)
    assert len({id_ % 3000 % 40 for id_ in leanset.load(store)["id"].to_pylist()}) == 40


@pytest.mark.parametrize("shard_rows", [2**20, 4000])
def test_every_class_of_every_segment_keeps_its_floor(shard_rows, monkeypatch):
    def last_rows(self, fold, scores, kept, quota, work):
        return Picks(quota.fill(fold.y, np.argsort(fold.features[:, 1], kind="stable")[::-1]))

    monkeypatch.setattr(StratifiedRandom, "select", last_rows)
    x, row = np.random.default_rng(0).normal(size=12_000), np.arange(12_000)
    y = np.where(row < 1500, row < 80, x > 0)
    frame = pd.DataFrame({"x": x, "late": row + 0.5, "shop": np.where(row < 1500, "a", None)})
    floored, free = (
        leanset.Reducer(0.1, method="random", segment=segment, shard_rows=shard_rows).fit(frame, y)
        for segment in ("shop", None)
    )
    kept, counted = floored.sample_indices_, floored.summary_.segments

    assert np.bincount(y[kept]).tolist() == np.bincount(y[free.sample_indices_]).tolist()
    assert (free.sample_indices_ < 1500).sum() < 75
    assert (kept < 1500).sum() >= 75
    assert (kept < 80).sum() >= 8
    assert [(s.value, s.before) for s in counted] == [(None, 10_500), ("a", 1500)]
    assert counted[1].after == (kept < 1500).sum()
    assert [(c.label, c.before, c.after) for c in counted[1].classes][1] == (
        "true",
        80,
        (kept < 80).sum(),
    )


@given(st.integers(0, 999), st.integers(1, 300), st.booleans())
def test_floors_keep_the_size_and_the_class_floors(seed, rows, fixed):
    rng = np.random.default_rng(seed)
    segments, strata = rng.integers(9, size=rows), rng.integers(3, size=rows)
    kept, start = rng.random(rows) < rng.random(9)[segments] ** 3, int(rng.integers(rows))
    floors = np.bincount(strata[start:][kept[start:]], minlength=3) // 2
    chosen = meet_floors(segments, strata, kept, start, floors if fixed else None, rng)

    assert len(set(chosen)) == len(chosen)
    assert (
        len(chosen) == kept[start:].sum()
        if fixed
        else set(chosen) >= set(np.flatnonzero(kept[start:]))
    )
    assert (np.bincount(strata[start:][chosen], minlength=3) >= floors).all()


def test_too_many_segments_are_refused():
    with pytest.raises(leanset.InputError, match="over 200 values"):
        leanset.Reducer(segment=0).fit(np.arange(900.0)[:, None], np.arange(900) % 2)


def test_weights_are_not_lost_silently(tmp_path):
    frame, store = separable(900).to_pandas(), tmp_path / "store"
    pipeline = make_pipeline(leanset.Reducer(method="importance"), GaussianNB())
    with pytest.raises(leanset.InputError, match="a pipeline drops them"):
        pipeline.fit(frame[["x0"]], frame.label)

    assert (
        "Train with the subset's weights"
        in run(frame, store, method="importance").selection.notes[0]
    )
    with pytest.warns(UserWarning, match="weight_column"):
        assert leanset.load(store).column_names == list(frame)
    weights = leanset.load(store, weight_column="w")["w"].to_numpy()
    assert weights.tolist() == leanset.load_ids(store)["weight"].to_pylist()
    assert weights.sum() == pytest.approx(manifest(store).counts.training, rel=0.2)


@pytest.mark.parametrize("kind", [pa.Table.to_pandas, pl.from_arrow, pa.table])
def test_run_takes_a_data_frame_and_shows_a_short_result(tmp_path, kind):
    table, store = separable(900), tmp_path / "store"
    table = table.set_column(4, "label", pa.array([f"<{label}>" for label in table["label"]]))
    result = run(kind(table), store)
    run(save(table, tmp_path / "in.parquet"), tmp_path / "from-file")

    assert leanset.load(store).to_pydict() == leanset.load(tmp_path / "from-file").to_pydict()
    assert run(kind(table), store).state == "unchanged"
    assert run(kind(table[:800]), store).selection.counts.subset == 80
    assert "90 of 900" in repr(result)
    assert max(map(len, (repr(result), repr(result.evaluation), repr(result.selection)))) < 900
    assert "class &lt;a&gt;" in result._repr_html_()


def test_run_takes_a_list_of_files(tmp_path):
    files = [save(separable(300, n, 300 * n), tmp_path / "in" / f"{n}.parquet") for n in range(3)]
    assert run([files[0], str(files[2])], tmp_path / "store").selection.counts.input == 600


def test_a_table_with_nothing_to_score_is_not_published(tmp_path):
    table = pa.table({"id": range(500), "one": [1] * 500, "label": np.arange(500) % 2})
    with pytest.raises(leanset.InputError, match=r"no column can be scored.*id \(ID\)"):
        run(table, tmp_path / "store")


def test_the_input_is_read_three_times_and_ignored_columns_twice(tmp_path, monkeypatch, capsys):
    source, reads, read = save(numbered(60_000), tmp_path / "in.parquet"), [], scan.read_task

    def counted(split, schema, columns, **how):
        reads.append("x6" in columns)
        return read(split, schema, columns, **how)

    monkeypatch.setattr(scan, "read_task", counted)
    run(source, tmp_path / "store", shard_rows=20_000)
    assert reads == [True] * 3
    reduce(capsys, source, tmp_path / "out.parquet", "--method", "random", "--ignore", "x6")
    assert reads[3:] == [True, False, True]
