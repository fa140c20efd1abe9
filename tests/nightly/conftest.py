import atexit
import os
import shutil
import tempfile

import pytest
import yaml

from leanset.nightly.tables import FOLDERS_SETTING, find_tables
from tests.samples import QUICK, save, separable

# Airflow reads these when it is first imported, and must not touch a developer's own set-up.
for name in [name for name in os.environ if name.startswith("AIRFLOW_")]:
    del os.environ[name]
os.environ["AIRFLOW_HOME"] = tempfile.mkdtemp(prefix="leanset-airflow-")
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)


def pytest_configure(config):
    # Once Airflow is imported, any test that loads skops meets its warnings about old modules.
    config.addinivalue_line("filterwarnings", "ignore:The `airflow.:FutureWarning:skops.io._utils")


@pytest.fixture
def add_table(tmp_path, monkeypatch):
    """Writes a table's file, by default for 600 rows in data/, and returns the table."""
    folder = tmp_path / "tables"
    folder.mkdir()
    monkeypatch.setenv(FOLDERS_SETTING, str(folder))
    save(separable(600), tmp_path / "data" / "first.parquet")

    def add(name="flowers", **values):
        places = {"input": str(tmp_path / "data"), "store": str(tmp_path / f"{name}-store")}
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(QUICK | places | values))
        return find_tables(folder)[name]

    return add
