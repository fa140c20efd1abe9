"""What travels to a Spark task and back. Workers import this, so it stays light."""

import io
import pickle
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from leanset.engines.blas import single_threaded_blas
from leanset.engines.cost import Cost, measure
from leanset.engines.spark_logs import Relay
from leanset.errors import InputError, LeansetError
from leanset.io.listing import InputFile
from leanset.objects import LocalLocation, TransientFault


class Batch(NamedTuple):
    """One task's share of a `map`."""

    units: bytes
    paths: list[str]
    """Local files and folders that the work uses, and that the driver can see."""


@dataclass
class Answer:
    results: list[Any] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)
    error: LeansetError | MemoryError | None = None
    """Returned and not raised, so that Spark neither retries it nor buries it in a stack trace."""


def pack(value: object) -> tuple[bytes, list[str]]:
    """A value for a task, and the existing local paths that it names. One input file stands
    for all, as there may be thousands."""
    from pyspark.cloudpickle import Pickler

    places: set[str] = set()
    inputs: list[str] = []

    class Noting(Pickler):
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, LocalLocation):
                places.add(part.uri)
            elif isinstance(part, InputFile) and part.uri.startswith("/"):
                inputs.append(part.uri)
            return super().reducer_override(part)  # type: ignore[no-untyped-call]

    packed = io.BytesIO()
    Noting(packed).dump(value)  # type: ignore[no-untyped-call]
    return packed.getvalue(), [path for path in sorted(places) + inputs[:1] if Path(path).exists()]


def run_batches(work: bytes, relay: Relay, batches: Iterable[Batch]) -> Iterator[Answer]:
    for batch in batches:
        with answering(relay) as answer:
            function = unpack(work, batch.paths)
            answer.results = [function(unit) for unit in pickle.loads(batch.units)]
        yield answer


def unpack(work: bytes, paths: list[str]) -> Any:
    _require_visible(paths)
    return pickle.loads(work)


@contextmanager
def answering(relay: Relay) -> Iterator[Answer]:
    """The setting of all work in a task. The answer has its cost and error once the block ends."""
    answer = Answer()
    try:
        with relay.attached(), measure() as answer.cost, single_threaded_blas():
            yield answer
    except TransientFault:
        raise  # Spark tries the task again, perhaps on another machine.
    except (LeansetError, MemoryError) as error:
        answer.error = error


def _require_visible(paths: list[str]) -> None:
    """A worker would otherwise write the store to a disk of its own, and report success."""
    for path in paths:
        if not Path(path).exists():
            raise InputError(
                f"the Spark worker on {socket.gethostname()} cannot see {path}: use s3:// "
                "locations, or folders that every machine mounts at the same path"
            )
