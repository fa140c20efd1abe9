"""The size, train and evaluate stages, through whole runs."""

import dataclasses
import json
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from msgspec.structs import replace
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leanset
from leanset.cli import main
from leanset.evaluation.records import Evaluation
from leanset.instance_selection.base import Picks
from leanset.instance_selection.stratified_random import StratifiedRandom
from leanset.models.catalog import MODELS
from leanset.pipeline import train as training
from leanset.pipeline.stages import SELECTION, VERDICT
from leanset.report.conclusion import payback
from leanset.settings import Settings
from leanset.store.folder import EVALUATION, MODEL, RunFolder
from leanset.workflows.begin import begin
from tests.evaluation.runs import judge, newest
from tests.samples import QUICK, finish, numbered, run, save, separable


@pytest.fixture
def judged(tmp_path):
    return partial(judge, tmp_path)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bad_subset_is_refused_and_the_published_one_stays(tmp_path, monkeypatch, capsys):
    source, store = save(numbered(4000), tmp_path / "in.parquet"), tmp_path / "store"
    assert run(save(separable(900), tmp_path / "good.parquet"), store).state == "published"
    before = (store / "latest.json").read_bytes()

    def one_corner(self, fold, scores, kept, quota, work):
        return Picks(np.argsort(fold.features[:, 0], kind="stable")[: quota.size])

    monkeypatch.setattr(StratifiedRandom, "select", one_corner)
    flags = ["--label", "label", "--method", "random", "--model", "forest"]

    assert main(["run", str(source), str(store), *flags]) == 3
    assert (store / "latest.json").read_bytes() == before
    assert "worse than a random sample's" in (said := capsys.readouterr().err)
    assert "; try " in said
    rules = [refusal.rule for refusal in newest(store).get(EVALUATION, Evaluation).refusals]
    assert rules == ["significantly-worse", "loss-worse", "class-recall"]
    assert newest(store).has("report.html")


def test_the_baselines_are_same_size_samples_and_all_training_rows(judged):
    evaluation = judged(numbered(2000))
    found = evaluation.comparison

    assert [fit.rows for fit in (found.subset, *found.random)] == [200] * 6
    assert len(set(found.metrics["log-loss"].random_runs)) == 5
    assert (found.full.rows, found.test_rows) == pytest.approx((1500, 300), abs=60)
    assert not evaluation.full_is_sample
    assert evaluation.compression_ratio == 10


def test_scores_depend_on_neither_threads_nor_chance(judged):
    model = RandomForestClassifier(5, n_jobs=-1)
    first, second = (judged(numbered(1500), model=model, workers=n).comparison for n in (1, 3))
    assert (first.metrics, first.classes) == (second.metrics, second.classes)


def test_a_table_past_the_limit_is_sampled_and_says_so(judged):
    found = judged(separable(3000), train_rows=1000)

    assert found.full_is_sample
    assert 900 < found.comparison.full.rows <= 1000
    assert "the largest that fits" in found.verdict


def test_a_subset_past_the_limit_gets_no_more_rows_than_its_baselines(judged):
    found = judged(separable(3000), train_rows=200, keep=1000)
    fits = (found.comparison.subset, *found.comparison.random, found.comparison.full)

    assert len({fit.rows for fit in fits}) == 1
    assert found.subset_rows == 1000
    assert "says nothing about what was lost" in found.notes[1]
    assert found.payback_trainings is None


def test_many_classes_lower_the_limit_of_a_model_that_grows_with_them(judged, monkeypatch):
    monkeypatch.setitem(MODELS, "forest", dataclasses.replace(MODELS["forest"], max_cells=900))
    found = judged(separable(1000), model="forest")

    assert found.full_is_sample
    assert found.comparison.full.rows == 300


def test_a_single_test_group_is_not_passed_off_as_many_cases(judged):
    found = judged(separable(900).append_column("shop", [np.arange(900) % 3]), group="shop")

    assert found.comparison.test_keys == 1
    assert "say nothing about other groups" in found.notes[0]


@pytest.mark.parametrize("model", ["lightgbm", "svm", "qgda", "naive-bayes"])
@pytest.mark.parametrize("keep", [1, 2, 3])
def test_the_smallest_subsets_are_judged_like_any_other(judged, model, keep):
    found = judged(separable(200), model=model, keep=keep, max_loss=5)

    assert found.comparison.subset.rows == keep
    assert found.full_score > 0.95
    assert keep == 3 or found.refusals[-1].rule == "max-loss"


def test_payback_is_the_selections_cost_over_the_time_that_a_training_saves(judged):
    found = judged(separable(600)).comparison
    quick = replace(found, subset=replace(found.subset, cpu_seconds=1.0))

    assert payback(9, replace(quick, full=replace(found.full, cpu_seconds=5.0))) == 3
    assert payback(9, replace(quick, full=replace(found.full, cpu_seconds=0.9))) is None


@pytest.mark.parametrize("model", ["logistic", make_pipeline(StandardScaler(), GaussianNB())])
def test_weights_steer_training_and_metrics(judged, model):
    rng = np.random.default_rng(0)
    x, heavy = rng.choice([-1, 1], 4000) * rng.uniform(1, 2, 4000), rng.random(4000) < 0.3
    # The heavy rows follow one rule and the many light ones its opposite.
    table = pa.table({"x": x, "w": np.where(heavy, 21.0, 1.0), "label": (x > 0) == heavy})
    found = judged(table, model=model, weight="w")

    for score in (found.subset_score, found.random_score, found.full_score):
        assert score == pytest.approx(0.9, abs=0.03)


def test_rows_of_weight_zero_are_not_scored(judged):
    table = separable(1500)
    found = judged(table.append_column("w", [table["label"].to_numpy() != "c"]), weight="w")
    assert [result.label for result in found.comparison.classes] == ["a", "b"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "knn", "weight": "id"}, "takes no row weights, which --weight needs"),
        ({"model": "qgda", "method": "importance"}, "which --method importance needs"),
        ({"model": MultinomialNB()}, "MultinomialNB failed .*Negative values"),
        ({"model": "svm", "label": "many"}, "at most 300 and not 350"),
        ({"metric": "roc-auc", "time": "late"}, "needs two classes"),
    ],
)
def test_a_model_or_metric_that_cannot_work_is_refused(judged, settings, message):
    table, row = separable(800), np.arange(800)
    late = row + 800 * (table["label"].to_numpy() == "c") * (row > 60)
    with pytest.raises(leanset.InputError, match=message):
        judged(table.append_column("late", [late]).append_column("many", [row % 350]), **settings)


def test_a_class_seen_only_in_test_rows_is_scored_as_missed(judged):
    table = separable(1000)
    labels = np.where(np.arange(1000) >= 970, "late", table["label"].to_numpy())
    found = judged(table.drop_columns("label").append_column("label", [labels]), time="id")
    late = found.comparison.classes[-1]

    assert (late.label, late.test_rows, late.sensitivity.full) == ("late", 30, 0)
    assert found.subset_score == pytest.approx(0.8, abs=0.02)


def test_the_size_search_takes_the_smallest_size_within_the_limit(judged):
    tight, loose = (judged(numbered(8000), model="knn", max_loss=loss) for loss in (11, 17))

    assert loose.subset_rows < tight.subset_rows
    for found in (tight, loose):
        curve = found.size_search.curve
        within = [point.size for point in curve if -point.over_full.low <= found.max_loss / 100]
        assert curve[0].size < found.subset_rows == min(within)
        assert found.size_search.full_score == pytest.approx(found.full_score, abs=0.05)


def test_when_no_size_passes_the_run_is_refused_with_its_curve(judged):
    found = judged(numbered(2000), model="knn", max_loss=0.01)

    assert found.refusals[0].rule == "no-size"
    assert not any(point.passed for point in found.size_search.curve)


def test_a_run_killed_before_its_model_was_in_place_does_not_train_again(tmp_path, monkeypatch):
    source, store = save(separable(900), tmp_path / "in.parquet"), tmp_path / "store"
    put_bytes = RunFolder.put_bytes

    def killed(self, name, data):
        if name == MODEL:
            raise KeyboardInterrupt
        return put_bytes(self, name, data)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(RunFolder, "put_bytes", killed)
        run(source, store)
    monkeypatch.setattr(training, "gather_results", None)

    assert run(source, store).state == "published"
    assert leanset.load_model(store).classes_.tolist() == ["a", "b", "c"]


def test_of_two_racing_attempts_the_model_and_its_checksum_come_from_one(tmp_path, monkeypatch):
    source, store = save(separable(900), tmp_path / "in.parquet"), tmp_path / "store"
    started, pack = begin(source, store, Settings(**QUICK)), training.pack

    def overtaken(model):
        monkeypatch.setattr(training, "pack", pack)
        finish(started, SELECTION + VERDICT[:1])
        return b"the slower attempt's model"

    monkeypatch.setattr(training, "pack", overtaken)
    finish(started)
    assert leanset.load_model(store).classes_.tolist() == ["a", "b", "c"]


def test_evaluate_judges_a_stored_run_afresh_and_changes_nothing(tmp_path, capsys):
    store, page = tmp_path / "store", tmp_path / "again.html"
    noise = np.random.default_rng(0).normal(size=(30, 3000))
    table = pa.table(separable(3000).to_pydict() | {f"noise {n}": x for n, x in enumerate(noise)})
    first = run(save(table, tmp_path / "in.parquet"), store, keep=100)
    before = files(store)

    assert main(["evaluate", str(store), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == first.evaluation.verdict
    flags = ["--model", "knn", "--metric", "macro-f1", "--max-loss", "0.1", "--report", str(page)]
    assert main(["evaluate", str(store), "--run", first.run, *flags]) == 3
    said = capsys.readouterr()
    assert "Model knn" in said.out
    assert "--max-loss allows 0.1" in said.err
    assert "Refused by the gate" in page.read_text()
    assert files(store) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "name one with --model"),
        (["--model", "oracle"], "unknown model"),
        (["--metric", "luck"], "choose from accuracy"),
        (["--run", "yesterday"], "not a run id"),
        (["--report", "{store}/latest.json"], "end its name in .html"),
        (["--report", "{store}/runs/new.html"], "never changes"),
    ],
)
def test_evaluate_refuses_bad_arguments(tmp_path, capsys, flags, message):
    store = tmp_path / "store"
    run(save(separable(600), tmp_path / "in.parquet"), store, model=GaussianNB(), keep=0.5)

    assert main(["evaluate", str(store), *(flag.format(store=store) for flag in flags)]) == 2
    assert message in capsys.readouterr().err
