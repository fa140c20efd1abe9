"""What the tasks do."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC
from typing import TYPE_CHECKING, Any

import msgspec
from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from leanset.engines import LocalEngine
from leanset.errors import GateRefusal
from leanset.nightly.form import filled_in
from leanset.nightly.tables import Table, Ticket
from leanset.nightly.task_log import reported
from leanset.pipeline.run import Run
from leanset.pipeline.runner import run_stages
from leanset.pipeline.stages import SELECTION, VERDICT, jobs
from leanset.settings import parse
from leanset.store.folder import MANIFEST, OUTCOME
from leanset.store.history import prune
from leanset.store.runs import Store
from leanset.workflows.begin import begin, reopen
from leanset.workflows.run import describe_run

if TYPE_CHECKING:
    from airflow.sdk.types import DagRunProtocol

Named = dict[str, Any]
"""A `Ticket`, as XCom and asset events hold it."""

log = logging.getLogger(__name__)


@reported()
def begin_run(table: Table, dag_run: DagRunProtocol, params: Mapping[str, Any]) -> Named | None:
    """Check the form, list the input and name the run. None if nothing is new."""
    day = (dag_run.logical_date or dag_run.run_after).astimezone(UTC).date()
    job = table.job(day)
    backfill = day if dag_run.run_type == "backfill" and table.dated else None
    settings = filled_in(job.settings, params)
    run = begin(job.input, table.store(backfill), settings, full=params["full"])
    if run is None:
        log.info("Nothing is new in %s, so the published subset stays.", job.input)
        return None
    log.info("Run %s reads %s.", run.id, job.input)
    return dict(msgspec.to_builtins(Ticket(run.id, backfill)))


@contextmanager
def selection_task(table: Table, job: str, fold: int, context: Context) -> Iterator[Run]:
    """The run on which the block is to do a job. The task is skipped if the job has no work."""
    if (named := context["ti"].xcom_pull(task_ids="begin")) is None:
        raise AirflowSkipException("no run has begun")
    with reported():
        run = _reopen(table, named)
        if run.ended:
            raise AirflowSkipException(f"run {run.id} has already ended")
        if not (stages := [stage for stage in jobs(SELECTION)[job] if stage.when(run)]):
            raise AirflowSkipException(f"this run needs no {job} stage")
        if stages[0].shards:
            if not (shards := len(stages[0].shards(run, fold))):
                raise AirflowSkipException(f"fold {fold + 1} has nothing to {job}")
            log.info("Shards to %s in fold %d of run %s: %d.", job, fold + 1, run.id, shards)
        yield run
    for asset in context["task"].outlets:
        context["outlet_events"][asset].extra = named


def select_locally(table: Table, job: str, fold: int, context: Context) -> None:
    with selection_task(table, job, fold, context) as run, _engine(table) as engine:
        run_stages(jobs(SELECTION)[job], run, engine, [fold])


@reported()
def runs_to_train(table: Table, extras: Iterable[Mapping[str, Any]]) -> list[Named]:
    """Each run that the events name, once. If none does: each subset that awaits its verdict."""
    tickets = {parse(extra, Ticket, "event field") for extra in extras if "run" in extra}
    if not tickets:
        store = Store.at(table.store())
        folders = map(store.folder, store.run_ids())
        tickets = {Ticket(f.id) for f in folders if not f.has(OUTCOME) and f.has(MANIFEST)}
    return list(msgspec.to_builtins(sorted(tickets, key=lambda ticket: ticket.run)))


@reported()
def judge(table: Table, named: Named, job: str) -> str | None:
    """Run one job of the verdict. Returns how the run ended, once it has."""
    run = _reopen(table, named)
    with _engine(table) as engine, warnings.catch_warnings():
        # skops looks names up in every loaded module, and Airflow's old ones warn of each.
        warnings.filterwarnings("ignore", category=FutureWarning, module="skops")
        run_stages(jobs(VERDICT)[job], run, engine)
    if job != VERDICT[-1].job:
        return None
    result = describe_run(run.folder)
    if run.store and (retained := table.job().retain_runs):
        for removed in prune(run.store, retained):
            log.info("Removed run %s, as retain_runs is %d.", removed, retained)
    if result.state == "refused":
        raise GateRefusal(result.evaluation.verdict)
    return result.state


def _reopen(table: Table, named: Named) -> Run:
    ticket = msgspec.convert(named, Ticket)
    return reopen(table.store(ticket.backfill), ticket.run)


def _engine(table: Table) -> LocalEngine:
    return LocalEngine(table.job().workers)
