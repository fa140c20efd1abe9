"""SIGKILL at seeded points of a night. LEANSET_KILL_POINTS sets how many, on each store."""

import itertools
import multiprocessing
import os
import signal
import sys

import numpy as np

import leanset
from leanset.objects import locate
from leanset.store.runs import Store
from leanset.workflows.begin import reopen
from tests.samples import manifest, run, save, separable

POINTS = int(os.environ.get("LEANSET_KILL_POINTS", "5"))
CHANGES = {"os.link", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "http.client.send"}

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["leanset.api", "sklearn.naive_bayes", "numba", "boto3"])


def night(source, store):
    return run(source, store, method="committee")


def doomed_night(source, store, environment, point, steps):
    """Dies just before its `point`th call that changes a disk or talks to S3."""
    os.environ.update(environment)
    counter = itertools.count()

    def watch(event, _):
        if event in CHANGES:
            steps.value = step = next(counter)
            if step == point:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    night(source, store)


def attempt(source, store, point):
    steps = processes.RawValue("i")
    process = processes.Process(
        target=doomed_night, args=(source, store, dict(os.environ), point, steps)
    )
    process.start()
    process.join()
    return process.exitcode, steps.value


def copy(store, name):
    for entry in store.walk():
        (locate(f"{store}-{name}") / entry.location.uri[len(store.uri) + 1 :]).create(
            entry.location.read()
        )
    return f"{store}-{name}"


def test_a_killed_night_loses_nothing_and_resumes(tmp_path, store_uri):
    source, base = tmp_path / "in", locate(store_uri) / "night"
    save(separable(600), source / "0.parquet")
    parent = night(source, base.uri).run
    before = leanset.load(base.uri)
    save(separable(600, 1, 600), source / "1.parquet")
    status, steps = attempt(source, undisturbed := copy(base, "whole"), None)
    assert status == 0
    after = leanset.load(undisturbed)

    spread = (np.arange(POINTS) + np.random.default_rng(0).random(POINTS)) / POINTS
    for point in (spread * steps * 0.99).astype(int).tolist():
        store = copy(base, point)
        assert attempt(source, store, point)[0] == -signal.SIGKILL
        assert leanset.load(store) in (before, after)
        runs = Store.at(store)
        begun = [id_ for id_ in runs.run_ids() if id_ != parent and runs.folder(id_).request()]
        finished = reopen(store, begun[0]).costs()[0] if begun else {}

        result = night(source, store)
        assert leanset.load(store) == after
        assert begun in ([], [result.run])
        assert finished.items() <= manifest(store).costs.items()
        assert not runs.existing().scratch.location.walk()
