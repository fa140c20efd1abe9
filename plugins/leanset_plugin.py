"""The leanset page in Airflow's UI: each table's runs, and their reports."""

from pathlib import Path

from airflow.plugins_manager import AirflowPlugin

# Airflow forks each task from a process that has loaded its plugins, so no task repeats this.
import leanset.nightly.dags  # noqa: F401
from leanset.nightly.page import build_app

TABLES = Path(__file__).parents[1] / "dags" / "tables"


class LeansetPlugin(AirflowPlugin):
    name = "leanset"
    fastapi_apps = [{"name": "leanset", "app": build_app(TABLES), "url_prefix": "/leanset"}]
    external_views = [
        {"name": "leanset", "href": "leanset/", "destination": "nav", "url_route": "leanset"}
    ]
