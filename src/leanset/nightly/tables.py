"""The tables that run nightly, one YAML file each."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from msgspec import Struct

from leanset.errors import InputError
from leanset.objects import locate
from leanset.settings import Job, parse, read_config

FOLDERS_SETTING = "LEANSET_TABLES"

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class Ticket(Struct, frozen=True, omit_defaults=True):
    """How tasks name a run to each other. It holds no path, so it cannot lead out of the store."""

    run: str
    backfill: date | None = None


@dataclass(frozen=True)
class Table:
    name: str
    files: list[Path]
    """More than one is a mistake, which `job` reports."""
    same_store: list[Path] = field(default_factory=list)
    """The files of other tables that name this one's store, which is a mistake too."""

    @property
    def reduce_dag(self) -> str:
        return f"leanset_reduce_{self.name}"

    @property
    def train_dag(self) -> str:
        return f"leanset_train_{self.name}"

    def job(self, day: date | None = None) -> Job:
        """The file as it is now, with its input as of `day`."""
        path, *others = self.files
        if others:
            raise InputError(f"{path} and {others[0]} both describe {self.name}: rename one")
        values = read_config(path, day)
        try:
            job = parse({"engine": "spark"} | values, Job)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if not job.store:
            raise InputError(f"{path} names no store: add the folder or s3:// prefix for its runs")
        if self.same_store:
            raise InputError(
                f"{path} and {self.same_store[0]} both name the store {job.store}, so each would "
                "replace the other's subset: give each table a store of its own"
            )
        return job

    @property
    def dated(self) -> bool:
        return self.job(date(2001, 1, 1)).input != self.job(date(2002, 2, 2)).input

    def store(self, backfill: date | None = None) -> str:
        """Each backfilled date has a store of its own, so that it never replaces a later subset."""
        return f"{self.backfills}/{backfill}" if backfill else str(self.job().store)

    @property
    def backfills(self) -> str:
        return f"{self.store().rstrip('/')}/backfills"


def find_tables(default: Path) -> dict[str, Table]:
    """By name, from the folders that LEANSET_TABLES lists, or else from `default`."""
    listed = os.environ.get(FOLDERS_SETTING)
    tables: dict[str, Table] = {}
    for folder in map(Path, listed.split(os.pathsep)) if listed else [default]:
        for path in sorted([*folder.glob("[!.]*.yaml"), *folder.glob("[!.]*.yml")]):
            name = _NOT_IN_A_NAME.sub("_", path.stem)[:200]
            tables.setdefault(name, Table(name, [])).files.append(path)
    by_store = defaultdict(list)
    for table in tables.values():
        with suppress(InputError):
            by_store[locate(table.store()).real_uri].append(table)
    for sharing in by_store.values():
        for table in sharing:
            table.same_store.extend(other.files[0] for other in sharing if other is not table)
    return tables
