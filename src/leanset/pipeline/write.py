"""Copy the kept rows from the source to the run's folder."""

import logging

from msgspec import Struct

from leanset.engines import Engine
from leanset.pipeline.copying import copy_rows
from leanset.pipeline.run import Run
from leanset.pipeline.selection import Selection
from leanset.store.records import DataFile

log = logging.getLogger(__name__)


class Subset(Struct, frozen=True):
    files: list[DataFile]


def write(run: Run, engine: Engine) -> Subset:
    files = copy_rows(Selection.final(run), engine, run.folder)
    log.info("wrote %d rows in %d files", sum(file.rows for file in files), len(files))
    return Subset(files)
