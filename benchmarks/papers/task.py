"""A table split once into training and test rows, and the steps that every experiment takes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leanset import Reducer
from leanset.arrays import Floats, Ints
from leanset.encoding.encoder import Encoder
from leanset.models.catalog import build_model

ENCODER_ROWS = 50_000


@dataclass(frozen=True)
class Task:
    """Selectors get the raw `table`; models get its encoding, `x`, as in the pipeline."""

    table: pa.Table
    x: Floats
    y: Ints
    x_test: Floats
    y_test: Ints
    sources: Ints

    @classmethod
    def split(cls, whole: pa.Table, training: int) -> Self:
        """The first `training` rows train, and the rest test."""
        y = np.unique(whole["label"].to_numpy(), return_inverse=True)[1]
        raw = whole.drop_columns("label")
        encoder = Encoder.fit(raw[: min(training, ENCODER_ROWS)], raw.column_names)
        x = encoder.matrix(raw)
        return cls(
            raw[:training], x[:training], y[:training], x[training:], y[training:], encoder.sources
        )

    @classmethod
    def load(cls, data: Path, name: str, rows: int | None = None, share: float = 0.8) -> Self:
        """At most `rows` random rows of a public table, of which `share` train."""
        whole = read(data, name)
        sample = whole.take(np.random.default_rng(0).permutation(len(whole))[:rows])
        return cls.split(sample, round(share * len(sample)))

    def select(self, method: str, seed: int = 0, **settings: Any) -> Ints:
        reducer = Reducer(method=method, random_state=seed, **settings)
        return reducer.fit(self.table, self.y).sample_indices_

    def accuracy(self, model: Any, rows: Ints | slice = slice(None)) -> float:
        """In percent, on the test rows, after training a model (or its name) on `rows`."""
        model = build_model(model, seed=0) if isinstance(model, str) else model
        return 100 * model.fit(self.x[rows], self.y[rows]).score(self.x_test, self.y_test)

    def random_like(self, rows: Ints, seed: int = 0) -> Ints:
        """A stratified random sample of the same size."""
        return self.select("random", seed, keep=len(rows))


def read(data: Path, name: str) -> pa.Table:
    return pq.read_table(data / f"{name}.parquet")
