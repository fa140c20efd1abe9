"""Listing, rolling back and pruning a store's runs."""

import logging
import time
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from leanset.errors import InputError, MissingObject, StorageError
from leanset.store.folder import MANIFEST, OUTCOME, SHARED, RunFolder, paths
from leanset.store.records import DamagedRecord, Headline, Manifest, State
from leanset.store.runs import Store

ABANDONED_AFTER_DAYS = 7
_PRUNING = "pruning"

log = logging.getLogger(__name__)


class RunSummary(Struct, frozen=True):
    id: str
    started_at: datetime
    state: State | Literal["unfinished"]
    current: bool
    """`latest.json` points at it."""
    headline: Headline | None


def summarise(folder: RunFolder, current: str | None) -> RunSummary:
    outcome, is_current = folder.outcome(), folder.id == current
    started = datetime.strptime(folder.id[:18], "%Y%m%dT%H%M%S%f").replace(tzinfo=UTC)
    state: State | None = "published" if is_current else outcome.state if outcome else None
    try:
        headline = folder.headline()
    except DamagedRecord as error:
        log.warning("run %s is listed without scores: %s", folder.id, error)
        headline = None
    return RunSummary(folder.id, started, state or "unfinished", is_current, headline)


def list_runs(store: Store, most: int | None = None) -> list[RunSummary]:
    """Newest first."""
    current = _current(store)
    return [summarise(store.folder(run), current) for run in store.run_ids()[::-1][:most]]


def roll_back(store: Store, run: str | None = None) -> str:
    """Publish a run that passed the gate; by default the last one published before the current."""
    current = store.existing().id
    if run is None:
        earlier = (s.id for s in list_runs(store) if s.id < current and s.state == "published")
        if (run := next(earlier, None)) is None:
            raise InputError(f"no run was published before {current}: there is none to go back to")
    folder = store.existing(run)
    if summarise(folder, current).state not in ("published", "superseded") or folder.has(_PRUNING):
        raise InputError(f"run {run} did not pass the gate, or is being pruned: name another")
    for file in folder.manifest().published_files:
        folder.rows("subset", [file])
    _point_now(store, run)
    # Pruning marks a run and then reads the pointer; this sets the pointer and then looks for the
    # mark. So at least one of the two sees the other.
    if folder.has(_PRUNING) or not folder.has(OUTCOME):
        _point_now(store, current)
        raise StorageError(f"run {run} was pruned meanwhile, so {current} stays published")
    return run


def prune(store: Store, keep: int) -> list[str]:
    """Remove all but the newest `keep` ended runs, and abandoned ones. Returns what went.

    The published run, runs in progress and the runs that they build on always stay.
    """
    folders = [store.folder(run) for run in store.run_ids()[::-1]]
    ended = [folder for folder in folders if folder.has(OUTCOME)]
    unfinished = [folder for folder in folders if folder not in ended]
    abandoned = [folder for folder in unfinished if _abandoned(folder)]
    needed = {_current(store)} | {
        request.parent
        for folder in unfinished
        if folder not in abandoned and (request := folder.request())
    }
    candidates = [folder for folder in ended[keep:] + abandoned if folder.id not in needed]
    # The only step that may need free space comes first, so that its failure leaves no mark.
    candidate_ids = {folder.id for folder in candidates}
    for run, path in _find_shared_files(folders, candidate_ids):
        target = store.location / SHARED / run / path
        if run in candidate_ids and not target.exists():
            # A file that is already lost must not prevent the removal of its run.
            with suppress(MissingObject):
                target.link_from(store.folder(run).location / path)
    removed = []
    for folder in candidates:
        if _mark(store, folder):
            (folder.location / OUTCOME).delete()
            folder.location.delete()
            removed.append(folder.id)
    _delete_unused_shared_files(store)
    return removed


def _current(store: Store) -> str | None:
    latest = store.latest()
    return latest.run if latest else None


def _point_now(store: Store, run: str) -> None:
    while not store.point_at(run, store.now(store.latest())):
        pass


def _abandoned(folder: RunFolder) -> bool:
    written = [entry.modified for entry in folder.location.walk()]
    return bool(written) and max(written) < time.time() - ABANDONED_AFTER_DAYS * 86_400


def _mark(store: Store, folder: RunFolder) -> bool:
    """Say that the run is about to go, unless a rollback has just published it."""
    folder.put_bytes(_PRUNING, b"")
    if _current(store) != folder.id:
        return True
    (folder.location / _PRUNING).delete()
    return False


def _find_shared_files(folders: list[RunFolder], optional_ids: set[str]) -> set[tuple[str, str]]:
    """Return the run ID and path of each file that one of `folders` uses from an earlier run.

    A damaged manifest is ignored if its run is in `optional_ids`.
    """
    manifests = []
    for folder in folders:
        with suppress(DamagedRecord) if folder.id in optional_ids else nullcontext():
            manifests.append(folder.find(MANIFEST, Manifest))
    return {
        (file.run, path)
        for manifest in filter(None, manifests)
        for table, files in manifest.tables.items()
        for file in files
        for path in paths(table, file.name)
        if file.run is not None
    }


def _delete_unused_shared_files(store: Store) -> None:
    shared = store.location / SHARED
    entries = shared.walk()
    folders = [store.folder(run) for run in store.run_ids()]
    used = {shared / run / path for run, path in _find_shared_files(folders, set())}
    for entry in entries:
        if entry.location not in used:
            entry.location.delete()
