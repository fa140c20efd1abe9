"""A fault ends in the right rows or a clear error, and the published subset is never harmed."""

import errno
import itertools
import os
import subprocess
import sys
import tempfile
from unittest.mock import Mock

import pytest

import leanset
from leanset.cli import main
from leanset.errors import InputChanged, StorageError
from leanset.instance_selection.stratified_random import StratifiedRandom
from leanset.io.writing import to_parquet
from leanset.objects import locate
from leanset.pipeline.stages import SELECTION, jobs
from leanset.settings import Settings
from leanset.store.runs import Store
from leanset.workflows.begin import begin
from leanset.workflows.temporary import temporary_location
from tests.s3_servers import Fault
from tests.samples import QUICK, finish, run, save, separable


@pytest.fixture
def source(tmp_path):
    return save(separable(600), tmp_path / "in" / "0.parquet").parent


@pytest.fixture
def expected(source, tmp_path):
    run(source, tmp_path / "undisturbed")
    return leanset.load(tmp_path / "undisturbed")


def fill_disk(monkeypatch, after):
    syncs, sync = itertools.count(), os.fsync

    def fsync(descriptor):
        if next(syncs) >= after:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


def test_an_input_that_changes_mid_run_fails_that_run_only(source, store_uri):
    started = begin(source, store_uri, Settings(**QUICK))
    finish(started, jobs(SELECTION)["prepare"])
    save(separable(700, seed=1), source / "0.parquet")

    with pytest.raises(InputChanged, match=r"0\.parquet"):
        finish(started)
    assert Store.at(store_uri).run_ids() == []
    assert run(source, store_uri).selection.counts.subset == 70


@pytest.mark.parametrize("after", [0, 15, 60, 90])
def test_a_full_disk_is_named_and_the_rerun_succeeds(
    source, expected, tmp_path, monkeypatch, after
):
    store = tmp_path / "store"
    run(source, store, keep=30)
    with monkeypatch.context() as patch:
        fill_disk(patch, after)
        with pytest.raises(StorageError, match="disk is full"):
            run(source, store)
    assert leanset.load(store).num_rows == 30
    run(source, store)
    assert leanset.load(store) == expected


def test_a_full_disk_leaves_an_earlier_output_as_it_was(source, tmp_path, monkeypatch, capsys):
    output = save(separable(5), tmp_path / "out" / "small.parquet")
    before = output.read_bytes()
    fill_disk(monkeypatch, 0)

    assert main(["reduce", str(source), str(output), "--label", "label"]) == 1
    assert "disk is full" in capsys.readouterr().err
    assert [path.read_bytes() for path in output.parent.iterdir()] == [before]


def test_passing_s3_faults_change_nothing(source, expected, s3_bucket, s3_proxy):
    s3_proxy.faults += [
        Fault("PUT", 503, path="blocks"),
        Fault("GET", "cut", path="blocks"),
        Fault("PUT", "lose", path="subset/"),
        Fault("PUT", "lose", path="latest.json"),
    ]
    assert run(source, s3_bucket).state == "published"
    assert leanset.load(s3_bucket) == expected
    assert not any(fault.times for fault in s3_proxy.faults)


def test_a_lasting_s3_fault_is_named_and_the_rerun_resumes(source, expected, s3_bucket, s3_proxy):
    s3_proxy.faults.append(Fault("PUT", 403, times=99, path="manifest.json"))
    with pytest.raises(StorageError, match=r"manifest\.json"):
        run(source, s3_bucket)
    s3_proxy.faults.clear()

    assert Store.at(s3_bucket).run_ids() == [run(source, s3_bucket).run]
    assert leanset.load(s3_bucket) == expected


def test_an_input_of_over_a_thousand_files_is_read_whole(tmp_path):
    table, folder = separable(2200), locate(tmp_path / "in")
    for start in range(0, 2200, 2):
        (folder / f"{start}.parquet").create(to_parquet(table[start : start + 2]), durable=False)
    counts = run(folder.uri, tmp_path / "store").selection.counts
    assert (counts.input, counts.subset) == (2200, 220)


@pytest.mark.parametrize(
    "error",
    [MemoryError(), RuntimeError("can't start new thread"), OSError(12, os.strerror(12))],
    ids=repr,
)
def test_running_out_of_memory_is_one_line(source, tmp_path, monkeypatch, capsys, error):
    monkeypatch.setattr(StratifiedRandom, "select", Mock(side_effect=error))
    flags = ["--label", "label", "--method", "random"]
    assert main(["reduce", str(source), str(tmp_path / "out.parquet"), *flags]) == 1
    assert capsys.readouterr().err.startswith("leanset: out of memory")


def test_a_killed_reductions_folder_goes_with_the_next_and_a_live_one_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    code = (
        "import os; from leanset.workflows.temporary import temporary_location as t\n"
        "with t(None) as place: (place / 'block').create(b'rows'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)})
    assert len(list(tmp_path.rglob("block"))) == 1

    with temporary_location(None) as live:
        assert list(tmp_path.rglob("block")) == []
        (live / "block").create(b"rows")
        with temporary_location(None):
            assert (live / "block").exists()
    assert list(tmp_path.iterdir()) == []
