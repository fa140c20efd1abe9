"""Times as ratios, each side measured in the same run."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.page import Row, timed
from benchmarks.performance import peers
from benchmarks.performance.processes import LEANSET, leanset, watch
from benchmarks.performance.tables import Problem, as_numbers, read
from leanset import Reducer
from leanset.tables.synthetic import waves


def ratios(data: Path) -> Iterator[Row]:
    for name, rows in (("adult", 10_000), ("letter", 10_000), ("covertype", None)):
        frame, y = read(data, name)
        frame, y = frame[:rows], y[:rows]
        x, rng = as_numbers(frame), np.random.default_rng(0)
        peer = partial(peers.uncertainty, Problem(frame, x, y, x, y, False), len(y) // 10, rng, -1)
        ours, theirs = _medians(partial(Reducer(0.1).fit, frame, y), peer, repeats=7 if rows else 1)
        yield _ratio(f"`Reducer`, {len(y):,} rows of {name}", ours, "uncertainty sampling", theirs)
    high = timed(Reducer(0.1, effort="high").fit, frame, y)[1]
    yield _ratio("that with `--effort high`", high, "the default", ours)
    with tempfile.TemporaryDirectory() as folder:
        yield from _commands(data, Path(folder), ours)


def _commands(data: Path, folder: Path, in_process: float) -> Iterator[Row]:
    def reduce(source: Path, env: dict[str, str] | None = None) -> float:
        return leanset("reduce", source, folder / "out.parquet", env=env).seconds

    warm = reduce(data / "covertype.parquet")
    yield _ratio("`leanset reduce`, covertype", warm, "`Reducer`", in_process)
    cold = reduce(data / "covertype.parquet", os.environ | {"NUMBA_CACHE_DIR": str(folder / "new")})
    yield _ratio("that, the first time after installing", cold, "later times", warm)
    ran = leanset("run", data / "tennis_matches.parquet", folder / "store")
    selection = ran.result["evaluation"]["selection"]["seconds"]
    title = f"`leanset run`, tennis_matches ({ran.peak_bytes / 1e9:.1f} GB)"
    yield _ratio(title, ran.seconds, "its selection", selection)
    pq.write_table(waves(150), folder / "tiny.parquet")
    tiny, usage, pandas = _medians(
        partial(reduce, folder / "tiny.parquet"),
        partial(watch, LEANSET, "--help"),
        partial(watch, sys.executable, "-c", "import pandas"),
        repeats=5,
    )
    yield _ratio("`leanset reduce`, 150 rows", tiny, "importing pandas", pandas)
    yield _ratio("`leanset --help`", usage, "importing pandas", pandas)


def _ratio(what: str, ours: float, against: str, theirs: float) -> Row:
    return {
        "what": what,
        "seconds": f"{ours:.3g}",
        "against": against,
        "its seconds": f"{theirs:.3g}",
        "ratio": f"{ours / theirs:.2f}",
    }


def _medians(*works: Callable[[], object], repeats: int = 3) -> list[float]:
    """The works take turns, so that a busy moment hits them alike."""
    return np.median([[timed(work)[1] for work in works] for _ in range(repeats)], axis=0).tolist()
