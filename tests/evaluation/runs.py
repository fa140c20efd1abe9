"""Whole runs whose evaluation is wanted, whatever the gate says."""

import leanset
from leanset.evaluation.records import Evaluation
from leanset.store.folder import EVALUATION
from leanset.store.runs import Store
from tests.samples import run, save


def judge(folder, table, **settings):
    """Runs a table on a new store, the first of which is `folder / "store-0"`."""
    store = folder / f"store-{len(list(folder.glob('store-*')))}"
    try:
        return run(save(table, folder / "in.parquet"), store, **settings).evaluation
    except leanset.GateRefusal:
        return newest(store).get(EVALUATION, Evaluation)


def newest(store):
    return Store.at(store).folder(Store.at(store).run_ids()[-1])


def frames(folder, *parts):
    """Parts of the first store's run, each as features and labels."""
    store = folder / "store-0"
    loaded = (leanset.load(store, newest(store).id, part=part).to_pandas() for part in parts)
    return [(frame.drop(columns="label"), frame["label"]) for frame in loaded]
