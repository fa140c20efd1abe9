"""The engine for one machine."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Self

from leanset.arrays import Result, Unit
from leanset.engines.base import Engine
from leanset.engines.blas import single_threaded_blas
from leanset.engines.threads import Threads


class LocalEngine(Engine):
    """Threads in this process; by default one per core that the process may use."""

    def __init__(self, workers: int | None = None) -> None:
        from joblib import cpu_count

        self.within = Threads(workers or cpu_count())
        self._held = ExitStack()

    def __enter__(self) -> Self:
        self._held.enter_context(single_threaded_blas())
        return self

    def __exit__(self, *failure: object) -> None:
        self._held.close()

    def map(self, work: Callable[[Unit], Result], units: Sequence[Unit], /) -> list[Result]:
        return self.within(work, units)
