"""The DAGs that dags/ builds from the tables' files."""

import runpy
from datetime import timedelta
from pathlib import Path

import pytest
from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowFailException

from leanset.nightly.tables import FOLDERS_SETTING

ROOT = Path(__file__).parents[2]


def load_dags():
    found = runpy.run_path(str(ROOT / "dags" / "leanset_dags.py")).values()
    dags = {dag.dag_id: dag for dag in found if isinstance(dag, DAG)}
    for dag in dags.values():
        dag.validate()
    return dags


def test_the_example_in_the_docs_is_the_demo_table_and_loads(monkeypatch):
    example = ROOT / "deploy" / "tables" / "demo.yaml"
    assert example.read_text() in (ROOT / "docs" / "airflow.md").read_text()
    monkeypatch.setenv(FOLDERS_SETTING, str(example.parent))
    dags = load_dags()
    assert dags.keys() == {"leanset_reduce_demo", "leanset_train_demo"}
    assert dags["leanset_reduce_demo"].timetable.expression == "0 2 * * *"


def test_folds_are_scored_side_by_side_and_selected_in_a_chain(add_table):
    add_table()
    dag = load_dags()["leanset_reduce_flowers"]
    scores = {f"score_{fold}" for fold in range(1, 6)}
    selects = [f"select_{fold}" for fold in range(1, 6)]
    assert {task.task_id: task.upstream_task_ids for task in dag.tasks} == {
        "begin": set(),
        "prepare": {"begin"},
        "fit": {"prepare"},
        **{name: {"fit"} for name in scores},
        "size": scores,
        **{b: {a} for a, b in zip(["size", *selects], [*selects, "write"], strict=True)},
    }
    for task in dag.tasks[1:]:
        assert isinstance(task, SparkSubmitOperator)
        assert Path(task.application).is_file()
        assert task.trigger_rule == "none_failed", "a skipped fold must not break the chain"


def test_writing_a_subset_triggers_its_own_tables_training(add_table):
    add_table("a")
    add_table("b")
    dags = load_dags()
    for name in "ab":
        (asset,) = dags[f"leanset_reduce_{name}"].get_task("write").outlets
        training = dags[f"leanset_train_{name}"]
        assert training.timetable.asset_condition.objects == (asset,)
        assert asset.name == f"leanset_subset_{name}"
        assert training.get_task("run.publish").upstream_task_ids == {"runs", "run.evaluate"}


def test_the_file_sets_retries_and_time_outs_and_runs_never_overlap(add_table):
    add_table(retries=4, retry_minutes=1, timeout_minutes=30)
    for dag in load_dags().values():
        assert (dag.max_active_runs, dag.catchup) == (1, False)
        assert {(t.retries, t.retry_delay, t.execution_timeout) for t in dag.tasks} == {
            (4, timedelta(minutes=1), timedelta(minutes=30))
        }


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"label: [", "not valid YAML"),
        (b"\xff\xfe\x00", "not valid YAML"),
        (b"label: 2026-13-45", "not valid YAML"),
        (
            b"label: y\nschedule: */5 * * * *  # often",
            'line 2 needs quotes: write schedule: "*/5 * * * *"',
        ),
        (b"schedule: @daily", 'write schedule: "@daily"'),
        (b"input: {date}/a.csv", 'write input: "{date}/a.csv"'),
        (b"label: y\n  keep: 1", "line 2: "),
        (b"{label: y, input: a, store: b, keep: 110%}", "such as 10%"),
        (b"{label: y, input: a, store: b, spark_conf: {memory: 1g}}", "no Spark property"),
        (b"{label: y, input: a, store: b, spark_conf: {spark.master: yarn}}", "spark_connection"),
        (b"", "one setting a line"),
        (b"{label: y, input: a}", "names no store"),
        (b"{label: y, input: a, store: b, kep: 1}", "no setting 'kep'"),
        (b"{label: y, input: a, store: b, schedule: nightly}", "no cron line"),
        (b"{label: y, input: a, store: b, schedule: 0 2 31 2 *}", "no cron line"),
        (b"{label: y, input: a, store: b, timeout-minutes: .inf}", "timeout_minutes"),
        (b"{label: y, input: a, store: 'b/{date}'}", "take {date} out"),
    ],
)
def test_a_broken_file_fails_alone_and_says_why(add_table, text, reason):
    folder = add_table().files[0].parent
    (folder / "bad one.yml").write_bytes(text)
    dags = load_dags()
    broken = dags.pop("leanset_reduce_bad_one")
    assert dags.keys() == {"leanset_reduce_flowers", "leanset_train_flowers"}
    with pytest.raises(AirflowFailException, match=r"bad one\.yml") as raised:
        broken.get_task("fix_the_file").python_callable()
    assert reason in str(raised.value)


def test_two_files_of_one_name_are_refused(add_table):
    (path,) = add_table().files
    path.with_suffix(".yml").write_text(path.read_text())
    (dag,) = load_dags().values()
    assert "rename one" in dag.description


@pytest.mark.parametrize("spelling", ["{}", "{}/", "../a-store", "../link"])
def test_two_tables_with_one_store_are_both_refused(add_table, tmp_path, spelling):
    store = add_table("a").store()
    (tmp_path / "link").symlink_to(store)
    add_table("b", store=spelling.format(store))
    add_table("c", store=f"{store}-2")
    dags = load_dags()
    for name in "ab":
        dag = dags.pop(f"leanset_reduce_{name}")
        assert "broken" in dag.tags
        assert all(part in dag.description for part in ("a.yaml", "b.yaml", "store of its own"))
    assert dags.keys() == {"leanset_reduce_c", "leanset_train_c"}


def test_the_local_engine_has_the_same_tasks_and_none_submits_to_spark(add_table):
    add_table("a")
    add_table("b", engine="local")
    on_spark, local = (load_dags()[f"leanset_reduce_{name}"] for name in "ab")

    def shape(dag):
        return {t.task_id: (t.upstream_task_ids, t.trigger_rule, len(t.outlets)) for t in dag.tasks}

    assert shape(local) == shape(on_spark)
    assert not any(isinstance(task, SparkSubmitOperator) for task in local.tasks)
