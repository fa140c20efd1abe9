"""Reading a whole input in one call."""

import pyarrow as pa

from leanset.arrays import serial
from leanset.io.listing import list_files
from leanset.io.source import open_source, read_task
from leanset.objects import MemoryLocation
from leanset.settings.reading import Reading


def read(path, label="label", *, earlier=None, verbatim=False, **settings):
    scratch = MemoryLocation()
    reading = Reading(label=label, **settings)
    source = open_source(list_files(str(path), reading=reading), reading, scratch, serial, earlier)
    tables = [read_task(task, source.schema, verbatim=verbatim) for task in source.tasks]
    assert sum(map(len, tables)) == sum(source.rows)
    return pa.concat_tables(tables)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
