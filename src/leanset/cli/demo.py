"""the whole pipeline on built-in data, with no network"""

import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from leanset.cli.run import run_job
from leanset.errors import InputError
from leanset.settings import Job

_TABLES = ("waves", "circle", "square", "gaussian1", "gaussian2")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--table",
        choices=_TABLES,
        default="waves",
        help="60,000 rows with winding class boundaries, or one of Zhai and Song's four sets",
    )
    parser.add_argument(
        "--folder",
        type=Path,
        help="where the table and its store go (default: a new temporary one)",
    )


def execute(arguments: Namespace) -> None:
    from leanset.io.writing import from_parquet, to_parquet
    from leanset.objects import locate
    from leanset.tables.synthetic import PAPER_SETS, waves

    folder = locate(arguments.folder or tempfile.mkdtemp(prefix="leanset-demo-"))
    table = PAPER_SETS[arguments.table]() if arguments.table in PAPER_SETS else waves()
    source = folder / f"{arguments.table}.parquet"
    if not source.create(to_parquet(table)) and not from_parquet(source.read()).equals(table):
        raise InputError(f"{source} exists and is not the demo's table: name another --folder")
    store = folder / f"{arguments.table}-store"
    if not arguments.json:
        print(f"leanset run {source} {store} --label label\n", flush=True)
    run_job(arguments, Job(input=source.uri, store=store.uri, label="label"), full=True)
