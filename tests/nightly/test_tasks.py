"""What the tasks do, on real stores and without a scheduler."""

from collections import defaultdict
from contextlib import nullcontext
from datetime import UTC, date, datetime
from types import SimpleNamespace

import pytest
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

import leanset
from leanset.nightly import task_log, tasks
from leanset.pipeline.stages import SELECTION
from leanset.settings import read_config
from leanset.store.runs import Store
from leanset.workflows.begin import reopen
from tests.nightly.cluster import wait_for
from tests.nightly.test_dags import load_dags
from tests.samples import finish, save, separable

HOPELESS = {"keep": "3", "model": "lightgbm", "max_loss": "0"}
"""A form whose subset the gate is sure to refuse: three rows are too few for a tree to split."""


def begin(table, run_type="manual", day=None, **params):
    logical = day and datetime.fromisoformat(f"{day}T02:00Z")
    dag_run = SimpleNamespace(run_type=run_type, logical_date=logical, run_after=datetime.now(UTC))
    return tasks.begin_run(table, dag_run, {"full": False} | params)


def written(table, **trigger):
    named = begin(table, **trigger)
    run = reopen(table.store(named.get("backfill")), named["run"])
    finish(run, SELECTION)
    return named


def judged(table, named):
    tasks.judge(table, named, "train")
    tasks.judge(table, named, "evaluate")
    return tasks.judge(table, named, "publish")


def execute(task_id, named, dags=None):
    """Run one of the first DAG's tasks, and return the events that it emits."""
    task = (dags or load_dags())["leanset_reduce_flowers"].get_task(task_id)
    pulled = SimpleNamespace(xcom_pull=lambda task_ids: named)
    context = {"ti": pulled, "task": task, "outlet_events": defaultdict(SimpleNamespace)}
    task.execute(context)
    return [event.extra for event in context["outlet_events"].values()]


def test_events_that_arrive_together_are_each_handled_once(add_table):
    table = add_table()
    older, newer = written(table), written(table, seed=1)
    assert begin(table) == older, "a second trigger picks up the same run"
    assert tasks.runs_to_train(table, [newer, older, newer]) == [older, newer]
    assert [judged(table, named) for named in (newer, older, newer)] == [
        "published",
        "superseded",
        "published",
    ]
    assert Store.at(table.store()).latest().run == newer["run"]


def test_training_by_hand_takes_the_subsets_that_wait(add_table):
    table = add_table()
    judged(table, written(table))
    assert begin(table) is None
    waiting, _ = written(table, full=True), begin(table, seed=5)
    assert tasks.runs_to_train(table, []) == tasks.runs_to_train(table, [{}]) == [waiting]


def test_a_refusal_fails_without_a_retry(add_table):
    table = add_table()
    named = written(table, **HOPELESS)
    with pytest.raises(AirflowFailException) as raised:
        judged(table, named)
    store = Store.at(table.store())
    assert str(raised.value) == store.folder(named["run"]).headline().verdict
    assert store.latest() is None


def test_a_backfill_reads_an_undated_input_as_it_is_now(add_table):
    table = add_table()
    assert judged(table, written(table, run_type="backfill", day="2020-01-01")) == "published"
    assert len(leanset.load(table.store())) == 60


def test_a_backfill_of_a_dated_input_leaves_the_current_subset_alone(add_table, tmp_path):
    save(separable(500), tmp_path / "2026" / "03-01.parquet")
    save(separable(700), tmp_path / "2026" / "03-02.parquet")
    table = add_table(input="../{date:%Y/%m-%d}.parquet")
    judged(table, written(table, run_type="scheduled", day="2026-03-02"))
    (named,) = tasks.runs_to_train(table, [written(table, run_type="backfill", day="2026-03-01")])
    judged(table, named)
    assert len(leanset.load(table.store())) == 70
    assert len(leanset.load(f"{table.store()}/backfills/2026-03-01")) == 50


def test_the_command_line_reads_a_dated_input_as_of_today(add_table):
    (path,) = add_table(input="s3://bucket/day={date}/{id}").files
    assert read_config(path, date(2026, 3, 1))["input"] == "s3://bucket/day=2026-03-01/{id}"
    assert read_config(path) == read_config(path, datetime.now(UTC).date())


def test_an_event_cannot_name_a_path(add_table):
    with pytest.raises(AirflowFailException, match="backfill"):
        tasks.runs_to_train(add_table(), [{"run": "a", "backfill": "../other"}])
    with pytest.raises(AirflowFailException, match="not a run id"):
        tasks.judge(add_table(), {"run": "../other"}, "publish")


def test_a_stage_without_work_is_skipped_before_spark(add_table):
    table = add_table()
    named = written(table)
    for task_id, reason in [("score_2", "fold 2 has nothing"), ("size", "needs no size")]:
        with pytest.raises(AirflowSkipException, match=reason):
            execute(task_id, named)
    judged(table, named)
    with pytest.raises(AirflowSkipException, match="already ended"):
        execute("write", named)


def test_a_failures_cause_is_logged_above_a_folded_traceback(add_table, caplog):
    caplog.set_level("INFO")
    with pytest.raises(AirflowFailException):
        begin(add_table(input="../absent"))
    cause, fold = caplog.records[-2:]
    assert (cause.levelname, "absent" in cause.message) == ("ERROR", True)
    assert fold.message.startswith("::group::")


def test_a_long_task_shows_that_it_is_alive(caplog, monkeypatch):
    caplog.set_level("INFO")
    monkeypatch.setattr(task_log, "HEARTBEAT_SECONDS", 0.01)
    with task_log.reported():
        wait_for("a sign of life", lambda: "Still working" in caplog.text, 60, 0.01)


@pytest.mark.parametrize(("retained", "left"), [(None, [0, 1, 2, 3]), (1, [1, 3])])
def test_retention_spares_the_published_run_and_is_off_by_default(add_table, retained, left):
    table, runs = add_table(retain_runs=retained), []
    for form in ({}, {"seed": 1}, HOPELESS, HOPELESS):
        runs.append(named := written(table, **form))
        with pytest.raises(AirflowFailException) if form is HOPELESS else nullcontext():
            judged(table, named)
    assert Store.at(table.store()).run_ids() == [runs[place]["run"] for place in left]
    assert len(leanset.load(table.store())) == 60
