"""A store: its runs, and the pointer to the published one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from os import PathLike
from typing import Self, TypeVar

from leanset.errors import InputError, MissingObject
from leanset.objects import Location, locate
from leanset.store.folder import RunFolder
from leanset.store.records import Latest, decode, encode

Read = TypeVar("Read")

_RUN_ID = re.compile(r"\d{8}T\d{9}Z-[0-9a-f]{12}")


@dataclass(frozen=True)
class Store:
    location: Location

    @classmethod
    def at(cls, uri: str | PathLike[str]) -> Self:
        location = locate(uri)
        if location.exists():
            raise InputError(f"the store {location} is a file: name a folder")
        return cls(location)

    def run_ids(self) -> list[str]:
        """Oldest first."""
        return [name for name in (self.location / "runs").folders() if _RUN_ID.fullmatch(name)]

    def folder(self, run: str) -> RunFolder:
        if not _RUN_ID.fullmatch(run):
            raise InputError(f"{run!r} is not a run id: `leanset runs {self.location}` lists them")
        return RunFolder(run, self.location / "runs" / run)

    def new_folder(self, listed_at: datetime, fingerprint: str) -> RunFolder:
        """Ids sort by time, and end in a digest of the work so that a rerun finds its run."""
        self.location.require_conditional_writes()
        return self.folder(f"{listed_at:%Y%m%dT%H%M%S%f}"[:-3] + f"Z-{fingerprint}")

    def existing(self, run: str | None = None) -> RunFolder:
        """The named run, or else the published one."""
        if run is None:
            if (latest := self.latest()) is None:
                raise InputError(
                    f"{self.location} has no published run: check the path, or make one with "
                    "`leanset run`"
                )
            return self.folder(latest.run)
        folder = self.folder(run)
        if folder.request() is None:
            raise InputError(f"there is no run {run}: `leanset runs {self.location}` lists them")
        return folder

    def read(self, run: str | None, reader: Callable[[RunFolder], Read]) -> Read:
        """Read from a run. If the published one is replaced and pruned meanwhile, start over."""
        folder = self.existing(run)
        try:
            return reader(folder)
        except MissingObject:
            if self.existing(run).id == folder.id:
                raise
        return self.read(run, reader)

    def latest(self) -> Latest | None:
        return self._pointer()[0]

    def now(self, latest: Latest | None) -> datetime:
        """The time, but after `latest` even if another machine's clock ran ahead."""
        now = datetime.now(UTC)
        return now if latest is None else max(now, latest.listed_at + timedelta(milliseconds=1))

    def point_at(self, run: str, listed_at: datetime) -> bool:
        """Make `run` the published one, unless the pointer is from `listed_at` or later."""
        target, data = self.location / "latest.json", encode(Latest(run=run, listed_at=listed_at))
        while True:
            current, token = self._pointer()
            if current is None:
                if target.create(data):
                    return True
            elif current.listed_at >= listed_at:
                return current.run == run
            else:
                self.settle(current)
                if target.swap(data, token):
                    return True

    def settle(self, latest: Latest) -> None:
        """Finish for a process that was killed between publishing and saying so."""
        self.folder(latest.run).end("published")

    def _pointer(self) -> tuple[Latest | None, str]:
        target = self.location / "latest.json"
        try:
            data, token = target.read_versioned()
        except MissingObject:
            return None, ""
        return decode(data, Latest, target), token
