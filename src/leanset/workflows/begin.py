"""List the input, work out what is new, and start a run or pick up a killed one."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import msgspec
import pyarrow as pa

from leanset.errors import InputError
from leanset.evaluation.judge import check_model
from leanset.features import check_options
from leanset.instance_selection.options import build_method
from leanset.io.listing import Address, InputFile, list_files
from leanset.models.catalog import check_model_name
from leanset.pipeline.incremental import History
from leanset.pipeline.manifest import library_versions
from leanset.pipeline.run import Run
from leanset.settings import Settings
from leanset.store.folder import OUTCOME, REQUEST, RunFolder
from leanset.store.records import Request
from leanset.store.runs import Store

_HISTORY = "history"


def check_settings(settings: Settings, estimator: Any = None) -> None:
    """Refuse what is wrong whatever the table, before any work is done."""
    if estimator is None:
        check_model_name(settings.model_name)
    build_method(settings, estimator)
    check_options(settings.selectors, settings.selector_options)


def begin(
    input: Address | Sequence[Address] | pa.Table,
    store: str | PathLike[str],
    settings: Settings,
    *,
    full: bool = False,
    estimator: Any = None,
) -> Run | None:
    """The run to carry out, or None if the published one already covers this input."""
    check_settings(settings, estimator)
    check_model(settings, estimator)
    runs = Store.at(store)
    if (latest := runs.latest()) is not None:
        runs.settle(latest)
    listed_at = runs.now(latest)
    table = input if isinstance(input, pa.Table) else None
    files = list_files(input, [runs.location], settings) if table is None else [_as_file(table)]
    history: History | None = History.empty(files)
    if latest is not None and not full:
        history = History.of(runs, latest.run, files, settings)
    if history is None:
        return None
    fingerprint = _digest([settings, history, latest, library_versions()])
    alike = (runs.folder(run) for run in runs.run_ids() if run.endswith(fingerprint))
    if (folder := next(filter(_can_resume, alike), None)) is None:
        folder = runs.new_folder(listed_at, fingerprint)
        folder.scratch.put(_HISTORY, history)
        given = msgspec.to_builtins(settings)
        request = Request(run=folder.id, parent=history.parent, listed_at=listed_at, settings=given)
        folder.put(REQUEST, request)
    return replace(reopen(store, folder.id, estimator), table=table)


def reopen(store: str | PathLike[str], run: str, estimator: Any = None) -> Run:
    """A run that has begun, for a stage in another process."""
    runs = Store.at(store)
    folder = runs.folder(run)
    if (request := folder.request()) is None:
        raise InputError(f"run {run} is not in {runs.location} any more: start a new run")
    history = folder.scratch.get(_HISTORY, History) if folder.scratch.has(_HISTORY) else History()
    settings = Settings.stored(request.settings)
    return Run(folder, settings, history, runs, estimator=estimator).current()


def _as_file(table: pa.Table) -> InputFile:
    """A table in memory is known by its content, so that a run on it can resume or be unchanged."""
    if not table.num_rows:
        raise InputError("the table has no rows")
    digest = hashlib.sha256()
    for batch in table.to_batches(2**16):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_batch(batch)
        digest.update(sink.getvalue())
    return InputFile("data frame", table.num_rows, digest.hexdigest())


def _can_resume(folder: RunFolder) -> bool:
    return folder.scratch.has(_HISTORY) and folder.has(REQUEST) and not folder.has(OUTCOME)


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]
