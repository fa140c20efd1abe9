"""A run as the stages see it."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
from msgspec import Struct
from msgspec.msgpack import decode

from leanset.engines.cost import Cost
from leanset.engines.scratch import Scratch, Value
from leanset.objects import Location
from leanset.pipeline.incremental import History
from leanset.settings import Settings
from leanset.store.folder import OUTCOME, RunFolder
from leanset.store.runs import Store


@dataclass(frozen=True)
class Outputs:
    """The files that a reduction is asked for."""

    subset: Location | None = None
    validation: Location | None = None
    scores: Location | None = None


@dataclass(frozen=True)
class Run:
    """It holds no results, which live in its folder, so it travels cheaply to any task."""

    folder: RunFolder
    settings: Settings
    history: History = field(default_factory=History)
    store: Store | None = None
    """None for a reduction whose folder lasts only for the call."""
    table: pa.Table | None = None
    """An input that is in memory and not in files."""
    outputs: Outputs = field(default_factory=Outputs)
    estimator: Any = None
    """A model passed from Python; `settings.model` then only describes it."""
    restarted: bool = False

    @property
    def id(self) -> str:
        return self.folder.id

    @property
    def scratch(self) -> Scratch:
        return self.folder.scratch.within("second") if self.restarted else self.folder.scratch

    @property
    def holds_out(self) -> bool:
        return self.store is not None or self.outputs.validation is not None

    @property
    def ended(self) -> bool:
        return self.folder.has(OUTCOME)

    def result(self, kind: type[Value]) -> Value:
        """What an earlier stage returned."""
        return self.scratch.get(f"results/{kind.__name__}", kind)

    def find(self, kind: type[Value]) -> Value | None:
        """The result of a stage that not every run has."""
        return self.result(kind) if self.scratch.has(f"results/{kind.__name__}") else None

    def save(self, result: Struct) -> None:
        self.scratch.put(f"results/{type(result).__name__}", result)

    def current(self) -> "Run":
        """The run from its new start, if a stage has returned a new history for it."""
        history = None if self.restarted else self.find(History)
        return self if history is None else replace(self, history=history, restarted=True)

    def has_finished(self, stage: str) -> bool:
        return self.scratch.has(f"finished/{stage}")

    def finish(self, stage: str, cost: Cost | None) -> None:
        self.scratch.put(f"finished/{stage}", (time.time(), cost))

    def costs(self) -> tuple[dict[str, Cost], float]:
        """The selection's finished stages in order, and for how long any of them was running."""
        stages = [
            (*decode(entry.location.read(), type=tuple[float, Cost | None]), entry.location.name)
            for entry in (self.scratch.location / "finished").walk()
        ]
        spans = sorted((end - cost.seconds, end, name, cost) for end, cost, name in stages if cost)
        seconds = reached = 0.0
        for start, end, *_ in spans:
            seconds, reached = seconds + max(end - max(start, reached), 0), max(end, reached)
        return {name: cost for *_, name, cost in spans}, seconds
