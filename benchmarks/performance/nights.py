"""What a table loses when it is selected in shards, or arrives night by night."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.page import Row, timed
from leanset import run
from leanset.store.runs import Store

SHARDS, NIGHT_ROWS = 4, 2000


def shards_and_nights(data: Path) -> Iterator[Row]:
    covertype = pq.read_table(data / "covertype.parquet")
    covertype = covertype.take(np.random.default_rng(0).permutation(len(covertype)))
    yield from _ways("200,000 rows of covertype", covertype[:200_000], nights=10)


def small_nights(data: Path) -> Iterator[Row]:
    census = pq.read_table(data / "census_kdd.parquet")
    with tempfile.TemporaryDirectory() as name:
        source, nightly, once = (Path(name) / part for part in ("in", "nightly", "once"))
        source.mkdir()

        def measured(title: str, store: Path) -> Row:
            before, seconds = _megabytes(store), timed(run, source, store, label="label")[1]
            manifest = Store.at(store).existing().manifest()
            return {
                "run": title,
                "rows read": f"{manifest.counts.read:,}",
                "selection, seconds": f"{manifest.selection_cost.seconds:.2f}",
                "with the verdict": f"{seconds:.1f}",
                "MB added": f"{_megabytes(store) - before:.2f}",
                "MB in the store": f"{_megabytes(store):.1f}",
                "MB of input": f"{_megabytes(source):.1f}",
            }

        for night in range(1, 31):
            rows = census.slice((night - 1) * NIGHT_ROWS, NIGHT_ROWS)
            pq.write_table(rows, source / f"{night:02}.parquet")
            row = measured(f"night {night}", nightly)
            if night in (5, 10, 20, 30):
                yield row
        yield measured("all at once", once)


def _megabytes(folder: Path) -> float:
    """A file with several names counts once."""
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    return sum({file.st_ino: file.st_size for file in files}.values()) / 1e6


def _ways(title: str, table: pa.Table, nights: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        source, stores, step = Path(name) / "in", Path(name), -(-len(table) // nights)
        source.mkdir()
        for night in range(nights):
            pq.write_table(table.slice(night * step, step), source / f"{night:02}.parquet")
            run(source, stores / "nights", label="label", metric="log-loss")
        once = run(source, stores / "once", label="label", metric="log-loss")
        shard_rows = once.selection.counts.training // SHARDS + 1000
        run(source, stores / "shards", label="label", metric="log-loss", shard_rows=shard_rows)
        ways = {
            "at once": "once",
            f"in {SHARDS} shards": "shards",
            f"night {nights} of {nights}": "nights",
        }
        whole = None
        for way, store in ways.items():
            folder = Store.at(stores / store).existing()
            found, seconds = folder.headline(), folder.manifest().selection_cost.seconds
            gain = found.random_score - found.subset_score
            whole = whole or (gain, seconds)
            yield {
                title: way,
                "subset": f"{found.subset_score:.4f}",
                "random": f"{found.random_score:.4f}",
                "gain kept": f"{gain / whole[0]:.0%}",
                "selection, seconds": f"{seconds:.2f}",
                "against at once": f"{seconds / whole[1]:.2f}",
            }
