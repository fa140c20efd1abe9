"""The local engine's `map`: threads that nested calls share."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic

from leanset.arrays import Result, Unit


class Threads:
    """A `Map` that never runs more than `workers` units at once, however deeply calls nest.

    The caller works through the units itself and recruits a helper whenever a core is spare, so
    the cores that an outer call cannot fill go to the calls made inside its units.
    """

    def __init__(self, workers: int) -> None:
        self.spare = workers - 1
        self.lock = threading.Lock()

    def __call__(self, work: Callable[[Unit], Result], units: Sequence[Unit], /) -> list[Result]:
        return _Call(self, work, units).finish()


class _Call(Generic[Unit, Result]):
    """One call's units. Nothing here refers to itself, so their arrays are freed on return."""

    def __init__(
        self, pool: Threads, work: Callable[[Unit], Result], units: Sequence[Unit]
    ) -> None:
        self.pool, self.work, self.units = pool, work, units
        self.waiting = list(reversed(range(len(units))))
        self.results: dict[int, Result] = {}
        self.failures: list[BaseException] = []
        self.active = 1
        self.done = threading.Event()

    def finish(self) -> list[Result]:
        self._drain()
        self.done.wait()
        if self.failures:
            raise self.failures[0]
        return [self.results[number] for number in range(len(self.units))]

    def _drain(self) -> None:
        while (number := self._claim()) is not None:
            try:
                self.results[number] = self.work(self.units[number])
            except BaseException as failure:
                self.failures.append(failure)

    def _claim(self) -> int | None:
        with self.pool.lock:
            if self.failures or not self.waiting:
                self.active -= 1
                # The last thread out hands its core to the caller; the others free theirs.
                if self.active:
                    self.pool.spare += 1
                else:
                    self.done.set()
                return None
            number = self.waiting.pop()
            if self.waiting and self.pool.spare:
                self.pool.spare -= 1
                self.active += 1
                threading.Thread(target=self._drain).start()
            return number
