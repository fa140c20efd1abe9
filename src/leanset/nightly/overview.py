"""What each table's file and store say about it. The page adds what Airflow says."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import msgspec

from leanset.errors import InputError, LeansetError
from leanset.nightly.schedule import timetable
from leanset.nightly.tables import Table
from leanset.nightly.trend import Trend, trend
from leanset.objects import locate
from leanset.settings import Settings
from leanset.store.history import RunSummary, list_runs, summarise
from leanset.store.runs import Store

MOST_RUNS = 30
PATIENCE_SECONDS = 15

log = logging.getLogger(__name__)


class Row(NamedTuple):
    run: RunSummary
    settings: dict[str, Any]
    backfill: str | None = None


@dataclass(frozen=True)
class Section:
    table: Table
    rows: list[Row] = field(default_factory=list)
    """Newest first."""
    problem: str | None = None

    @property
    def judged(self) -> list[Row]:
        return [row for row in self.rows if row.run.headline and not row.backfill]

    @property
    def current(self) -> Row | None:
        return next((row for row in self.judged if row.run.current), None)

    @property
    def health(self) -> Literal["broken", "refused", "published", "waiting"]:
        if self.problem:
            return "broken"
        if self.judged and self.judged[0].run.state == "refused":
            return "refused"
        return "published" if self.current else "waiting"

    def differences(self, row: Row) -> dict[str, Any]:
        """The run's settings that are not those of the published run, or else of the newest."""
        usual = (self.current or self.rows[0]).settings
        # Compared as JSON, because a share of 1.0 and a count of 1 are equal in Python.
        text = partial(msgspec.json.encode, order="sorted")
        return {k: v for k, v in row.settings.items() if text(v) != text(usual.get(k))}

    @property
    def trend(self) -> Trend | None:
        return trend([row.run for row in self.judged[::-1] if not self.differences(row)])


def overview(tables: list[Table]) -> list[Section]:
    """Stores are read side by side, and one that is slow or broken only gets a note."""
    pool = ThreadPoolExecutor(max(len(tables), 1))
    reading = [pool.submit(_section, table) for table in tables]
    wait(reading, PATIENCE_SECONDS)
    pool.shutdown(wait=False)
    return list(map(_finished, tables, reading))


def store_problem(table: Table, error: Exception) -> str:
    if isinstance(error, LeansetError):
        return str(error)
    log.error("Cannot read the store of %s", table.name, exc_info=error)
    return (
        f"Its store gave an answer that makes no sense ({type(error).__name__}): check its "
        "address, and that the endpoint is an S3 server. The API server's log has the details."
    )


def _finished(table: Table, reading: Future[Section]) -> Section:
    if not reading.done():
        return Section(table, problem=f"Its store gave no answer in {PATIENCE_SECONDS} s.")
    try:
        return reading.result()
    except Exception as error:
        return Section(table, problem=store_problem(table, error))


def _section(table: Table) -> Section:
    rows = _rows(Store.at(table.store()), MOST_RUNS)
    backfills = locate(table.backfills)
    for day in backfills.folders()[::-1][:MOST_RUNS]:
        rows += _rows(Store(backfills / day), 1, day)
    rows.sort(key=lambda row: row.run.id, reverse=True)
    try:
        timetable(table)
    except InputError as error:
        return Section(table, rows, str(error))
    return Section(table, rows)


def _rows(store: Store, most: int, backfill: str | None = None) -> list[Row]:
    """The newest runs, and the published one however old it is."""
    runs = list_runs(store, most)
    if not any(run.current for run in runs) and (latest := store.latest()):
        runs.append(summarise(store.folder(latest.run), latest.run))
    defaults = msgspec.to_builtins(Settings(label="label"))
    # A release with another store format also chose and judged rows in another way.
    return [
        Row(run, defaults | request.settings | {"store format": request.format}, backfill)
        for run in runs
        if (request := store.folder(run.id).request())
    ]
