"""When a table's first DAG runs."""

from airflow.sdk import CronTriggerTimetable
from croniter import CroniterError, croniter  # type: ignore[import-untyped]

from leanset.errors import InputError
from leanset.nightly.tables import Table
from leanset.settings.job import NIGHTLY


def timetable(table: Table) -> CronTriggerTimetable | None:
    """Checked here, because Airflow would mark every DAG of the file as broken."""
    if (cron := table.job().schedule) is None:
        return None
    found = CronTriggerTimetable(cron, timezone="UTC")
    try:
        croniter(found.expression).get_next()
    except CroniterError:
        raise InputError(
            f"{table.files[0]}: the schedule {cron!r} is no cron line: write it like '{NIGHTLY}'"
        ) from None
    return found
