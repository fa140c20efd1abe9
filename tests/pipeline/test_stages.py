"""The one list of stages, and what every stage gets from the runner."""

import json
import re
from functools import partial
from types import SimpleNamespace

from msgspec import Struct

import leanset
from leanset.cli import main
from leanset.engines.cost import Cost
from leanset.pipeline.profile import Profile
from leanset.pipeline.runner import Stage
from leanset.pipeline.stages import SELECTION, VERDICT
from leanset.settings import Settings
from leanset.workflows.begin import begin
from tests.samples import QUICK, finish, manifest, run, save, separable


class Width(Struct):
    columns: int


def test_a_new_stage_is_one_function_and_one_line(tmp_path):
    calls = []

    def count_columns(run, engine):
        calls.append(run.id)
        return Width(len(run.result(Profile).scan.schema))

    stages = [SELECTION[0], Stage(count_columns, job="prepare"), *SELECTION[1:]]
    source = save(separable(600), tmp_path / "in.parquet")
    started = begin(source, tmp_path / "store", Settings(**QUICK))
    finish(started, stages[:3])
    finish(started, stages)

    assert calls == [started.id], "a finished stage is not repeated"
    assert started.result(Width) == Width(5)
    assert "count columns" in started.folder.manifest().costs


def test_with_verbose_every_stage_says_what_it_does(tmp_path, capsys):
    source = save(separable(1500), tmp_path / "in.parquet")
    flags = ["--label", "label", "--model", "naive-bayes", "--max-loss", "20", "--json"]
    assert main(["run", str(source), str(tmp_path / "quiet"), *flags]) == 0
    assert capsys.readouterr().err == ""
    assert main(["run", str(source), str(tmp_path / "store"), *flags, "--verbose"]) == 0
    printed, log = capsys.readouterr()

    assert json.loads(printed)["state"] == "published"
    for stage in SELECTION + VERDICT:
        if stage.name() in ("check drift", "add recent rows"):
            continue
        assert re.search(rf"{stage.name()}[ \d]*: done in [\d.]+ s", log), stage.name()
    assert re.search(r"member 2: fitting on \d+ rows", log)
    assert re.search(r"fold 3, shard 1: scoring \d+ rows", log)
    assert re.search(r"fold 5, shard 1: kept \d+ of \d+ rows", log)
    assert "is published. With" in log


def test_a_setting_from_a_later_release_does_not_damage_the_store(tmp_path):
    source, store = save(separable(600), tmp_path / "in" / "0.parquet").parent, tmp_path / "store"
    first = run(source, store)
    for path in (store / "runs" / first.run).glob("*.json"):
        record = json.loads(path.read_text()) | {"added_later": 1}
        record.get("settings", {})["added_later"] = 1
        path.write_text(json.dumps(record))

    assert len(leanset.load(store)) == 60
    assert main(["evaluate", str(store)]) == 0
    save(separable(600, 1, 600), source / "1.parquet")
    run(source, store)
    assert manifest(store).parent == first.run


def test_stages_that_ran_at_once_count_once_in_the_selections_time(tmp_path, monkeypatch):
    source = save(separable(600), tmp_path / "in.parquet")
    started = begin(source, tmp_path / "store", Settings(**QUICK))
    for name, end, seconds in [("a", 10, 10), ("b", 12, 9), ("c", 8, 2), ("d", 31, 1)]:
        monkeypatch.setattr("leanset.pipeline.run.time", SimpleNamespace(time=partial(float, end)))
        started.finish(name, Cost(seconds))

    assert started.costs()[1] == 13
    assert list(started.costs()[0]) == ["a", "b", "c", "d"]
