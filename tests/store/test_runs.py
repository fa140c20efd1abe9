"""One suite for both kinds of store."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import leanset
from leanset.cli import main
from leanset.errors import StorageError
from leanset.objects import locate
from leanset.pipeline.stages import SELECTION, jobs
from leanset.settings import Settings
from leanset.store import history
from leanset.store.runs import Store
from leanset.workflows.begin import begin
from leanset.workflows.run import describe_run
from tests import samples
from tests.samples import QUICK, manifest, run, save, separable


@pytest.fixture
def source(tmp_path):
    return save(separable(600), tmp_path / "in" / "0.parquet").parent


def finish(started):
    samples.finish(started)
    return describe_run(started.folder)


def command(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def overwrite(location, data):
    with location.writer() as file:
        file.write(data)


def test_a_run_publishes_the_source_rows_and_leaves_no_scratch(source, store_uri):
    result = run(source, store_uri)
    rows = leanset.load_ids(store_uri)["row"]

    assert result.state == "published"
    assert leanset.load(store_uri).equals(separable(600).take(rows))
    assert len(rows) == 60
    assert not Store.at(store_uri).existing().scratch.location.walk()


def test_runs_are_listed_shown_rolled_back_and_pruned(source, store_uri, capsys):
    first, second, third = (run(source, store_uri, keep=keep).run for keep in (40, 50, 60))
    listed = command(capsys, "runs", store_uri)
    assert [(r["id"], r["current"]) for r in listed] == [(third, 1), (second, 0), (first, 0)]
    assert (
        command(capsys, "runs", store_uri, "--show", first)["selection"]["counts"]["subset"] == 40
    )

    assert command(capsys, "runs", store_uri, "--rollback") == {"published": second}
    assert command(capsys, "runs", store_uri, "--rollback", first) == {"published": first}
    assert command(capsys, "runs", store_uri, "--prune", 1) == {"removed": [second]}
    assert leanset.load(store_uri).num_rows == 40
    assert main(["runs", str(store_uri)]) == 0
    assert f"{first}  current" in capsys.readouterr().out
    assert main(["runs", str(store_uri), "--rollback", second]) == 2
    assert main(["runs", str(store_uri), "--show", "../.."]) == 2


def test_a_stale_attempt_does_not_replace_a_newer_result(source, store_uri):
    stale = begin(source, store_uri, Settings(**QUICK, keep=40))
    newer = run(source, store_uri, keep=50)

    assert finish(stale).state == "superseded"
    assert Store.at(store_uri).latest().run == newer.run


def test_a_run_in_flight_does_not_undo_a_rollback(source, store_uri):
    first, _ = (run(source, store_uri, keep=keep).run for keep in (40, 50))
    started = begin(source, store_uri, Settings(**QUICK))
    history.roll_back(Store.at(store_uri))

    assert finish(started).state == "superseded"
    assert Store.at(store_uri).latest().run == first


def test_a_late_attempt_at_a_published_run_changes_nothing(source, store_uri):
    late = begin(source, store_uri, Settings(**QUICK))
    assert run(source, store_uri).run == late.id
    before = [(str(entry.location), entry.version) for entry in locate(store_uri).walk()]

    assert finish(late).state == "published"
    assert [(str(entry.location), entry.version) for entry in locate(store_uri).walk()] == before


@pytest.mark.parametrize("keeps", [(50, 50, 50), (40, 50, 60)])
def test_runs_at_once_leave_the_last_listed_published(source, store_uri, keeps):
    started = [begin(source, store_uri, Settings(**QUICK, keep=keep)) for keep in keeps]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(finish, started))

    assert results[-1].state == "published"
    assert Store.at(store_uri).latest().run == started[-1].id
    assert leanset.load(store_uri).num_rows == keeps[-1]
    assert not [entry for entry in locate(store_uri).walk() if "/scratch/" in entry.location.uri]


def test_pruning_spares_a_run_in_progress_and_its_parent(source, store_uri):
    parent = run(source, store_uri).run
    save(separable(600, 1, 600), source / "1.parquet")
    started = begin(source, store_uri, Settings(**QUICK))
    other, current = (run(source, store_uri, keep=keep).run for keep in (40, 50))

    assert history.prune(Store.at(store_uri), 0) == [other]
    assert Store.at(store_uri).run_ids() == [parent, started.id, current]
    assert finish(started).selection.counts.subset == 120


def test_pruning_removes_a_run_abandoned_for_a_week(source, tmp_path):
    store = tmp_path / "store"
    started = begin(source, store, Settings(**QUICK))
    samples.finish(started, jobs(SELECTION)["prepare"])
    for path in store.rglob("*"):
        os.utime(path, (time.time() - 8 * 86_400,) * 2)
    assert history.prune(Store.at(store), 5) == [started.id]


def test_a_damaged_subset_is_never_loaded_or_built_on(source, store_uri):
    run(source, store_uri)
    folder = Store.at(store_uri).existing()
    piece = folder.location / "subset" / manifest(store_uri).tables["subset"][0].name
    overwrite(piece, piece.read().to_pybytes()[:-1] + b"x")
    save(separable(600, 1, 600), source / "1.parquet")

    with pytest.raises(StorageError, match="checksum"):
        leanset.load(store_uri)
    with pytest.raises(StorageError, match="--full"):
        run(source, store_uri)
    run(source, store_uri, full=True)
    assert leanset.load(store_uri).num_rows == 120


def test_an_empty_store_and_one_from_the_future_are_refused(source, store_uri):
    with pytest.raises(leanset.InputError, match="no published run"):
        leanset.load(store_uri)
    overwrite(locate(store_uri) / "latest.json", b'{"format": 3}')
    with pytest.raises(StorageError, match="upgrade leanset"):
        run(source, store_uri)
