"""The rows that a run reads, cut into scan tasks that any worker can read alone."""

import logging
from collections.abc import Collection
from typing import ClassVar

import numpy as np
import pyarrow as pa
from msgspec import Struct

from leanset.encoding.keys import row_ids
from leanset.engines import Engine
from leanset.io.label_codes import mask_unlabelled_indices
from leanset.io.schemas import load_schema
from leanset.io.source import ScanTask, open_source, read_task
from leanset.io.widening import hashed_as_before
from leanset.pipeline.incremental import Origin, StoredScan
from leanset.pipeline.run import Run
from leanset.store.folder import SourceRows
from leanset.store.records import Input

_MEMORY_BYTES = 2**26

log = logging.getLogger(__name__)


class FileScan(Struct, frozen=True, tag=True):
    origin: ClassVar[Origin] = "input"
    files: ScanTask


class MemoryScan(Struct, frozen=True, tag=True):
    origin: ClassVar[Origin] = "input"
    span: tuple[int, int]


class Scan(Struct, frozen=True):
    tasks: list[StoredScan | FileScan | MemoryScan]
    arrow_schema: bytes
    declared_text: list[str] = []

    @property
    def schema(self) -> pa.Schema:
        return load_schema(self.arrow_schema)

    def numbers(self, *without: Origin) -> list[int]:
        """The numbers of the tasks, less those of some origins."""
        return [number for number, task in enumerate(self.tasks) if task.origin not in without]

    def is_training(self, number: int) -> bool:
        """The task's rows are known to be training rows, so the split rule need not decide."""
        return self.tasks[number].origin in ("subset", "sample")

    def read(
        self,
        run: Run,
        number: int,
        rate: float = 1.0,
        columns: Collection[str] | None = None,
        verbatim: bool = False,
    ) -> SourceRows:
        """A task's rows. Stored ones need a draw below `rate`, and files give only `columns`."""
        match task := self.tasks[number]:
            case StoredScan():
                rows = task.read(self.schema, rate)
            case FileScan():
                ids = [
                    row_ids(run.history.numbers[span.file], np.arange(span.start, span.stop))
                    for span in task.files.ranges
                ]
                names = [name for name in self.schema.names if not columns or name in columns]
                table = read_task(task.files, self.schema, names, verbatim=verbatim)
                rows = SourceRows(table, np.concatenate(ids))
            case MemoryScan():
                assert run.table is not None
                positions = row_ids(run.history.numbers[0], np.arange(*task.span))
                rows = SourceRows(run.table[slice(*task.span)], positions)
        rows = rows._replace(table=mask_unlabelled_indices(rows.table, run.settings.label))
        log.info("read %d rows in scan task %d of %d", len(rows.ids), number + 1, len(self.tasks))
        return rows


def plan_scan(run: Run, engine: Engine) -> tuple[Scan, list[Input]]:
    """The scan, and the input files that it reads for the first time."""
    history = run.history
    if (table := run.table) is not None:
        step = int(np.clip(_MEMORY_BYTES * len(table) // max(table.nbytes, 1), 2**13, 2**16))
        tasks = [MemoryScan((n, min(n + step, len(table)))) for n in range(0, len(table), step)]
        scan, counts = Scan([*tasks], table.schema.serialize().to_pybytes()), [len(table)]
    else:
        staging = run.scratch.location / "staged"
        source = open_source(
            history.unread,
            run.settings,
            staging,
            engine.map,
            history.schema,
            has_classes=run.settings.task == "classification",
        )
        schema = source.schema
        if history.split_schema and not history.unchanged:
            schema = hashed_as_before(schema, load_schema(history.split_schema))
        scan = Scan(
            [*history.scans, *map(FileScan, source.tasks)],
            schema.serialize().to_pybytes(),
            source.declared_text,
        )
        counts = source.rows
    return scan, [
        Input(number=n, rows=rows, uri=f.uri, size=f.size, version=f.version, partition=f.partition)
        for f, n, rows in zip(history.unread, history.numbers, counts, strict=True)
    ]
