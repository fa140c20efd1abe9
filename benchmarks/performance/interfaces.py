"""Awkward shapes and each feature, on generated tables, through the interfaces that users call."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import write_deltalake

from benchmarks.page import Row, timed
from benchmarks.performance.processes import leanset
from leanset import Reducer
from leanset.engines import Engine, build_engine
from leanset.objects import locate
from leanset.settings import Settings
from leanset.tables.synthetic import waves
from leanset.workflows.compare import compare, entrants
from leanset.workflows.reduce import reduce_files

SIZES = [0.01, 0.03, 0.1, 0.3]


class Case(NamedTuple):
    title: str
    table: pa.Table
    model: str | None = None
    delta: bool = False
    scores: bool = False
    curve: bool = False


def shapes(data: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    y = rng.integers(1000, size=20_000)
    x = rng.normal(size=(16, 1000))[:, y] + rng.normal(0, 0.6, (16, len(y)))
    classes, categories = (
        pa.table({f"x{n}": x[n] for n in range(16)} | {"label": y}),
        waves(200_000),
    )
    for n in range(5):
        levels = pa.array(rng.zipf(1.3, len(categories)) % 5000).cast(pa.string())
        categories = categories.append_column(f"c{n}", pc.binary_join_element_wise("v", levels, ""))
    cases = [
        Case("1,000,000 rows, 30 columns", waves(1_000_000, columns=30)),
        Case("5,000 rows, 5,000 columns", waves(5000, columns=5000)),
        Case("20,000 rows, 1,000 classes", classes),
        Case("200,000 rows, five 5,000-level categories", categories),
    ]
    return _timings(cases, with_run=False)


def features(data: Path) -> Iterator[Row]:
    return _timings(case for rows in (2000, 100_000) for case in _features(rows))


def _features(rows: int) -> Iterator[Case]:
    table, rng = waves(rows), np.random.default_rng(0)
    number = np.exp(table["x1"].to_numpy()) + np.sin(3 * table["x2"].to_numpy())
    words = rng.zipf(1.3, (rows, 20)) % 5000
    words[:, 0] = 5000 + table["label"].to_numpy() * rng.integers(2, size=rows)
    text = [" ".join(f"word{word}" for word in line) for line in words]
    yield Case(f"{rows:,} rows, four classes", table)
    yield Case("a skewed number", table.set_column(6, "label", [number]))
    yield Case("`--model xgboost`", table, model="xgboost")
    yield Case("a text column", table.append_column("text", [text]))
    yield Case("a Delta table", table, delta=True)
    yield Case("the scores table", table, scores=True)
    yield Case("`compare` at four sizes", table, curve=True)


def _timings(cases: Iterable[Case], with_run: bool = True) -> Iterator[Row]:
    with build_engine("spark", "local[2]") as spark:
        _time(Case("", waves(2000)), spark, False)  # loads the libraries, in Spark's workers too
        for case in cases:
            seconds = _time(case, spark, with_run)
            yield {"table": case.title} | {
                heading: "" if value is None else f"{value:.1f}"
                for heading, value in seconds.items()
            }


def _time(case: Case, spark: Engine, with_run: bool) -> dict[str, float | None]:
    """None where the interface does not have the feature, or always has it."""
    with tempfile.TemporaryDirectory() as name:
        source, output = Path(name) / "in", Path(name) / "out.parquet"
        if case.delta:
            write_deltalake(source, case.table)
        else:
            pq.write_table(case.table, source := source.with_suffix(".parquet"))
        settings = Settings(label="label", model=case.model)
        flags = ["--model", case.model] if case.model else []
        if case.curve:
            plot = Path(name) / "curve.png"
            command = leanset("compare", source, "--plot", plot, "--keep", *SIZES)
            field = entrants(settings, ["committee"])
            on_spark = timed(compare, str(source), field, spark, locate(plot), SIZES)[1]
        else:
            scores = Path(name) / "scores.parquet" if case.scores else None
            command = leanset("reduce", source, output, *flags, *["--scores", scores] * case.scores)
            on_spark = timed(reduce_files, source, output, settings, spark, scores=scores)[1]
        in_memory = None if case.delta or case.curve else timed(_in_memory, case)[1]
        found = {"`Reducer`": in_memory, "the command": command.seconds, "Spark": on_spark}
        if with_run:
            runs = not (case.scores or case.curve)
            store = Path(name) / "store"
            found["`run`"] = leanset("run", source, store, *flags).seconds if runs else None
        return found


def _in_memory(case: Case) -> object:
    reducer = Reducer(model=case.model).fit(case.table.drop_columns("label"), case.table["label"])
    return reducer.scores_ if case.scores else reducer
