import json
import re
import tempfile

import pytest

from leanset.cli import main
from leanset.errors import InputError
from leanset.evaluation.leaderboard import RandomPoint, worth
from leanset.settings import Settings
from leanset.workflows.compare import entrants
from tests.samples import numbered, save

QUICK = ["in.parquet", "--label", "label", "--model", "naive-bayes"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    save(numbered(2000), tmp_path / "in.parquet")
    return tmp_path


def standings(capsys, *arguments):
    assert main(["compare", *QUICK, "--json", *arguments]) == 0
    return {entry["name"]: entry for entry in json.loads(capsys.readouterr().out)["standings"]}


def test_it_prints_one_table_writes_the_plot_and_leaves_nothing_else(folder, capsys):
    assert main(["compare", *QUICK, "--methods", "lsh,cnn", "importance"]) == 0
    lines = capsys.readouterr().out.splitlines()
    first = [line.split()[0] for line in lines if line.startswith("  ")]
    assert first == ["method", "lsh", "cnn", "importance", "random", "full"]
    assert (folder / "compare.png").read_bytes().startswith(b"\x89PNG")
    assert {path.name for path in folder.rglob("*")} == {"in.parquet", "compare.png", "scratch"}


def test_the_scores_are_those_of_a_run_with_the_same_settings(capsys):
    flags = ["--keep", "400", "--metric", "log-loss", "--features", "pearson"]
    found = standings(capsys, "--methods", "importance", "--plot", "a.svg", *flags)
    # The run prints its evaluation whether or not the gate lets the subset through.
    main(["run", "in.parquet", "store", *QUICK[1:], "--method", "importance", "--json", *flags])
    evaluation = json.loads(capsys.readouterr().out)["evaluation"]
    assert found["importance"]["score"] == pytest.approx(evaluation["subset_score"])
    assert found["importance"]["random_score"] == pytest.approx(evaluation["random_score"])
    assert found["full"]["score"] == pytest.approx(evaluation["full_score"])
    assert found["random"]["rows"] == found["importance"]["rows"] == 400
    assert found["importance"]["compression_ratio"] == 5


def test_a_natural_size_meets_random_samples_of_that_size(capsys):
    found = standings(capsys, "--methods", "meb", "--model", "knn")
    assert found["meb"]["rows"] > 3 * found["random"]["rows"]
    assert found["meb"]["random_score"] > found["random"]["score"] + 0.03
    lead = found["meb"]["score"] - found["meb"]["random_score"]
    assert found["meb"]["over_random"]["estimate"] == pytest.approx(lead)


def test_it_says_when_full_is_only_a_sample(capsys):
    assert main(["compare", *QUICK, "--methods", "lsh", "--keep", "50", "--train-rows", "300"]) == 0
    assert "full was trained on" in capsys.readouterr().out


def test_each_option_reaches_only_those_that_it_is_for():
    options = {"gba.generations": 9, "generations": 5, "gba.sigma": 1, "pearson.relevance": 0.5}
    settings = Settings(label="label", features="pearson", options=options)
    found = entrants(settings, ["random", "gba", "ga-knn", "gba"])
    assert [(one.method, one.method_options) for one in found] == [
        ("gba", {"generations": 9, "sigma": 1}),
        ("ga-knn", {"generations": 5}),
        ("random", {}),
    ]
    assert all(one.selector_options == {"pearson.relevance": 0.5} for one in found)
    with pytest.raises(InputError, match="cnn cannot honour effort"):
        entrants(Settings(label="label", effort="high"), ["committee", "cnn"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--methods", "cnn", "best"], "no method 'best'"),
        (["--methods", "random"], "no method to compare"),
        (["--methods", "cnn", "--option", "lsh.variant=f"], "none of --methods"),
        (["--methods", "cnn", "lsh", "--option", "variant=f"], "no cnn option 'variant'"),
        (["--methods", "importance", "--model", "knn"], "takes no row weights"),
        (["--plot", "in.parquet"], "end it in .png"),
        (["--plot", "in.parquet/plot.png"], "in.parquet"),
        (["--methods", "cnn", "--keep", "5000"], "ask for fewer"),
        (["--methods", "cnn", "--keep", "50", "5000"], "left after the holdout"),
        (["--keep", "0.1", "1.5"], "keep cannot be 1.5"),
        (["--keep", "0.1", "half"], "keep cannot be half"),
        (["--metric", "rmse"], "is for regression"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(folder, capsys, flags, message):
    assert main(["compare", *QUICK, *flags]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path.name for path in folder.rglob("*")} == {"in.parquet", "scratch"}


def test_several_sizes_are_selected_from_one_scoring_and_score_as_they_do_alone(capsys, caplog):
    flags = ["--model", "knn", "--json"]
    with caplog.at_level("INFO", "leanset"):
        assert main(["compare", *QUICK, *flags, "--keep", "0.3", "0.05", "200"]) == 0
    found = json.loads(capsys.readouterr().out)
    *subsets, full = found["standings"]
    curve = {point["rows"]: point["score"] for point in found["random_curve"]}

    assert caplog.messages.count("score: started") == 1
    assert [(s["name"], s["rows"]) for s in subsets] == [("committee", n) for n in (100, 200, 600)]
    assert [curve[s["rows"]] for s in subsets] == [s["random_score"] for s in subsets]
    assert curve[full["rows"]] == full["score"]
    for subset in subsets:
        assert subset["worth"]["rows"] >= 50
    alone = standings(capsys, "--model", "knn", "--keep", "200")["committee"]
    assert alone["score"] == subsets[1]["score"]


def test_the_curve_of_a_number_is_printed_and_drawn_and_the_input_may_come_last(folder, capsys):
    flags = ["--label", "x1", "--model", "linear", "--methods", "importance", "--plot", "a.svg"]
    assert main(["compare", *flags, "--keep", "0.1", "20%", "in.parquet"]) == 0

    assert re.search(r"RMSE .* worth in random rows", capsys.readouterr().out)
    assert "rows trained on" in (folder / "a.svg").read_text()


@pytest.mark.parametrize(
    ("score", "sign", "text"),
    [
        (0.8, 1, "about 3,200"),
        (0.95, 1, "over 10,000"),
        (0.1, 1, "under 10"),
        (0.6, -1, "about 32"),
    ],
)
def test_a_subset_is_worth_the_random_rows_that_score_the_same(score, sign, text):
    scores = [0.5, 0.72, 0.68, 0.9] if sign > 0 else [0.7, 0.5, 0.4, 0.3]
    curve = [RandomPoint(10**n, value) for n, value in enumerate(scores, 1)]
    assert worth(score, curve, sign).text == text
