"""Time and memory on millions of rows."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.page import Row
from benchmarks.performance.large_tables import evaluate_model, load_large_table
from benchmarks.performance.processes import leanset
from leanset.tables.synthetic import waves

FILE_ROWS = 500_000
ENGINES = {
    "local, 2 threads": ("--workers", "2"),
    "Spark, `local[2]`": ("--engine", "spark", "--master", "local[2]"),
}


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        source, output = Path(name) / "in", Path(name) / "out.parquet"
        source.mkdir()
        for total in (1_000_000, 4_000_000):
            for seed in range(total // FILE_ROWS):
                if not (path := source / f"{seed:03}.parquet").exists():
                    pq.write_table(waves(FILE_ROWS, seed, 30), path, use_dictionary=False)
            chosen = []
            for engine, flags in ENGINES.items():
                finished = leanset("reduce", source, output, *flags)
                chosen.append(pq.read_table(output, columns=["x1"]))
                yield {
                    "rows": f"{total:,}",
                    "engine": engine,
                    "seconds": f"{finished.result['seconds']:.0f}",
                    "largest process, GB": f"{finished.peak_bytes / 1e9:.2f}",
                }
            if chosen[0] != chosen[1]:
                raise RuntimeError("the engines chose different rows")


def measure_whole_table(data: Path) -> Iterator[Row]:
    """Keep 1% of baseball_pitches on Spark, and test on its latest rows, which are set aside."""
    table = load_large_table(data, "baseball_pitches", max_rows=10**8)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as directory:
        source, output = Path(directory) / "in.parquet", Path(directory) / "out.parquet"
        for row_count in (len(table.training.y) // 4, len(table.training.y)):
            training = table.training.take(slice(-row_count, None))
            columns = training.x.assign(label=training.y, row=np.arange(row_count))
            columns.to_parquet(source, index=False, row_group_size=FILE_ROWS)
            flags = ("--keep", "0.01", "--ignore", "row", *ENGINES["Spark, `local[2]`"])
            finished = leanset("reduce", source, output, *flags)
            selected = pq.read_table(output, columns=["row"])["row"].to_numpy()
            samples = {
                "subset": [selected],
                "random": [rng.choice(row_count, len(selected), replace=False) for _ in range(2)],
                "random, twice the size": [
                    rng.choice(row_count, 2 * len(selected), replace=False) for _ in range(2)
                ],
            }
            row = {
                "rows": f"{row_count:,}",
                "seconds": f"{finished.result['seconds']:.0f}",
                "largest process, GB": f"{finished.peak_bytes / 1e9:.2f}",
            }
            for title, draws in samples.items():
                losses = [evaluate_model(table, "lightgbm", training.take(d))[0] for d in draws]
                row[title] = f"{np.mean(losses):.4f}"
            yield row
