"""Zhai and Song (2022): instance selection by a committee's entropy."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.page import DOCS, Row, timed
from benchmarks.papers.task import Task
from leanset.arrays import Ints
from leanset.engines import build_engine
from leanset.models.elm import ExtremeLearningMachine
from leanset.settings import Settings
from leanset.tables.synthetic import PAPER_SETS
from leanset.workflows.reduce import reduce_files

SEEDS = range(5)
SYNTHETIC_HIDDEN = 20
SEARCHES = {
    "`ga-entropy`": ("ga-entropy", {"hidden": SYNTHETIC_HIDDEN}),
    "`ga-entropy`, long": (
        "ga-entropy",
        {"hidden": SYNTHETIC_HIDDEN, "generations": 2000, "stall": 200},
    ),
    "`committee`": ("committee", {}),
}
REAL_TABLES = ["covertype", "poker_125k", "skin", "connect4"]
REAL_ROWS = 60_000
HIDDEN_NODES = (10, 25, 50, 100, 250, 500, 1000, 2000)
RIVALS = {
    "`ga-entropy`": ("ga-entropy", {}),
    "`cnn`": ("cnn", {}),
    "`lsh` S": ("lsh", {"variant": "s"}),
    "`lsh` F": ("lsh", {"variant": "f"}),
    "`committee`": ("committee", {}),
}


def synthetic(data: Path) -> Iterator[Row]:
    figure = Figure(figsize=(8, 6), layout="constrained")
    grid = figure.subplots(len(SEARCHES), len(PAPER_SETS))
    model = ExtremeLearningMachine(SYNTHETIC_HIDDEN, random_state=0)
    for column, (name, generate) in zip(grid.T, PAPER_SETS.items(), strict=True):
        training = generate()
        task = Task.split(pa.concat_tables([training, generate(10_000, seed=1)]), len(training))
        column[0].set_title(name)
        for axes, (label, (method, options)) in zip(column, SEARCHES.items(), strict=True):
            runs = [task.select(method, seed, options=options) for seed in SEEDS]
            _draw(axes, task, runs[0])
            samples = [task.random_like(rows, seed) for seed, rows in enumerate(runs)]
            yield {
                "set": name,
                "method": label,
                "rows kept": f"{np.mean([len(rows) for rows in runs]):.0f} of {len(training):,}",
                "before": f"{task.accuracy(model):.1f}",
                "after": f"{np.mean([task.accuracy(model, rows) for rows in runs]):.1f}",
                "random": f"{np.mean([task.accuracy(model, rows) for rows in samples]):.1f}",
            }
    for axes, label in zip(grid[:, 0], SEARCHES, strict=True):
        axes.set_ylabel(label.replace("`", ""))
    picture = DOCS / "img" / "synthetic.png"
    figure.savefig(picture, dpi=90)
    Image.open(picture).quantize(48).save(picture, optimize=True)


def _draw(axes, task: Task, kept: Ints) -> None:
    across, up = task.table["x1"].to_numpy(), task.table["x2"].to_numpy()
    axes.scatter(across, up, s=3, c="0.87", linewidths=0)
    colours = [f"C{label}" for label in task.y[kept]]
    axes.scatter(across[kept], up[kept], s=10, c=colours, linewidths=0)
    axes.set(xticks=[], yticks=[])


def hidden_nodes(data: Path) -> Iterator[Row]:
    models = [ExtremeLearningMachine(nodes, random_state=0) for nodes in HIDDEN_NODES]
    for name in REAL_TABLES:
        task = Task.load(data, name, REAL_ROWS)
        fifth = slice(len(task.y) // 5)
        yield {"table": name} | {
            f"{model.hidden:,}": f"{task.accuracy(model, fifth):.1f}" for model in models
        }


def real_tables(data: Path) -> Iterator[Row]:
    for name in REAL_TABLES:
        task = Task.load(data, name, REAL_ROWS)
        models = {"ELM": "elm", "1-NN": "knn"}
        yield {"table": name, "method": "all rows", "compression": "1.0", "seconds": ""} | {
            heading: f"{task.accuracy(model):.1f}" for heading, model in models.items()
        }
        for label, (method, options) in RIVALS.items():
            rows, seconds = timed(task.select, method, options=options)
            sample = task.random_like(rows)
            yield {
                "table": "",
                "method": label,
                "compression": f"{len(task.y) / len(rows):.1f}",
                "seconds": f"{seconds:.1f}",
            } | {
                heading: f"{task.accuracy(model, rows):.1f} ({task.accuracy(model, sample):.1f})"
                for heading, model in models.items()
            }


def engines(data: Path) -> Iterator[Row]:
    source, methods = data / "poker_125k.parquet", ["ga-entropy", "cnn", "lsh"]
    seconds, tables = {}, {}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "subset.parquet"
        for name, master in (("local", None), ("spark", "local[2]")):
            with build_engine(name, master) as engine:
                # Spark's start-up and each side's first imports are not part of the comparison.
                reduce_files(source, output, Settings(label="label", method="random"), engine)
                for method in methods:
                    settings = Settings(label="label", method=method)
                    seconds[name, method] = reduce_files(source, output, settings, engine).seconds
                    tables[name, method] = pq.read_table(output)
    for method in methods:
        yield {
            "method": f"`{method}`",
            "local, seconds": f"{seconds['local', method]:.1f}",
            "Spark, seconds": f"{seconds['spark', method]:.1f}",
            "same rows": "yes" if tables["local", method].equals(tables["spark", method]) else "no",
        }
