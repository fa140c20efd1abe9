import json
import os
import pty
import subprocess
import sys
import termios

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from leanset import Reducer
from leanset.cli import main
from leanset.instance_selection import METHODS
from leanset.models.catalog import MODELS
from tests.samples import numbered, save

TABLE = numbered(2000)
TABLE = TABLE.cast(pa.schema((f.name, "double") if f.type == "float" else f for f in TABLE.schema))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(TABLE, tmp_path / "in.parquet")
    return tmp_path


def reduce(*arguments):
    return main(["reduce", *arguments])


def test_it_writes_the_unchanged_rows_that_the_sampler_picks(capsys):
    assert reduce("in.parquet", "out.parquet", "--label", "label") == 0

    rows = Reducer().fit(TABLE.drop_columns("label"), TABLE["label"]).sample_indices_
    assert pq.read_table("out.parquet").equals(TABLE.take(rows))
    printed = capsys.readouterr()
    assert "Kept 200 of 2,000 rows (10.0%) and 4 of 4 classes" in printed.out
    assert "Carried through unscored (ID): 'id'." in printed.out
    assert printed.err == ""


def test_csv_gives_the_same_rows_and_json_describes_them(capsys):
    pyarrow.csv.write_csv(TABLE, "in.csv")
    reduce("in.parquet", "out.parquet", "--label", "label", "--keep", "50", "--method", "random")
    capsys.readouterr()
    reduce("in.csv", "out.csv", "--label", "label", "--keep", "50", "--method", "random", "--json")

    result, small = json.loads(capsys.readouterr().out), pyarrow.csv.read_csv("out.csv")
    assert result["counts"]["subset"] == small.num_rows == 50
    assert sum(count["after"] for count in result["classes"]) == 50
    assert small["id"].equals(pq.read_table("out.parquet")["id"])


def test_flags_override_the_config_file(folder):
    (folder / "table.yaml").write_text("label: label\nkeep: 30\nmethod: random\nmax-loss: 1\n")
    assert reduce("in.parquet", "a.parquet", "--config", "table.yaml") == 0
    assert reduce("in.parquet", "b.parquet", "--config", "table.yaml", "--keep", "1.0") == 0
    assert [pq.read_table(name).num_rows for name in ("a.parquet", "b.parquet")] == [30, 2000]


def test_importance_weights_go_beside_the_output():
    reduce("in.parquet", "out.parquet", "--label", "label", "--method", "importance")

    weights = pq.read_table("out.weights.parquet")["weight"].to_numpy()
    assert pq.read_table("out.parquet").schema == TABLE.schema
    assert len(weights) == 200
    assert weights.sum() == pytest.approx(2000, rel=0.3)


def test_chosen_columns_stay_with_the_label_and_the_carried_ones():
    reduce("in.parquet", "out.parquet", "--label", "label", "--features", "pearson")

    names = set(pq.read_schema("out.parquet").names)
    assert {"x2", "label", "id"} <= names < set(TABLE.column_names)


def test_it_reads_from_and_writes_to_s3(s3_bucket):
    there = f"{s3_bucket}/small.parquet"
    assert reduce("in.parquet", there, "--label", "label", "--keep", "0.5") == 0
    assert reduce(there, "out.parquet", "--label", "label") == 0
    assert pq.read_table("out.parquet").num_rows == 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.parquet out.csv --label label", "does not exist"),
        ("in.parquet out.csv --label lable", "'label'"),
        ("in.parquet out.csv", "'label' is missing"),
        ("in.parquet out.csv --label x1 --task classification", "looks continuous"),
        ("in.parquet out.csv --label x1 --label label", "given twice"),
        ("in.parquet out.csv --label id", "like an ID"),
        ("one.parquet out.csv --label label", "only one class"),
        ("in.parquet out.csv --label label --keep 2001", "ask for fewer"),
        ("in.parquet out.csv --label label --keep -3", "keep cannot be -3"),
        ("in.parquet out.csv --label label --keep 110%", "give a share"),
        ("in.parquet out.csv --label label --seed x", "bad setting 'seed'"),
        ("in.parquet out.csv --label label --ignore label", "is the label"),
        ("in.parquet out.csv --label label --master local", "--engine spark"),
        ("in.parquet out.csv --label label --option variant", "NAME=VALUE"),
        ("in.parquet out.csv --label label --fast", "unrecognized"),
        ("in.parquet out.csv --config gone.yaml", "cannot read gone.yaml"),
        ("in.parquet out.txt --label label", ".parquet"),
        ("in.parquet in.parquet --label label", "part of the input"),
        (". out.csv --label label", "part of the input"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(arguments, message, folder, capsys):
    save(pa.table({"x": np.arange(9.0), "label": ["a"] * 9}), folder / "one.parquet")
    before = {path: path.read_bytes() for path in folder.iterdir()}

    assert reduce(*arguments.split()) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert len(printed.err.splitlines()) == 1
    assert message in printed.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_labels_cannot_steer_the_terminal(folder, capsys):
    save(pa.table({"x": np.arange(20.0), "label": ["\x1b[2J", "b"] * 10}), folder / "odd.parquet")
    assert reduce("odd.parquet", "out.parquet", "--label", "label") == 0
    assert "\\x1b[2J" in capsys.readouterr().out


def test_a_terminal_gets_a_progress_bar():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = ["reduce", "in.parquet", "out.csv", "--label", "label", "--method", "random"]
    subprocess.run([sys.executable, "-m", "leanset", *command], stderr=terminal, check=True)
    assert b"select 3" in os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)


def test_help_lists_every_choice_without_loading_numpy():
    code = (
        "import sys, leanset.cli as c\ntry: c.main(['run', '--help'])\nfinally: print(sys.modules)"
    )
    command, wide = [sys.executable, "-c", code], os.environ | {"COLUMNS": "999"}
    printed = subprocess.run(command, capture_output=True, text=True, check=True, env=wide).stdout

    assert all(name in printed.partition("{'sys'")[0] for name in [*METHODS, *MODELS])
    assert "'numpy'" not in printed
