"""Small tables and shortcuts that many tests share."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import leanset
from leanset.encoding.task import Classification
from leanset.engines import LocalEngine
from leanset.pipeline.runner import run_stages
from leanset.pipeline.stages import SELECTION, VERDICT
from leanset.store.runs import Store
from leanset.tables.synthetic import waves

QUICK = {"label": "label", "method": "random", "model": "naive-bayes"}
"""Settings for tests of the pipeline and not of a method."""


def classes(count):
    return Classification([str(number) for number in range(count)])


def numbered(rows, seed=0, start=0):
    """A learnable table whose `id` column tells its rows apart."""
    return waves(rows, seed).append_column("id", pa.array(np.arange(start, start + rows)))


def separable(rows, seed=0, start=0):
    """Two columns give the class away, so any subset passes the gate."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=rows)
    columns = {"x0": rng.normal(y, 1), "x1": 1.0 * (y == 1), "x2": 1.0 * (y == 2)}
    ids = np.arange(start, start + rows)
    return pa.table(columns | {"id": ids, "label": np.array(["a", "b", "c"])[y]})


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return path


def run(source, store, **settings):
    return leanset.run(source, store, **QUICK | settings)


def finish(started, stages=SELECTION + VERDICT):
    with LocalEngine() as engine:
        run_stages(stages, started, engine)


def manifest(store, run_id=None):
    return Store.at(store).existing(run_id).manifest()


def stored_ids(store, table, run_id=None):
    """The `id` values in one of a run's stored tables."""
    folder = Store.at(store).existing(run_id)
    return set(folder.rows(table, folder.manifest().tables[table]).table["id"].to_pylist())
