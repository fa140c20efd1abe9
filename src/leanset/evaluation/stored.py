"""The model that a run trained on its subset, for whoever predicts with it."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leanset.arrays import Floats
from leanset.errors import InputError
from leanset.evaluation.archive import unpack
from leanset.evaluation.inputs import Features, features
from leanset.evaluation.records import Evaluation
from leanset.evaluation.trained import Classifier, Trained
from leanset.io.frames import Frame, to_table
from leanset.store.folder import EVALUATION, RunFolder
from leanset.store.runs import Store

_CELLS_AT_ONCE = 2**24


class StoredModel:
    """Takes raw rows as an Arrow, pandas or polars table. Columns are found by name."""

    def __init__(self, model: Trained, rows_at_once: int) -> None:
        self._model, self._rows_at_once = model, rows_at_once
        if isinstance(model, Classifier):
            self.classes_: NDArray[Any] = model.labels.to_numpy()
            """The labels, as the source column holds them."""

    def predict(self, rows: Frame) -> NDArray[Any]:
        """The most probable labels, or the numbers."""
        return np.concatenate([self._model.predict(x) for x in self._features(rows)])

    def predict_proba(self, rows: Frame) -> Floats:
        """Calibrated probabilities, a column for each of `classes_`."""
        if not isinstance(model := self._model, Classifier):
            raise InputError("the model predicts a number and has no probabilities: use predict")
        blocks = (block.probabilities for x in self._features(rows) for block in model.blocks(x))
        return np.concatenate([np.empty((0, len(self.classes_))), *blocks])

    def _features(self, rows: Frame) -> Iterator[Features]:
        table, step = to_table(rows), self._rows_at_once
        for start in range(0, max(table.num_rows, 1), step):
            yield features(self._model.inputs, table.slice(start, step))


def load_model(
    store: str | PathLike[str], run: str | None = None, trusted: Iterable[str | type] = ()
) -> StoredModel:
    """The published run's model, or that of the run named, checked against its checksum.

    A model of your own loads only if `trusted` holds its class, or its name as `module.Class`.
    """
    names = [t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in trusted]

    def read(folder: RunFolder) -> StoredModel:
        if run is not None and not folder.has(EVALUATION):
            raise InputError(f"run {run} has no model yet: resume it with `leanset run`")
        if (file := folder.get(EVALUATION, Evaluation).model_file) is None:
            raise InputError(
                f"the model of run {folder.id} could not be stored without pickling it: "
                "train it on `leanset.load(store)`"
            )
        space = folder.manifest().space
        model = unpack(folder.get_bytes(file.name, file.sha256), space, names)
        return StoredModel(model, _CELLS_AT_ONCE // space.encoder.width)

    return Store.at(store).read(run, read)
