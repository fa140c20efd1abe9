"""Feather and ORC files, which carry their own types."""

from collections.abc import Iterator

import pyarrow as pa

from leanset.errors import InputError
from leanset.io.formats.base import Contents
from leanset.objects import Location

_HIVE_TRANSACTIONS = ["operation", "originalTransaction", "bucket", "rowId"]


def read_feather(location: Location, version: str | None) -> Contents:
    """Arrow's IPC format, as a file (Feather 2) or as a stream."""

    def tables() -> Iterator[pa.Table]:
        with location.open(version) as file:
            is_file = file.read(6) == b"ARROW1"
            file.seek(0)
            reader = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file)
            yield reader.schema.empty_table()
            batches = map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader
            yield from map(pa.table, batches)

    return _contents(tables())


def read_orc(location: Location, version: str | None) -> Contents:
    from pyarrow.orc import ORCFile

    def tables() -> Iterator[pa.Table]:
        with location.open(version) as file:
            orc = ORCFile(file)
            if orc.schema.names[: len(_HIVE_TRANSACTIONS)] == _HIVE_TRANSACTIONS:
                raise InputError(
                    "it belongs to a transactional Hive table, whose files include deleted rows; "
                    "export the table, or pass its DataFrame to leanset.spark.reduce"
                )
            yield orc.schema.empty_table()
            for stripe in range(orc.nstripes):
                yield pa.table(orc.read_stripe(stripe))

    return _contents(tables())


def _contents(tables: Iterator[pa.Table]) -> Contents:
    """The first table has no rows, and gives the schema."""
    return Contents(next(tables).schema, tables)
