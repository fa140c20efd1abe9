"""Reduce a Spark DataFrame, whatever it was read from: Delta, Iceberg, Hive or a query."""

from __future__ import annotations

import atexit
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import chain
from os import PathLike
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from leanset.engines.spark import SparkEngine
from leanset.engines.spark_session import is_local, require_pyspark
from leanset.errors import InputError
from leanset.instance_selection.options import build_method
from leanset.io.writing import write_table
from leanset.models.catalog import describe_model
from leanset.objects import Location, locate
from leanset.pipeline.run import Outputs
from leanset.pipeline.write import Subset
from leanset.settings import Settings, parse
from leanset.settings.run import JUDGING_SETTINGS
from leanset.store.folder import RunFolder
from leanset.store.records import DataFile, Summary
from leanset.workflows.begin import check_settings
from leanset.workflows.reduce import reduce_into

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType


def reduce(
    df: DataFrame,
    *,
    label: str,
    keep: float | None = None,
    staging: str | PathLike[str] | None = None,
    weight_column: str | None = None,
    model: Any = None,
    **settings: Any,
) -> DataFrame:
    """The chosen rows of `df`, with its schema. `settings` are the flags of `leanset reduce`.

    `df` is evaluated once, into Parquet files that are removed before this returns. The result
    reads the chosen rows from a new folder under `staging`, a place that every worker reaches, and
    you delete that folder when you are done. On a local master `staging` may be left out; the
    rows then last until Python exits. `weight_column` names a new column of training weights.
    """
    name, estimator = describe_model(model)
    parsed = _settings(settings | {"label": label, "keep": keep, "model": name}, weight_column)
    check_settings(parsed, estimator)
    _check_frame(df, weight_column)
    spark = df.sparkSession
    place = _new_place(staging, spark.sparkContext.master)
    staged, chosen = place / "input", RunFolder("", place / "chosen", durable=False)
    try:
        with SparkEngine() as engine:
            _stage(df, staged)
            run = reduce_into(staged.uri, chosen, parsed, engine, Outputs(), estimator)
            files, summary = run.result(Subset).files, run.result(Summary)
            staged.purge()
            chosen.scratch.location.purge()
            schema = _result_schema(df, summary.dropped, weight_column)
            numbers = spark.range(len(files), numPartitions=len(files))
            read = partial(_read_files, chosen, files, weight_column)
            return numbers.mapInArrow(read, schema)
    except BaseException:
        place.purge()
        raise


def _settings(values: dict[str, Any], weight_column: str | None) -> Settings:
    if judging := [name for name in JUDGING_SETTINGS if name in values]:
        raise InputError(f"{judging[0]} needs held-out rows: use leanset.run, or leave it out")
    settings = parse(values, Settings)
    if build_method(settings).sets_weights and weight_column is None:
        raise InputError(
            f"the method {settings.method} weights its rows: name a new column for the weights "
            "with weight_column"
        )
    return settings


def _check_frame(df: DataFrame, weight_column: str | None) -> None:
    require_pyspark()
    # Spark Connect's frames have no context, and some versions say so with an error of their own.
    try:
        batch = df.sparkSession.sparkContext is not None and not df.isStreaming
    except (AttributeError, NotImplementedError):
        batch = False
    if not batch:
        raise InputError(
            "this takes a batch DataFrame of a classic Spark session: give other frames to "
            "leanset.Reducer, or write the table as Parquet for `leanset reduce`"
        )
    for name, kind in df.dtypes:
        if re.search(r"\binterval (year|month)", kind):
            raise InputError(f"Arrow cannot stage {name!r} ({kind}): cast it to a number of months")
    names = [*df.columns, *([weight_column] if weight_column else [])]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"there would be two columns named {repeated[0]!r}: rename one")


def _new_place(staging: str | PathLike[str] | None, master: str | None) -> Location:
    if staging is not None:
        return locate(staging) / f"leanset-{secrets.token_hex(8)}"
    if not is_local(master):
        raise InputError(
            f"the workers of {master} need a place for the rows: set staging to an s3:// prefix, "
            "or to a folder that every machine mounts"
        )
    folder = tempfile.mkdtemp(prefix="leanset-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return locate(folder)


def _stage(df: DataFrame, folder: Location) -> None:
    """Arrow writes the files, so Spark needs no S3 jars and none of its Parquet options matter."""
    # mapInArrow looks columns up by name, and takes a dot in one for a struct's field.
    plain = df.toDF(*(f"c{number}" for number in range(len(df.columns))))
    written = plain.mapInArrow(partial(_write_partition, folder, df.columns), "file string")
    if not (files := [row.file for row in written.collect()]):
        raise InputError("the DataFrame has no rows: check its source and filters")
    if not locate(files[0]).exists():
        raise InputError(
            f"the driver cannot see what the workers wrote in {folder}: set staging to an s3:// "
            "prefix, or to a folder that every machine mounts"
        )


def _write_partition(
    folder: Location, names: list[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """A task that is tried again replaces its own file."""
    from pyspark import TaskContext

    tables = (pa.table(batch).rename_columns(names) for batch in batches if batch.num_rows)
    if (first := next(tables, None)) is not None and (task := TaskContext.get()):
        target = folder / f"part-{task.partitionId():08d}.parquet"
        write_table(chain([first], tables), first.schema, target)
        yield pa.record_batch({"file": [target.uri]})


def _result_schema(df: DataFrame, dropped: list[str], weight_column: str | None) -> StructType:
    from pyspark.sql.types import DoubleType, StructType

    schema = StructType([field for field in df.schema if field.name not in dropped])
    return schema.add(weight_column, DoubleType(), False) if weight_column else schema


def _read_files(
    folder: RunFolder,
    files: list[DataFile],
    weight_column: str | None,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    for number in chain.from_iterable(batch["id"].to_pylist() for batch in batches):
        table, _, weights = folder.rows("subset", [files[number]])
        if weight_column:
            column = pa.repeat(1.0, len(table)) if weights is None else pa.array(weights, "double")
            table = table.append_column(pa.field(weight_column, "double", False), column)
        yield from table.to_batches()
