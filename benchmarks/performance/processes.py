"""The time and memory of whole commands."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

LEANSET = str(Path(sys.executable).with_name("leanset"))


class Finished(NamedTuple):
    seconds: float
    peak_bytes: int
    """Of the largest Python process; a JVM is left out."""
    printed: str

    @property
    def result(self) -> dict:
        return json.loads(self.printed)


def watch(*command: object, env: dict[str, str] | None = None) -> Finished:
    start, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True, env=env) as root:
        while True:
            with suppress(subprocess.TimeoutExpired):
                printed = root.communicate(timeout=0.1)[0]
                break
            with suppress(psutil.Error):
                family = [root, *root.children(recursive=True)]
                peak = max(peak, *(p.memory_info().rss for p in family if p.name() != "java"))
        if root.returncode not in (0, 3):
            raise RuntimeError(f"{command} ended with status {root.returncode}")
    return Finished(time.perf_counter() - start, peak, printed)


def leanset(*arguments: object, env: dict[str, str] | None = None) -> Finished:
    return watch(LEANSET, *arguments, "--label", "label", "--json", env=env)
