"""What the stages of one run hand to each other. It is removed when the run ends.

Nothing here is ever overwritten. Work is deterministic, so when a retry or a second attempt
repeats a step, the first result stands and everyone goes on from it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from leanset.arrays import Ints
from leanset.objects import Location

Value = TypeVar("Value")
Arrays = dict[str, NDArray[Any]]
"""Arrays of one length. Each has one dimension, or is a matrix."""


@dataclass(frozen=True)
class Scratch:
    location: Location
    durable: bool = True
    """Whether a later process may resume from it."""

    def within(self, name: str) -> Self:
        return replace(self, location=self.location / name)

    def has(self, name: str) -> bool:
        return (self.location / name).exists()

    def once(self, name: str, kind: type[Value], compute: Callable[[], Value]) -> Value:
        """A step's result, computed only if no earlier attempt has stored it."""
        if not self.has(name):
            self.put(name, compute())
        return self.get(name, kind)

    def put(self, name: str, value: object) -> None:
        self._create(name, msgspec.msgpack.encode(value, enc_hook=_encode_array))

    def get(self, name: str, kind: type[Value]) -> Value:
        data = (self.location / name).read()
        return msgspec.msgpack.decode(data, type=kind, dec_hook=_decode_array)

    def put_table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        self._create(name, sink.getvalue())

    def table(self, name: str) -> pa.Table:
        return pa.ipc.open_stream((self.location / name).read()).read_all()

    def put_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._put_batches(name, [_to_batch(arrays)])

    def arrays(self, name: str) -> Arrays:
        return _from_batch(pa.ipc.open_file((self.location / name).read()).get_batch(0))

    def put_buckets(self, name: str, arrays: Arrays, buckets: Ints, count: int) -> None:
        """One side of a shuffle: rows grouped so that each reader fetches only its own."""
        if count == 1:
            return self.put_arrays(name, arrays)
        order = np.argsort(buckets, kind="stable")
        batch = _to_batch(take(arrays, order))
        bounds = np.searchsorted(buckets[order], np.arange(count + 1))
        return self._put_batches(name, [batch[start:stop] for start, stop in pairwise(bounds)])

    def bucket(self, name: str, number: int) -> Arrays:
        with (self.location / name).open() as file:
            return _from_batch(pa.ipc.open_file(file).get_batch(number))

    def _put_batches(self, name: str, batches: list[pa.RecordBatch]) -> None:
        # The spare room covers Arrow's framing; a buffer that had to grow would copy itself.
        room = sum(batch.nbytes + 512 * (batch.num_columns + 1) for batch in batches) + 2**14
        buffer = pa.allocate_buffer(room)
        sink = pa.FixedSizeBufferWriter(buffer)
        with pa.ipc.new_file(sink, batches[0].schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        self._create(name, buffer[: sink.tell()])

    def _create(self, name: str, data: bytes | pa.Buffer) -> None:
        (self.location / name).create(data, durable=self.durable)


@dataclass(frozen=True)
class MemoryScratch(Scratch):
    """For a run in one process. It holds arrays as they are, which saves copying a whole table."""

    held: dict[Location, Arrays] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return self.location / name in self.held or super().has(name)

    def put_arrays(self, name: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        # As when they are read from a file, so that numba compiles for one kind of array only.
        views = {key: np.ascontiguousarray(array).view() for key, array in arrays.items()}
        for view in views.values():
            view.flags.writeable = False
        self.held.setdefault(self.location / name, views)

    def arrays(self, name: str) -> Arrays:
        return dict(self.held[self.location / name])

    def put_buckets(self, name: str, arrays: Arrays, buckets: Ints, count: int) -> None:
        for number in range(count):
            own = arrays if count == 1 else take(arrays, np.flatnonzero(buckets == number))
            self.put_arrays(f"{name}/{number}", own)

    def bucket(self, name: str, number: int) -> Arrays:
        """Each bucket has one reader, so its memory is free once that is done with it."""
        return self.held.pop(self.location / f"{name}/{number}")


def take(arrays: Arrays, rows: Ints) -> Arrays:
    return {name: array.take(rows, axis=0) for name, array in arrays.items()}


def concatenate(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _encode_array(array: NDArray[Any]) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.str, array.shape, array.tobytes()


def _decode_array(cls: type, encoded: Any) -> NDArray[Any]:
    dtype, shape, data = encoded
    return np.frombuffer(data, dtype).reshape(shape).copy()


def _to_batch(arrays: Mapping[str, NDArray[Any]]) -> pa.RecordBatch:
    def column(array: NDArray[Any]) -> pa.Array:
        if array.ndim == 1:
            return pa.array(array)
        return pa.FixedSizeListArray.from_arrays(pa.array(array.ravel()), array.shape[1])

    return pa.record_batch({name: column(array) for name, array in arrays.items()})


def _from_batch(batch: pa.RecordBatch) -> Arrays:
    def array(column: pa.Array) -> NDArray[Any]:
        if pa.types.is_fixed_size_list(column.type):
            return array(column.flatten()).reshape(len(column), column.type.list_size)
        return np.asarray(column.to_numpy(zero_copy_only=False))

    return {name: array(batch[name]) for name in batch.schema.names}
