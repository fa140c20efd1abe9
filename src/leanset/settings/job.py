"""One table's YAML file: its settings, where it lives, and where and when the work runs."""

import re
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from leanset.errors import InputError
from leanset.settings.run import Settings

EngineName = Literal["local", "spark"]
Count = Annotated[int, Meta(ge=1)]

NIGHTLY = "0 2 * * *"

_DATE = re.compile(r"\{date(?::([^{}]+))?\}")
# YAML gives a meaning to these characters at the start of a value, and to ": " within one.
_NEEDS_QUOTES = re.compile(r"([\w.-]+):\s+([*&!@%`{|>].*?|[^\"'\[#]+: .*?)(?:\s+#.*)?")


class Job(Settings, frozen=True, kw_only=True):
    """None of the fields added here changes which rows are chosen from a given table.

    `master` is for the command line; `schedule` and what follows are for the DAGs.
    """

    input: Annotated[str, Meta(description="a file, folder or glob, local or s3://")]
    store: Annotated[str | None, Meta(description="the folder or s3:// prefix for runs")] = None
    engine: Annotated[EngineName, Meta(description="where the work runs")] = "local"
    master: Annotated[str | None, Meta(description="the Spark master's URL")] = None
    workers: Annotated[
        Count | None, Meta(description="threads of the local engine; by default one per core")
    ] = None
    schedule: Annotated[
        str | None, Meta(description="when the DAG runs, as a cron line in UTC; null for never")
    ] = NIGHTLY
    retries: Annotated[int, Meta(ge=0, le=100, description="how often a task is tried again")] = 2
    retry_minutes: Annotated[
        float, Meta(ge=0, le=1440, description="the pause before a task is tried again")
    ] = 5
    timeout_minutes: Annotated[
        float, Meta(gt=0, le=10_080, description="the longest that one try of a task may take")
    ] = 180
    retain_runs: Annotated[
        Count | None, Meta(description="how many ended runs the store keeps; by default all")
    ] = None
    spark_connection: Annotated[
        str, Meta(min_length=1, description="the Airflow connection that names the Spark master")
    ] = "spark_default"
    spark_idle_seconds: Annotated[
        float, Meta(ge=0, le=3600, description="how long a Spark driver waits for the next task")
    ] = 30
    executors: Annotated[Count | None, Meta(description="executors of a job on YARN")] = None
    total_cores: Annotated[
        Count | None, Meta(description="the most cores that a job takes on a standalone cluster")
    ] = None
    executor_cores: Annotated[Count | None, Meta(description="cores of each executor")] = None
    executor_memory: Annotated[
        Annotated[str, Meta(pattern=r"^\d+[mg]$")] | None,
        Meta(description="the JVM memory of each executor, such as 1g"),
    ] = None
    spark_conf: Annotated[
        dict[str, bool | int | float | str],
        Meta(description="Spark properties, such as spark.executor.memoryOverhead: 2g"),
    ] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.spark_conf:
            if not re.fullmatch(r"spark\.[^\s=]+", name):
                raise InputError(f"{name!r} in spark_conf is no Spark property: start with spark.")
            if name in ("spark.master", "spark.submit.deployMode"):
                raise InputError(
                    f"spark_conf cannot set {name}: jobs run in client mode, on the master that "
                    "spark_connection names"
                )

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.__struct_fields__})


def read_config(path: str | Path, day: date | None = None) -> dict[str, Any]:
    """The values in a YAML file, for `parse`. A key may be spelt `max-loss` or `max_loss`.

    `{date}` or `{date:%Y/%m}` in `input` stands for `day`, by default today in UTC. Relative paths
    start at the file's folder, so the file means the same to a shell and to a scheduler.
    """
    import yaml

    try:
        data = Path(path).read_bytes()
        loaded = yaml.safe_load(data)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {_yaml_problem(error, data)}") from None
    if not isinstance(loaded, dict):
        raise InputError(f"{path} must hold one setting a line, such as 'label: species'")
    values = {str(name).replace("-", "_"): value for name, value in loaded.items()}
    if _DATE.search(str(values.get("store"))):
        raise InputError(f"the store in {path} holds every night's run: take {{date}} out of it")
    if isinstance(values.get("input"), str):
        values["input"] = _dated(values["input"], day or datetime.now(UTC).date())
    for name in ("store",) if values.get("catalog") else ("input", "store"):
        if isinstance(place := values.get(name), str) and re.match(r"(?!\w+://)[^/~]", place):
            values[name] = str(Path(path).absolute().parent / place)
    return values


def _dated(template: str, day: date) -> str:
    return _DATE.sub(lambda found: day.strftime(found[1] or "%Y-%m-%d"), template)


def _yaml_problem(error: Exception, data: bytes) -> str:
    """The line at fault and its fix, where the parser tells the line."""
    if (mark := getattr(error, "problem_mark", None)) is None:
        return " ".join(str(error).split())
    lines = data.decode("utf-8-sig", "replace").splitlines()
    line = "".join(lines[mark.line : mark.line + 1]).strip()
    if found := _NEEDS_QUOTES.fullmatch(line):
        return f'line {mark.line + 1} needs quotes: write {found[1]}: "{found[2]}"'
    return (
        f"line {mark.line + 1}: {getattr(error, 'problem', '')}; write 'name: value' on each line"
    )
